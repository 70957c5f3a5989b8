/* Go needs nothing of a process: its binary has the rules and the names. */
#include "common/unwind/go-rules.h"
#include "daemon/runtimes/table.h"

const Runtime go_runtime = { .name = "Go", .binary = &go_binary };
