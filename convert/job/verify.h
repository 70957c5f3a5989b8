/* Reads every chunk of a store to its end, and tells which of them are not whole. */
#pragma once

#include "convert/read/sources/sources.h"

/* Adds the fields of Verify's reply to `result`. Damage is a result, and not an error. */
int verify_sources(Sources *sources, cJSON *result, Error *error);
