/* Lets the perf back end sample a pid scope with a clock on each CPU, which misses no short task. A small BPF
 * program holds back the samples of all other tasks before anything of them is copied. The gate also knows
 * the family's pids, by following the whole host's forks. */
#pragma once

#include "bpf/gate.h"
#include "daemon/perf/perf-stream.h"

typedef struct FamilyGate FamilyGate;

/* Fails without the right to load BPF programs, and in a pid namespace, whose ids the program can't see. */
int family_gate_new(FamilyGate **ret);
void family_gate_free(FamilyGate *gate);
DEFINE_CLEANUP(FamilyGate *, family_gate_free)

/* For a clock: passes the boosted tasks, or the other members. The descriptor is only lent. */
int family_gate_program_fd(const FamilyGate *gate, bool boosted);

/* Adds marks to a process and to what it starts from now on. Returns whether any was new. */
int family_gate_mark(FamilyGate *gate, uint32_t pid, uint8_t marks);
uint8_t family_gate_marks(const FamilyGate *gate, uint32_t pid);

/* To be called just before each drain of the side-band, and not before the scope has been marked. */
void family_gate_follow(FamilyGate *gate, PerfStream *sideband, bool forks_were_lost);

/* A sample that has passed shows a member, even one whose fork was never heard of. */
void family_gate_note_sample(FamilyGate *gate, uint32_t pid, int64_t time_ns, uint8_t marks);
