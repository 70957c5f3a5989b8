/* The .NET runtime's two events that sample allocations. Each kind alone stands for all bytes, so the two are
 * never added. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

typedef struct DotnetAllocation {
        uint64_t size_bytes; /* that the event stands for */
        Cursor type_name;    /* in the payload */
} DotnetAllocation;

bool dotnet_is_allocation(const char *provider, uint32_t id);

/* Returns false if the payload is incomplete or impossible. */
bool dotnet_read_allocation(uint32_t id, Cursor payload, unsigned pointer_bytes, DotnetAllocation *ret);

/* It appends something, also if the runtime gave no name. */
void dotnet_append_allocated_type(Buffer *text, const DotnetAllocation *allocation);
