/* C++ and Rust names as people read them: without parameters, and without Rust's hash. */
#pragma once

#include "common/base/buffer.h"

static inline bool name_is_mangled(const char *name) {
        return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* Returns the name itself if it can't be demangled, else text that is valid until `scratch` changes.
 * A crafted name is given up after some milliseconds; for that, this takes over SIGVTALRM. */
const char *demangle(const char *name, Buffer *scratch);
