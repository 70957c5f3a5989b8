/* The code that the kernel generates, BPF programs above all, as it was at a moment that only moves forward.
 * A freed address is reused at once, so this follows perf's records of each load and unload. */
#pragma once

#include "common/base/id-map.h"
#include "common/elf/kallsyms.h"

typedef struct GeneratedCode GeneratedCode;

typedef struct GeneratedFunction {
        uint64_t start, end;
        uint64_t serial;
        bool is_bpf;
        char *name;
} GeneratedFunction;

/* Without the right to watch the kernel, it knows no function. */
int generated_code_new(GeneratedCode **ret);
void generated_code_free(GeneratedCode *code);

/* Fetches the records that are waiting. */
void generated_code_refresh(GeneratedCode *code);
/* The time must not be later than the last refresh. */
void generated_code_set_time(GeneratedCode *code, int64_t time_ns);

/* True until the first listing, and after records were lost. */
bool generated_code_needs_listing(const GeneratedCode *code);

/* Slow. The size of each function of the loaded BPF programs, by its address, as far as we may ask. */
void generated_code_read_sizes(IdMap *sizes);

/* Starts over from a listing whose reading began at that time. */
void generated_code_take_listing(GeneratedCode *code, const Kallsyms *listing, const IdMap *sizes,
                                 int64_t began_ns);

/* Valid until the next change; or NULL. */
const GeneratedFunction *generated_code_find(const GeneratedCode *code, uint64_t address);

size_t generated_code_buffer_bytes(const GeneratedCode *code);

/* Counts the changes. */
uint64_t generated_code_version(const GeneratedCode *code);
