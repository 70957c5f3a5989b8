/* Takes an interpreter's own native frames out of the stacks that have interpreted ones, so that their time
 * goes to the function that they run. A zeroed one is empty. */
#pragma once

#include "common/base/id-map.h"
#include "convert/stream/catalog.h"

typedef struct InterpreterFold {
        ARRAY(uint32_t) folded; /* by stack: the folded one + 1, or 0 */
        IdMap marks;            /* by a mapping's metadata: that as a cJSON */
        ARRAY(uint32_t) locations;
} InterpreterFold;

void interpreter_fold_deinit(InterpreterFold *fold);

/* Replaces the stack's id. */
int interpreter_fold_stack(InterpreterFold *fold, Catalog *catalog, uint32_t *stack);
