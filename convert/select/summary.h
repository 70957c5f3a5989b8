/* Tells the user what a selection came to, once the stream has ended. */
#pragma once

#include "convert/select/selector.h"

/* The window, with its open sides closed at the ends of the input. */
Span summary_window(const Selector *selector);

/* Says what the input does hold, and returns -ENOMSG. */
int summary_explain_empty(const Selector *selector, Error *error);

/* Warns of the parts of the window that are not held, and of losses. */
void summary_warn(const Selector *selector, Warnings *warnings);

typedef struct Gaps {
        Span first;
        size_t count;
        int64_t total_ns;
} Gaps;

/* The parts of the window whose chunks lack what is asked for. From then on they count as not held. */
Gaps summary_find_lack(const Selector *selector, bool (*lacks)(const Source *, const void *),
                       const void *userdata);

/* Adds the members that all results have, but for the warnings. */
int summary_to_json(const Selector *selector, cJSON *result);

/* Appends the parts of the window that inputs cover, joined where they touch. */
int summary_list_held(const Selector *selector, Span window, Spans *held);

/* Once the stream has ended: an input that tells no times, or NULL. */
const Source *summary_timeless_source(const Selector *selector);
