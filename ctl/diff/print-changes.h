/* The tables of `diff`, as text. `base` and `current` are the results of the two jobs. */
#pragma once

#include "ctl/diff/boxes.h"

/* `changes` is what --json prints. */
void print_changed_functions(const cJSON *base, const cJSON *current, const cJSON *changes);

int print_changed_boxes(const cJSON *base, const cJSON *current, const BoxList *boxes);
