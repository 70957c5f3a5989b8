/* Judges stacks by their frames, for --focus and --ignore. All names must be known by then. */
#pragma once

#include "convert/select/selection.h"
#include "convert/write/base/frames.h"

/* It starts zeroed, but for the first two members. */
typedef struct Focus {
        const Selection *selection;
        const Catalog *catalog;

        Frames frames;
        ARRAY(uint8_t) frame_marks, stack_marks;
        bool has_focused, has_kept; /* any stack */
} Focus;

void focus_deinit(Focus *focus);

/* Returns 1 if the stack is kept. */
int focus_keeps(Focus *focus, uint32_t stack);

/* These come after the last stack. */
int focus_explain_none_kept(const Focus *focus, Error *error);
void focus_warn_of_unmatched(const Focus *focus, Warnings *warnings);
