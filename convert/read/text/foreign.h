/* Tells the user what a file is, when it is nothing that can be read. */
#pragma once

#include "convert/read/text/text-lines.h"

/* The description of text that is nothing in particular. */
extern const char foreign_plain_text[];
extern const char foreign_chromium_trace[];

/* A constant phrase, with the remedy if there is one. */
const char *foreign_describe(Bytes head);

/* Returns -EMEDIUMTYPE, with a message that follows the input's name. */
int foreign_refuse(const char *description, Error *error);
