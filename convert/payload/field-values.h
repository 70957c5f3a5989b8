/* Single fields of a payload, by name. A member of an object is named OBJECT.MEMBER; nothing in an array has
 * a name. The layout must be in NOTATION_TEXT, whose names are those that `tracectl events` prints. */
#pragma once

#include "convert/payload/decoder.h"

/* The index of the object that holds all others, which is no field. */
#define NO_FIELD 0
#define FIELD_MAX_LISTED_NAME_BYTES 200

/* Returns its index, or NO_FIELD. */
uint32_t field_find(const Layout *layout, const char *name);

/* A number or a boolean, and no address, id or set of flags as far as the layout tells. */
bool field_is_quantity(const Field *field);

/* Appends the name of each such field, with a NUL after it. */
void field_list_quantities(const Layout *layout, Buffer *names);

/* For a quantity. Gives NaN if the payload lacks it. */
double field_read_number(Decoder *decoder, const Layout *layout, uint32_t index, Bytes payload);

/* Appends nothing unless the field is a UTF-16 string that the payload has whole. */
void field_append_text(Decoder *decoder, const Layout *layout, uint32_t index, Bytes payload, Buffer *text);
