/* From addresses of an ELF file to their source lines and the functions that are inlined there, by its DWARF
 * or Go's own table. Nothing is kept from one call to the next, so ask for many addresses at once.
 *
 * The files are untrusted. DWARF is mapped, and read by libdw: a file that is cut short meanwhile raises
 * SIGBUS. No path is opened but through `open`. libdw tries readlink() on /proc/self/fd, which may fail. */
#pragma once

#include "common/elf/elf-file.h"

/* A longer chain loses its innermost frames. */
#define SOURCE_MAX_FRAMES 128

typedef struct SourceFrame {
        /* Demangled as symbols are. NULL in a chain's last frame, which keeps the name of its symbol. */
        const char *function;
        const char *file; /* "" if unknown */
        uint32_t line;    /* 0 if unknown */
} SourceFrame;

typedef struct SourceQuery {
        /* As linked. For a caller's frame, an address inside the call: the return address less 1. */
        uint64_t address;
        /* The demangled name that the address has, or NULL. Where a linker has folded equal functions into
         * one, it keeps the lines of one from being given to another. It is not read once the handler
         * has been called. */
        const char *symbol;
} SourceQuery;

typedef struct SourceFiles {
        int fd, debug_fd; /* the binary and its debug file; either may be -1; they stay the caller's */
        /* Where they lie, or NULL. Only used to make up the paths that `open` is asked for. */
        const char *path, *debug_path;

        /* Opens a further file: dwz's common file, for which `build_id` is given in hex, or a .dwo or .dwp.
         * The path comes from the untrusted file. Returns a descriptor of a regular file, which the lookup
         * checks by its id and closes, or a negative number. May be NULL. */
        int (*open)(void *userdata, const char *path, const char *build_id);
        /* Is told of such a file that was needed and not found. May be NULL. */
        void (*miss)(void *userdata, const char *path);
        void *userdata;

        /* For compressed sections, which are unpacked into memory. */
        uint64_t max_unpacked_bytes;
} SourceFiles;

/* Takes the chain of queries[index], innermost first. It is valid during the call. Texts may hold any bytes.
 * A negative result ends the lookup, which returns it. */
typedef int (*SourceChainHandler)(void *userdata, size_t index, const SourceFrame *frames, size_t count);

/* Calls the handler once for each address that has a chain, in no order. Queries may come in any order, and
 * repeat. Damage only leaves chains out. Returns 1, or 0 if the files have no lines at all, or -EFBIG if
 * `max_unpacked_bytes` was too little for some of them. */
int source_lines_find(const SourceFiles *files, const SourceQuery *queries, size_t count,
                      SourceChainHandler handler, void *userdata);

/* A quick look: false if a lookup in this file would surely find nothing. */
bool source_lines_exist(ElfFile *file);

/* An `open` for a caller that may open any path: it opens regular files only, and never blocks on a pipe. */
int source_open_path(void *userdata, const char *path, const char *build_id);
