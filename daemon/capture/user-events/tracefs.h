/* The kernel's files about user_events, which only root may open. A tracepoint is named by its path,
 * "user_events/NAME", or "user_events_multi/NAME.NUMBER" for one format of a multi-format event. */
#pragma once

#include "common/base/error.h"

#define TRACEFS_PLAIN_GROUP "user_events/"
#define TRACEFS_MULTI_GROUP "user_events_multi/"

/* Fails with the cause and the remedy if the kernel has no user_events, or tracefs is out of reach. */
int tracefs_check(Error *error);

/* Opens user_events_data, through which events are registered and written. Returns a descriptor. */
int tracefs_open_data(void);

/* Returns an inotify descriptor that is readable when anybody has done that to the file: IN_OPEN, say. */
int tracefs_watch_data(uint32_t mask);

/* Visits the tracepoints that are registered now, until a visit fails. */
int tracefs_list(int (*visit)(const char *path, void *userdata), void *userdata);

/* The number that perf_event_open knows a tracepoint by. It is used again once the tracepoint is gone. */
int tracefs_read_id(const char *path, uint64_t *ret);

/* The caller frees the text. */
int tracefs_read_format(const char *path, char **ret_text);

/* Returns a descriptor that keeps the tracepoint in being. Other fields are refused to everybody meanwhile,
 * so the name must be the daemon's own. */
int tracefs_register(const char *name, const char *fields);
