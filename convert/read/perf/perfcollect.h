/* perfcollect's .trace.zip: samples from its perf.data.txt, or records from its LTTng folder. */
#pragma once

#include "convert/read/bytes/reader.h"

/* Whether a zip with a member of this path is perfcollect's. */
bool perfcollect_writes(const char *path);

/* Like InputFormat.open, for a zip that is at the first such member. Nothing is read before `begin`. */
int perfcollect_open(ByteStream *zip, ReadContext *context, Error *error, Reader **ret);
