/* Passes the selected events on to a writer, and counts what it passed and what it did not.
 *
 * An event is held back only while its fate is open: in a window that ends with the input, or when a name is
 * matched against a process whose own has not come yet. A frame's name may come or change until the very end,
 * so with --focus or --ignore all that is otherwise selected waits in a backlog. */
#pragma once

#include "convert/select/backlog.h"
#include "convert/select/focus.h"
#include "convert/select/interpreter-fold.h"
#include "convert/select/selection.h"
#include "convert/write/base/writer.h"

typedef enum Verdict {
        VERDICT_OPEN,
        VERDICT_TAKEN,
        VERDICT_LEFT,
} Verdict;

typedef struct ThreadTotal {
        Verdict verdict;
        Weight in_window; /* whatever the verdict; if it is taken, only in the stacks that are */
} ThreadTotal;

typedef struct Selector {
        const Selection *selection;
        Sources *sources;
        Writer *writer;
        Window window;
        Source *source; /* of the event that is being added; NULL once the stream has ended */

        ARRAY(ThreadTotal) threads; /* by id */
        Weight before_focus, taken;
        uint64_t flaws[FLAW_COUNT]; /* among the first of those */
        int64_t first_taken_ns;
        uint64_t seen_ns; /* bounds every other sum */
        uint64_t lost_samples, lost_records;
        uint32_t loss_reason;      /* of the first loss */
        uint32_t event_gap_reason; /* of the first gap in programs' events */
        bool lacks_lines;
        bool told_of_unprobed;
        Span lacks_open_waits; /* of the first of these: */
        size_t open_waits_losses;
        ARRAY(size_t) sources_with_waits; /* ascending indexes into the list, whatever the selection */

        InterpreterFold fold;
        ARRAY(Event) held;
        size_t first_held;
        Backlog backlog;
        Focus focus;
        bool begun, ended;
} Selector;

void selector_deinit(Selector *selector);
int selector_add(Selector *selector, const Event *event, Error *error);

/* Call at the end of the stream. It settles the window and passes on what was held back. */
int selector_end(Selector *selector, Error *error);

/* Call once all names are known. It passes on the backlog, and tells in the result what that held. */
int selector_apply_focus(Selector *selector, cJSON *result, Error *error);
