/* The files and folders that `view` was given. Each request reads them anew. A zeroed list is empty. */
#pragma once

#include "common/base/array.h"
#include "common/base/json.h"

typedef struct ViewInput {
        char *path;               /* whole, so that a command works wherever it is pasted */
        _Atomic uint64_t version; /* that the page was loaded with */
} ViewInput;

typedef ARRAY(ViewInput) ViewInputs;

int view_inputs_add(ViewInputs *inputs, const char *path);
void view_inputs_deinit(ViewInputs *inputs);

/* For when the page is loaded. */
void view_inputs_note_versions(const ViewInputs *inputs);

/* Adds a warning for each file that has changed since. */
bool view_inputs_warn_of_changes(const ViewInputs *inputs, cJSON *warnings);
