/* Reads the unwind information that .NET keeps of each function on x86-64, compiled ahead or just in time. It
 * has the format of Windows, which tells of the prologue alone; the epilogues are found in the code. */
#pragma once

#include "common/base/array.h"
#include "common/base/cursor.h"
#include "common/unwind/frame-rule.h"

/* A header and 255 codes. */
#define MANAGED_MAX_INFO_BYTES (4 + 255 * 2)
#define MANAGED_MAX_METHOD_BYTES (16 * MIB - 1)

/* A function's entry in the runtime's tables. All three count from the base of its image or heap. */
typedef struct RuntimeFunction {
        uint32_t start, end, info;
} RuntimeFunction;

/* Holds from its offset in the method up to the next row's. */
typedef struct ManagedRow {
        uint64_t offset : 24;
        uint64_t cfa_words : 19; /* 0 where there is no rule */
        uint64_t fp_words : 19; /* how far below the CFA the caller's frame pointer lies; 0 if it is unchanged
                                 */
        uint64_t cfa_from_fp : 1;
        uint64_t is_funclet : 1;
} ManagedRow;

typedef ARRAY(ManagedRow) ManagedRows;

/* Appends the rows of one function, which lies at `offset` in its method; any but the first is a funclet. The
 * last row has no rule, and nor has any if the information is damaged. Returns 0 or -ENOMEM. */
int managed_rows_add(ManagedRows *rows, Cursor info, Bytes code, uint32_t offset);

/* Returns false for a row that has none. */
bool managed_row_to_rule(ManagedRow row, FrameRule *ret);
