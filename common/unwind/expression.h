/* Evaluates the DWARF expressions of call frame information. */
#pragma once

#include "common/base/cursor.h"
#include "common/unwind/frame.h"

typedef struct ExpressionScope {
        const UserContext *context;
        const Frame *frame;
        unsigned steps_left; /* for all the expressions of a stack, since one can loop */
} ExpressionScope;

/* `cfa`, unless NULL, is pushed first. Returns -EFAULT for memory that was not copied, else -EINVAL. */
int expression_evaluate(ExpressionScope *scope, Bytes expression, const uint64_t *cfa, uint64_t *ret);
