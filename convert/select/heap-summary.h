/* Tells what the figures of --memory allocated and live leave out, or may count wrongly. */
#pragma once

#include "convert/select/heap-samples.h"

/* Call once the selector has ended. It refuses `live` if no selected allocation could be followed. */
int heap_summary_judge(const HeapSamples *samples, Warnings *warnings, Error *error);
