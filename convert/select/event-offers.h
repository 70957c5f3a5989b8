/* The names that --event takes for a job's inputs, and the fields that --weight takes for each. They are
 * known once the stream has ended, from the types that the readers met. */
#pragma once

#include "common/base/json.h"
#include "convert/stream/catalog.h"

/* Adds the members `events` and `weights`. */
int event_offers_to_json(const Catalog *catalog, cJSON *choices);

/* These append a list for a message, or nothing if it is empty. */
void event_offers_describe_names(const Catalog *catalog, Buffer *text);
void event_offers_describe_fields(const Catalog *catalog, const char *name, Buffer *text);
