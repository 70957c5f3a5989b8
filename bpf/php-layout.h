/* Where PHP keeps what its walker reads. */
#pragma once

#include <linux/types.h>

struct php_layout {
        __u64 version;
};

struct php_cursor {
        __u64 frame;
};
