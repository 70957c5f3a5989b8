/* The JSON members that viewers pass over, and by which tracectl reads its own output back. */
#pragma once

#include "convert/write/flame/flame.h"

/* `"valueType":{…}` */
void read_back_append_value_type(Writer *writer);

/* `,"owner":{…}`: as much of a process and a thread as all the lane's samples share. */
void read_back_append_owner(FlameWriter *owner, const Lane *lane);
