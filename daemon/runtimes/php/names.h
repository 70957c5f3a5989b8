/* A PHP function's name and file, with nothing in the name that a deploy changes. */
#pragma once

#include "daemon/runtimes/interpreters/interpreter.h"

bool php_name(const Description *description, Buffer *function, Buffer *file);
uint32_t php_line(const Description *description, uint32_t offset);
