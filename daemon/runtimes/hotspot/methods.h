/* Java methods, and the locations that frames are made of. */
#pragma once

#include "common/nettrace/stack-codec.h"
#include "daemon/runtimes/hotspot/jvm.h"

#define NO_BYTECODE (-1)

typedef struct LineRow {
        uint16_t bytecode_index, line;
} LineRow;

typedef struct JavaMethod {
        uint32_t evidence;
        uint32_t function;
        uint64_t bytecodes, pool_cache; /* which each of its interpreted frames points at */
        uint32_t bytecode_count;        /* 0 for a native one */
        uint32_t row_count;
        LineRow rows[]; /* sorted */
} JavaMethod;

typedef struct JavaLine {
        uint32_t function, line;
} JavaLine;

/* The one that was at that address at the time of the sample, or NULL. Valid until the next call. */
const JavaMethod *method_find(Jvm *jvm, uint64_t address);
/* The one that was there after that time. Compiled code keeps its methods for as long as it lives. */
const JavaMethod *method_find_after(Jvm *jvm, uint64_t address, int64_t after_ns);
JavaLine method_line(const JavaMethod *method, int64_t bytecode_index);

/* Innermost first. Returns 0, which is no location, if memory runs out. */
uint32_t location_intern(Jvm *jvm, const JavaLine *lines, size_t count);
uint32_t location_of_stub(Jvm *jvm, const char *name);
/* Returns how many there are. They point into `jvm`. */
size_t location_get(const Jvm *jvm, uint32_t location, SourceLine ret_lines[static MAX_LOCATION_LINES]);

/* A number as the JVM packs them in debug information and line tables. */
uint32_t read_packed_number(const Jvm *jvm, Cursor *cursor);
