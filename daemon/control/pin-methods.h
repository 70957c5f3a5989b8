/* The methods that pin windows, and what lets an export name a pin. */
#pragma once

#include "daemon/control/methods.h"

void handle_pin(const Call *call, const cJSON *parameters);
void handle_list_pins(const Call *call, const cJSON *parameters);
void handle_remove_pin(const Call *call, const cJSON *parameters);

/* Puts a pin's window and selection in place of the parameter "pin", where the caller has not given its own.
 */
int pin_expand(const Pinboard *board, cJSON *parameters, Error *error);
