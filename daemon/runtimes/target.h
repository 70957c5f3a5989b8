/* Who a traced process is, as far as finding and trusting its files needs it. Plain data. */
#pragma once

#include "common/base/clock.h"
#include "daemon/base/procfs.h"
#include "daemon/settings/scope.h"

typedef struct Target {
        uint32_t pid;
        uint32_t tid; /* of a living thread: once the main one has exited, /proc/PID shows no root */
        uint32_t namespace_pid;
        uint32_t real_uid, file_uid;
        uint64_t start_ticks; /* tells it from other processes with its pid */
        int64_t start_ns, start_realtime_ns;
        ClockOffsets clock_offsets; /* of its time namespace */
        bool ignores_sigpipe, in_pid_namespace;
        Comm name;
} Target;

int target_read(uint32_t pid, Target *ret);

/* Reads it again. Returns -ESRCH, and changes nothing, if that process is gone. */
int target_refresh(Target *target);

/* The id that one of its threads has in its own pid namespace. */
int target_read_own_tid(const Target *target, uint32_t tid, uint32_t *ret);

typedef struct TickRange {
        uint64_t earliest, latest;
} TickRange;

/* Its start time as its own /proc shows it. That is one of two, if its time namespace and ours differ by
 * part of a tick. */
TickRange target_own_start_ticks(const Target *target);

/* Whether it lives, and none of its threads is in the scope's cgroups. */
bool target_has_left_cgroups(const Target *target, const Scope *scope);

/* Returns an O_PATH descriptor. */
int target_open_root(const Target *target);

/* Whether a file with this owner is the process's own, or root's. */
bool target_trusts(const Target *target, uint32_t uid);

/* The caller frees the value. It reads the process's memory, which may block. -ENOENT if it is not set. */
int target_getenv(const Target *target, const char *name, char **ret_value);
