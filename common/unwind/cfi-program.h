/* Runs the call frame instructions of one function, which gives its rows. */
#pragma once

#include "common/unwind/table-builder.h"

/* DWARF's CIE. */
typedef struct CommonEntry {
        uint64_t code_alignment;
        int64_t data_alignment;
        uint64_t return_register;
        uint8_t pointer_encoding;
        bool is_64_bit, has_augmentation, is_signal_frame;
        Cursor instructions;
} CommonEntry;

/* DWARF's FDE. */
typedef struct FunctionEntry {
        uint64_t start, end;
        Cursor instructions;
} FunctionEntry;

/* The rows end where the instructions stop making sense. */
void cfi_program_run(const CommonEntry *common, const FunctionEntry *function, TableBuilder *builder);
