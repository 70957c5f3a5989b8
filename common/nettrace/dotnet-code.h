/* The payloads in which a .NET runtime tells of its methods and modules. One that is incomplete fails its
 * cursor. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

#define DOTNET_TIER_COUNT 8
/* What TraceEvent calls a module that no event has named. */
#define DOTNET_UNKNOWN_MODULE "ManagedModule"

typedef struct DotnetMethod {
        uint64_t id, module_id, start;
        uint32_t size_bytes;
        uint32_t row;   /* in the table of methods of its assembly; 0 for a dynamic one */
        uint8_t tier;   /* below DOTNET_TIER_COUNT */
        bool is_jitted; /* and not precompiled */
        bool is_unoptimized;
        bool is_stub; /* the runtime's own, with no module or signature */
} DotnetMethod;

/* Each part may be empty. */
typedef struct DotnetMethodName {
        const char *type, *method;
        const char *arguments; /* in their brackets */
        Bytes return_type;
} DotnetMethodName;

typedef enum DotnetSpelling {
        DOTNET_AS_PERF_MAP,    /* Type::Method(arguments) */
        DOTNET_AS_TRACE_EVENT, /* Type.Method(arguments) */
} DotnetSpelling;

/* The start of a load's, an unload's or a rundown's payload. The name comes next. */
DotnetMethod dotnet_read_method(Cursor *payload);

/* The parts lie in `scratch`, which it clears first. Returns false if the payload or `scratch` has failed. */
bool dotnet_read_method_name(Cursor *payload, Buffer *scratch, DotnetMethodName *ret);

/* Each part is cut by itself, so that the name keeps its shape. */
void dotnet_append_method_name(Buffer *text, const DotnetMethodName *name, DotnetSpelling spelling,
                               size_t max_part_bytes);

/* Returns the module's id, and puts its path in place of what `path` held. */
uint64_t dotnet_read_module(Cursor *payload, bool has_domain, Buffer *path);
