/* The versions of PHP that are known. */
#pragma once

#include "bpf/php-layout.h"
#include "common/base/macro.h"

typedef struct PhpVersion {
        const char *name;
        uint32_t api; /* ZEND_MODULE_API_NO, which changes when a layout does */
        struct php_offsets offsets;
} PhpVersion;

extern const PhpVersion php_versions[];
extern const size_t php_version_count;
