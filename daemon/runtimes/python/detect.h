/* Tells CPython's binary by what it exports, and finds its version and layout. */
#pragma once

#include "daemon/runtimes/interpreters/interpreter.h"

bool python_detect(ElfFile *file, Buffer *facts);
