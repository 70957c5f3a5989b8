/* The label lists of NetTrace v6, as far as they change what an event is: its opcode and its version. A
 * zeroed table is empty. */
#pragma once

#include "common/base/id-map.h"
#include "common/nettrace/reader.h"

typedef struct NettraceLabels {
        IdMap overrides; /* only of the lists that have any */
} NettraceLabels;

void nettrace_labels_clear(NettraceLabels *labels);
int nettrace_labels_read_block(NettraceLabels *labels, Cursor *block, Error *error);

/* A list that is not defined changes nothing. */
void nettrace_labels_apply(const NettraceLabels *labels, uint64_t list_id, NettraceEvent *event);
