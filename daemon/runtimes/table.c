#include "daemon/runtimes/table.h"

const Runtime *const runtime_table[] = { RUNTIME_ROWS };
const size_t runtime_count = ELEMENTSOF(runtime_table);
