/* What `perf record` writes, to a file or to a pipe. */
#pragma once

#include "convert/read/bytes/reader.h"

extern const InputFormat perf_data_input;
