/* Where Ruby keeps what its walker reads. */
#pragma once

#include <linux/types.h>

struct ruby_layout {
        __u64 version;
};

struct ruby_cursor {
        __u64 frame;
};
