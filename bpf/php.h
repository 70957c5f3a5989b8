/* The walker of PHP. */
#pragma once

#include "walker.h"

VERIFIED_ONCE int php_begin(struct walk *walk) {
        return WALK_FAILED;
}

VERIFIED_ONCE int php_step(struct walk *walk) {
        return WALK_FAILED;
}

VERIFIED_ONCE __u64 php_identify(struct walk *walk) {
        return 0;
}

VERIFIED_ONCE int php_describe(struct walk *walk) {
        return 0;
}
