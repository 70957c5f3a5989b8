/* The kernel's function names, and the module that each belongs to, as /proc/kallsyms lists them. */
#pragma once

#include "common/elf/symbol-table.h"

#define KERNEL_MODULE_NAME_BYTES 64
#define KERNEL_IMAGE_NAME "vmlinux"
#define BPF_MODULE_NAME "bpf"

/* A run of code with one owner: vmlinux, a module, or "bpf". */
typedef struct KernelRange {
        uint64_t start, end;
        char module[KERNEL_MODULE_NAME_BYTES];
} KernelRange;

/* The addresses of the symbols with these names and a leading underscore; or 0. */
typedef struct KernelMarkers {
        uint64_t text, stext, etext, edata;
} KernelMarkers;

typedef struct Kallsyms {
        KernelMarkers markers;
        CodeSymbolTable symbols;
        ARRAY(KernelRange) ranges; /* sorted and disjoint */
} Kallsyms;

void kallsyms_deinit(Kallsyms *kallsyms);

/* Slow. Returns -EPERM if the addresses are hidden. */
int kallsyms_read(int fd, Kallsyms *ret);

const KernelRange *kallsyms_find_range(const Kallsyms *kallsyms, uint64_t address);

/* BPF programs and trampolines, whose coming and going perf reports. */
bool kernel_range_is_generated(const KernelRange *range);
