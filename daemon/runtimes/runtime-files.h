/* What all rows of the table know of mapped files, as one. The first row that has an answer gives it. */
#pragma once

#include "daemon/symbols/binary.h"

extern const RuntimeFiles runtime_files;
