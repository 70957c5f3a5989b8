/* The .varlink files of this folder, built into the daemon. */
#pragma once

/* NULL for an interface that the control socket does not serve. */
const char *interface_description(const char *name);
