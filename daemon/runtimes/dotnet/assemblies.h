/* What .NET's files tell of their precompiled methods. A file is one ReadyToRun image, or a single-file app
 * with many behind its ELF part. A method's extent takes in its funclets, and only x86-64 code gets rules. */
#pragma once

#include "daemon/symbols/binary.h"

/* Where the JIT writes. Other executable memory may be another compiler's, such as that of a library for
 * regular expressions. */
#define DOTNET_CODE_HEAP "/memfd:doublemapper"

extern const RuntimeFiles dotnet_files;
