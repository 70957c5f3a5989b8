/* Tells the user what a file is, when it is nothing that can be read. */
#pragma once

#include "convert/read/text/text-lines.h"

/* The description of text that is nothing in particular. */
extern const char foreign_plain_text[];

/* A constant phrase, with the remedy if there is one. */
const char *foreign_describe(Bytes head);

/* Returns -EMEDIUMTYPE, with a message that follows the input's name. */
int foreign_refuse(const char *description, Error *error);

/* The same for the stacks that other tracers count, which could pass for perf's. Else it returns 0. */
int foreign_refuse_stack_counts(Bytes preview, Error *error);
