/* Finds where a store ends before it is read, since a summary can't be cut once the window has moved. */
#pragma once

#include "convert/select/selection.h"

/* Gives fixed times to a window that ends with the input. It leaves the window as it is if more than open
 * chunks would have to be read for that. */
int input_end_fix_window(Sources *sources, Window *window);
