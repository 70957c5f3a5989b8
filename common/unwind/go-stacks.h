/* Follows a Go thread between its goroutine's stack and its system stack. */
#pragma once

#include "common/unwind/binary-runtime.h"

/* Each also describes its frame as if the stack had not been switched. */
#define RULE_GO_SYSTEMSTACK (RULE_OF_RUNTIME + 0) /* calls a function on the system stack */
#define RULE_GO_C_CALL (RULE_OF_RUNTIME + 1)      /* the same for one of C */
#define RULE_GO_CALLBACK                                                                                     \
        (RULE_OF_RUNTIME + 2)                   /* called by C, it calls a function on the goroutine's stack \
                                                 */
#define RULE_GO_DEPARTURE (RULE_OF_RUNTIME + 3) /* leaves the goroutine, and does not return */
#define RULE_GO_ARRIVAL (RULE_OF_RUNTIME + 4)   /* jumps into a goroutine */
#define RULE_GO_SCHEDULER (RULE_OF_RUNTIME + 5) /* works for no goroutine */

RuntimeStep go_stacks_step(WalkMemo *memo, const UserContext *context, const FrameRule *rule,
                           bool interrupted, Frame *frame);
