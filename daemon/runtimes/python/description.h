/* Makes a function's name, file and lines from what bpf/python.h describes. These are members of an
 * Interpreter. */
#pragma once

#include "daemon/runtimes/interpreters/interpreter.h"

bool python_name(const Description *description, Buffer *function, Buffer *file);
uint32_t python_line(const Description *description, uint32_t offset);
