/* The steps that flame_write() takes. */
#pragma once

#include "convert/write/flame/flame.h"

/* Turns the slices' threads and stacks into lanes and nodes. */
int flame_build(Flame *flame, const Writer *writer, bool keeps_addresses);

/* Sorts the slices, and joins those that can no longer be told apart. */
void flame_tidy(Flame *flame);
