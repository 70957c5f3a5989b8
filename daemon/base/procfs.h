/* Reads processes from /proc. Any of them may be gone at any moment, which gives -ESRCH. */
#pragma once

#include <stdio.h>

#include "daemon/base/errands.h"
#include "daemon/base/pid-list.h"

#define COMM_BYTES 16
/* The kernel's own limit. */
#define MAX_PID (UINT32_C(1) << 22)

typedef struct Comm {
        char text[COMM_BYTES];
} Comm;

/* Of a task that was gone before its name could be had. */
#define EXITED_NAME "[exited]"

/* Takes at most `size` bytes, up to a NUL. */
Comm comm_make(const char *text, size_t size);

typedef struct ProcPath {
        char text[96];
} ProcPath;

/* /proc/PID/ and the rest. */
ProcPath proc_path(uint32_t pid, const char *format, ...) _printf_(2, 3);

/* An executable mapping, as the kernel reports it. */
typedef struct MappingReport {
        uint64_t start, end, file_offset;
        uint64_t device, inode; /* 0 without a file */
        const char *path;
        bool from_proc; /* so not new */
} MappingReport;

typedef struct ThreadFacts {
        uint32_t tid;
        Comm name;
} ThreadFacts;

typedef struct ProcessFacts {
        uint32_t namespace_pid; /* 0 if the process could not be read */
        Comm name;
        char *cgroup;               /* or NULL */
        ARRAY(ThreadFacts) threads; /* those that have not exited */
} ProcessFacts;

void process_facts_deinit(ProcessFacts *facts);

typedef struct ProcessStatus {
        uint32_t pid; /* differs from the id that was asked for if that is a thread's */
        uint32_t parent_pid;
        uint32_t namespace_pid;
        bool zombie;     /* of that one thread: a main thread stays so while others go on */
        bool has_exited; /* no thread of it is left */
} ProcessStatus;

int procfs_read_status(uint32_t id, ProcessStatus *ret);

/* Most of /proc/ID is empty once that thread has exited. Gives `tid` while it lives or no thread of the
 * process does, and else one that lives. */
uint32_t procfs_living_thread(uint32_t pid, uint32_t tid);

int procfs_read_facts(uint32_t pid, ProcessFacts *ret);

/* What its stat file tells. Of the threads, it speaks for the one that was asked for. */
typedef struct ProcessStat {
        Comm name;
        bool is_runnable, is_exiting;
        bool is_forked; /* and has executed nothing since */
        uint32_t parent_pid;
        int64_t cpu_ns;       /* with the children that it has waited for */
        uint64_t start_ticks; /* since boot */
        /* Of the program, as it was loaded. The last is 0 if it has exited, or may not be read. */
        uint64_t code_start, code_end, stack_start;
} ProcessStat;

int procfs_read_stat(uint32_t id, ProcessStat *ret);

/* The inode of the daemon's pid namespace; 0 for the host's. */
uint32_t procfs_own_pid_namespace(void);

/* The path in the version 2 hierarchy; the caller frees it. Returns -ENODATA on a host that has none. A
 * main thread that has exited stays behind when its process is moved: ask with the id of one that lives. */
int procfs_read_cgroup(uint32_t pid, char **ret_path);

/* Cuts off the mark that the kernel puts after a path that is no more. */
void procfs_strip_deleted(char *path);

/* These append to the list. */
int procfs_read_pid_file(int dir_fd, const char *path, PidList *pids);
int procfs_list_processes(PidList *pids);
int procfs_list_threads(uint32_t pid, PidList *tids);
int procfs_list_children(uint32_t pid, PidList *pids);

/* Takes a line of a maps file, which the path then points into. Returns whether it is executable. */
bool procfs_parse_mapping(char *line, MappingReport *ret);

/* Calls `found` for each executable mapping, until that fails. A main thread that has exited shows none: ask
 * with the id of one that lives. Returns -EWOULDBLOCK while the process keeps them locked. */
int procfs_read_mappings(Errands *errands, uint32_t tid,
                         int (*found)(const MappingReport *report, void *userdata), void *userdata);
