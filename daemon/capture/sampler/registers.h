/* Turns the kernel's two layouts of user registers into the unwinder's. */
#pragma once

#include "common/base/cursor.h"
#include "common/unwind/user-context.h"

/* The registers to ask perf_event_open for. */
uint64_t registers_perf_mask(void);

/* Reads the register part of a perf sample. */
void registers_from_perf(Cursor *sample, UserContext *context);

/* From the head of struct pt_regs. */
void registers_from_pt_regs(const unsigned long long *pt_regs, UserContext *context);

uint64_t registers_stack_pointer(const UserContext *context);
