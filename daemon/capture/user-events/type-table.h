/* The types of the user events that were seen, each made once. A zeroed table is empty. It owns them. */
#pragma once

#include "common/base/id-map.h"
#include "common/base/interner.h"
#include "daemon/records/event-type.h"

typedef struct TypeTable {
        Interner descriptions;
        ARRAY(EventType *) types;
        IdMap used_ids;
        Buffer key;
} TypeTable;

void type_table_deinit(TypeTable *table);

/* Whether even the types that cannot be refused have become too many, as tracepoints came and went. */
bool type_table_is_exhausted(const TypeTable *table);

/* Lends the type. TraceEvent tells a provider's types apart by id alone, so an id that is 0 or taken is
 * replaced, by one that follows from the description. Returns -ENOSPC for a new type that `may_refuse` when
 * the table is full. */
int type_table_provide(TypeTable *table, const NettraceEventType *description, bool may_refuse,
                       EventType **ret);
