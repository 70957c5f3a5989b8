/* The headers of an untrusted .NET assembly. Reading may block: for a worker thread. What is absent or
 * damaged comes as an empty cursor, and all cursors last as long as the image. */
#pragma once

#include "daemon/runtimes/dotnet/managed-rows.h"

#define PE_MAX_SECTIONS 16

/* The parts that a ReadyToRun image adds. */
typedef enum NativeSection {
        NATIVE_FUNCTIONS = 102,
        NATIVE_ENTRY_POINTS = 103,
        NATIVE_HANDLERS = 104,
        NATIVE_DEBUG_INFO = 105,
} NativeSection;

typedef struct PeSection {
        uint32_t address, size, file_offset;
} PeSection;

typedef struct PeImage {
        int fd;
        uint64_t start; /* in the file */
        PeSection sections[PE_MAX_SECTIONS];
        const PeSection *text; /* or NULL */
        Cursor debug_directory, cli_header, native_header;
        ARRAY(void *) parts;
} PeImage;

/* The descriptor stays the caller's. */
void pe_image_open(PeImage *image, int fd, uint64_t start);
void pe_image_deinit(PeImage *image);

/* INT64_MAX if no section has the address. */
uint64_t pe_image_file_offset(const PeImage *image, uint32_t address);

Cursor pe_image_read(PeImage *image, uint32_t address, size_t size);
Cursor pe_image_read_metadata(PeImage *image);
Cursor pe_image_read_native_section(PeImage *image, NativeSection wanted);

/* The major one; 0 if it is no ReadyToRun image. */
unsigned pe_image_native_version(const PeImage *image);

/* The id of its PDB, and the path that this had when it was built. */
bool pe_image_find_pdb(PeImage *image, Bytes *ret_id, const char **ret_path);

/* An entry of the debug directory. */
typedef struct PeDebugData {
        uint32_t date_time, address, size;
} PeDebugData;

/* Zeroed if there is none. */
PeDebugData pe_image_find_embedded_pdb(PeImage *image);

/* A row of NATIVE_FUNCTIONS; zeroed past the last. */
RuntimeFunction pe_image_function(Cursor functions, uint64_t index);

/* The members of the image's SymbolMetadata (docs/store-format.md), by which its .r2rmap is found later; NULL
 * if the file names none. The caller frees them. */
char *pe_image_identify(int fd);
