/* All that may be asked of nettraced-opener. Each request gives one descriptor, or -errno. */
#pragma once

#include <linux/perf_event.h>
#include <sys/un.h>

#include "opener/probe.h"

/* Where the opener finds its requests; it is also where systemd puts a unit's socket. */
#define OPENER_SOCKET_FD 3
#define DOTNET_SOCKET_PREFIX "dotnet-diagnostic-"
#define USER_EVENTS_DATA_PATH "/sys/kernel/tracing/user_events_data"

typedef enum OpenerRequestKind {
        OPEN_PERF_EVENT = 1,   /* on `tid`, on the cgroup whose folder is passed, or with -1 on all */
        OPEN_DOTNET_SOCKET,    /* a non-blocking connection to `pid`, whose living thread is `tid` */
        OPEN_USER_EVENTS_DATA, /* for reading and writing */
        OPEN_BPF_SIZES,        /* a file of BpfFunctionSize, for all loaded programs */
        OPEN_ENTRY_PROBE,      /* in `pid`, on the allocator's function `symbol` of the file that is passed */
        OPEN_RETURN_PROBE,
} OpenerRequestKind;

typedef struct BpfFunctionSize {
        uint64_t address, size_bytes;
} BpfFunctionSize;

/* One datagram. With it come a socket for the reply, which is an int32_t, and then any cgroup or file. */
typedef struct OpenerRequest {
        uint32_t kind;
        int32_t pid, tid, cpu;
        ProbeSymbol symbol;
        struct perf_event_attr attributes;
        struct sockaddr_un address; /* inside the process's root, or else its working folder */
} OpenerRequest;

/* Whether it is one that nettraced makes. */
bool opener_request_is_allowed(const OpenerRequest *request, bool has_fd);

/* Whether it depends on a file system that a traced process chose. */
static inline bool opener_request_may_hang(const OpenerRequest *request) {
        return request->kind == OPEN_DOTNET_SOCKET || request->kind == OPEN_ENTRY_PROBE ||
               request->kind == OPEN_RETURN_PROBE;
}

/* Does it with the caller's own rights; -EPROTO if it is not allowed. `passed_fd` may be -1. */
int opener_request_perform(const OpenerRequest *request, int passed_fd);

/* Connects to the socket behind an O_PATH descriptor. -EXDEV if another process than `pid` listens there. */
int connect_to_process(int path_fd, uint32_t pid);
