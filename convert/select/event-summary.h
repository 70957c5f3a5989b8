/* Tells the user what --event came to, once the stream has ended. */
#pragma once

#include "convert/select/event-samples.h"

/* Fails if the inputs lack the event or its field, and says what they have. Returns 1 for a side of a diff
 * that has no such event, and is compared all the same. */
int event_summary_check(EventSamples *samples, const Selector *selector, Error *error);

/* Of what the sums lack. */
void event_summary_warn(const EventSamples *samples, const Selector *selector, Warnings *warnings);
