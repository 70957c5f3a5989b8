/* The walker of Ruby. */
#pragma once

#include "walker.h"

VERIFIED_ONCE int ruby_begin(struct walk *walk) {
        return WALK_FAILED;
}

VERIFIED_ONCE int ruby_step(struct walk *walk) {
        return WALK_FAILED;
}

VERIFIED_ONCE __u64 ruby_identify(struct walk *walk) {
        return 0;
}

VERIFIED_ONCE int ruby_describe(struct walk *walk) {
        return 0;
}
