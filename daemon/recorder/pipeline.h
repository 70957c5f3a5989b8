/* Takes records in any order, and brings them through the process table, the unwinder and the names into
 * chunks in order of time. It knows nothing of the kernel or the event loop, so records can be replayed.
 *
 *     incoming ── admit ──▶ pending ── advance ──▶ chunker
 *
 * Admitting is quick and prompt. Advancing may wait for a worker or a runtime, and records queue up
 * meanwhile. */
#pragma once

#include "daemon/capture/sampler/sampler.h"
#include "daemon/chunks/chunker.h"
#include "daemon/records/oom-kill.h"

typedef struct Pipeline Pipeline;

/* What outlasts a recording. */
typedef struct Services {
        MemoryBudget *memory;
        Workers *workers;
        Errands *errands;
        MappedFiles *files;
        KernelSymbols *kernel;
        LineFinder *lines;
        Store *store;
        Totals *totals;
        FloodGate *gate;
        /* Hears of each one in scope, once it is marked. Optional. */
        void (*on_oom_kill)(const OomKill *kill, void *userdata);
        void *userdata;
} Services;

/* All three must outlive the pipeline. A sample of `max_age_ns` waits for names no more. */
int pipeline_new(const Services *services, Runtimes *runtimes, Chunker *chunker, int64_t max_age_ns,
                 Pipeline **ret);
void pipeline_free(Pipeline *pipeline);

/* Takes a copy, once. Until then it is the whole host. */
int pipeline_set_scope(Pipeline *pipeline, const Scope *scope);

/* Call the first once, before any record is added; and the second at each tick. There may be no
 * predecessor. */
int pipeline_follow_resident(Pipeline *pipeline, const Pipeline *predecessor);
void pipeline_read_resident(Pipeline *pipeline);

/* Where new records and losses go. */
RecordSink pipeline_sink(Pipeline *pipeline);

/* Reads processes that were there before the records began. */
void pipeline_meet(Pipeline *pipeline, const PidList *pids, int64_t time_ns);

/* Samples from before this time belong to another recording. */
void pipeline_set_start(Pipeline *pipeline, int64_t start_ns);

/* Says that the sink has every record from before `until_ns`. */
void pipeline_admit(Pipeline *pipeline, int64_t until_ns);

/* Takes samples that a runtime has sent late, and puts them among those that are pending. */
void pipeline_admit_late(Pipeline *pipeline, RecordQueue *late);

/* How much that is pending still points into a ring. Stopping copies it. */
size_t pipeline_borrowed_bytes(const Pipeline *pipeline);
void pipeline_stop_borrowing(Pipeline *pipeline);

/* After records were missed: each process is read again when it is next heard of. */
void pipeline_forget_all(Pipeline *pipeline);

/* No record tells that a process has moved out of the scope's cgroups, so call this now and then. */
void pipeline_let_go_of_moved(Pipeline *pipeline, const Scope *scope);

/* Returns the time before which all is in the chunker: `until_ns`, unless a sample has to wait or an
 * earlier call went further. */
int64_t pipeline_advance(Pipeline *pipeline, int64_t until_ns);

/* Whether so much is pending that it should be advanced before its time. */
bool pipeline_is_crowded(const Pipeline *pipeline);

const ProcessTable *pipeline_processes(const Pipeline *pipeline);

/* Appends the living processes that are there for the sake of the scope's pids. */
int pipeline_list_pid_scope(const Pipeline *pipeline, const Scope *scope, PidList *pids);
