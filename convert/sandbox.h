/* Leaves the process with its memory and its descriptors: it can open, start, signal and connect to nothing.
 */
#pragma once

int sandbox_enter(void);
