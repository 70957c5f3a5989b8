/* The daemon's log: it limits how often each message is repeated, and gives the journal fields beside the
 * text. */
#pragma once

/* The one NETTRACED_EVENT whose messages are never left out. */
#define OOM_KILL_EVENT "oom-kill"

/* Once, before any thread starts. */
void journal_take_over_log(void);

/* Leaves out what is less urgent than this. */
void journal_set_level(int priority);
