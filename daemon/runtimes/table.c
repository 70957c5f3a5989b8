#include "daemon/runtimes/table.h"

const SourceKind *const runtime_table[] = { RUNTIME_ROWS };
const size_t runtime_count = ELEMENTSOF(runtime_table);
