/* What the perf back end's gate shares with the daemon. */
#pragma once

#include <linux/types.h>

/* A task's marks. */
#define GATE_MEMBER 1
#define GATE_BOOSTED 2
#define GATE_MARKS (GATE_MEMBER | GATE_BOOSTED)

#define GATE_MARK_BITS 2
#define GATE_PIDS_PER_BYTE (8 / GATE_MARK_BITS)
/* The kernel's own limit. */
#define GATE_PIDS (1U << 22)

#define GATE_BIRTH_BITS 16

struct gate {
        /* The daemon writes these two. It hears of a new process some milliseconds late. */
        __u8 marks_by_pid[GATE_PIDS / GATE_PIDS_PER_BYTE];
        __u64 is_settled; /* all that were in scope at the start are marked */
        /* New tasks, by a hash of their address: that address, with what they inherited in its low bits. */
        __u64 births[1U << GATE_BIRTH_BITS];
};

static inline __u8 gate_marks_of_pid(const struct gate *gate, __u32 pid) {
        return gate->marks_by_pid[pid % GATE_PIDS / GATE_PIDS_PER_BYTE] >>
                       (pid % GATE_PIDS_PER_BYTE * GATE_MARK_BITS) &
               GATE_MARKS;
}
