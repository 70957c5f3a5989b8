/* Tells the user what a file is, when it is nothing that can be read. */
#pragma once

#include "common/base/cursor.h"
#include "common/base/error.h"

/* A constant phrase, with the remedy if there is one. */
const char *foreign_describe(Bytes head);

/* Returns -EMEDIUMTYPE, with a message that follows the input's name. */
int foreign_refuse(const char *description, Error *error);
