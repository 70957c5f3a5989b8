/* Decides whose export runs next. */
#pragma once

#include "daemon/control/methods.h"

/* Starts as many of the clients' exports as may run. `clients` are in the order of their coming. */
void export_queue_advance(Client *const *clients, size_t count);
