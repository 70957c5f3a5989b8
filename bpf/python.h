/* The walker of Python. */
#pragma once

#include "walker.h"

VERIFIED_ONCE int python_begin(struct walk *walk) {
        return WALK_FAILED;
}

VERIFIED_ONCE int python_step(struct walk *walk) {
        return WALK_FAILED;
}

VERIFIED_ONCE __u64 python_identify(struct walk *walk) {
        return 0;
}

VERIFIED_ONCE int python_describe(struct walk *walk) {
        return 0;
}
