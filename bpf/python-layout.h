/* Where Python keeps what its walker reads. */
#pragma once

#include <linux/types.h>

struct python_layout {
        __u64 version;
};

struct python_cursor {
        __u64 frame;
};
