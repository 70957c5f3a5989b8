/* Makes one name of the several that a runtime gives to the compilations of one function. */
#pragma once

#include "common/base/cursor.h"

/* Returns a part of the name: V8's `JS:*parse app.js:1:14` gives `parse app.js:1:14`. */
Bytes function_name(Bytes code_name);
