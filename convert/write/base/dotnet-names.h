/* Gives the methods that the C# compiler makes the names that they have in the source, with none of its
 * counters (docs/dotnet-names.md). Both `Type::Method(arguments)` and `Type.Method(arguments)` are read. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* A method's part in running a state machine. */
typedef enum DotnetRole {
        DOTNET_PLAIN,   /* also a kickoff stub, which its name does not give away */
        DOTNET_ENTRY,   /* waits for an async Main */
        DOTNET_STARTER, /* the runtime's, between a kickoff stub and its state machine */
        DOTNET_MACHINE_BODY,
        DOTNET_MACHINE_HELPER, /* any other method of a state machine, as MoveNextAsync is */
} DotnetRole;

/* Any name that is not surely the compiler's is appended as it is. A state machine's has no arguments. */
DotnetRole dotnet_append_source_name(Buffer *text, Bytes raw);
