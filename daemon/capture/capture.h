/* Gets the records of the processes in scope out of the kernel, through the best back end that works. */
#pragma once

#include "daemon/capture/sampler/feed.h"

typedef struct CaptureOptions {
        Backend backend;
        int64_t period_ns;
        const Scope *scope;
        const PidList *roots; /* in place of the scope's pids */
        const Extras *extras;
        bool extras_may_fail; /* one that this host lacks gives a note, and not an error */
        BoostOptions boost;
        size_t max_memory_bytes;
        Errands *errands;
} CaptureOptions;

typedef struct Capture Capture;

/* Sampling runs when this returns. */
int capture_new(const CaptureOptions *options, Error *error, Capture **ret);
void capture_free(Capture *capture);
DEFINE_CLEANUP(Capture *, capture_free)

/* The processes that were in scope at the start. */
const PidList *capture_found_processes(const Capture *capture);

/* The BPF map of interpreters by pid; -1 without BPF. */
int capture_interpreters_fd(const Capture *capture);

/* Readable when cgroups have come or gone; -1 if the scope names none. */
int capture_cgroups_fd(const Capture *capture);

/* Catches up with them. Returns the processes that came into scope, until the next call. */
const PidList *capture_follow_cgroups(Capture *capture);

/* Whether that saw a process move in. It may be one that had left, and gave no records while it was outside.
 */
bool capture_take_arrivals(Capture *capture);

/* Readable when samples or the feeds' records pile up; and as soon as there is a side-band record. */
int capture_samples_fd(const Capture *capture);
int capture_sideband_fd(const Capture *capture);

typedef struct DrainResult {
        bool saw_sideband; /* in scope or not */
        bool lost_sideband;
} DrainResult;

/* Has the next drain bring the waits that have not ended, up to this moment. */
void capture_list_open_waits(Capture *capture);

/* To be called before the drain of a flush. `for_reader` is set if an export or a status waits for it. */
void capture_prepare_flush(Capture *capture, bool for_reader);

/* Moves all that is waiting to the sink, in no particular order. Samples may borrow from their ring, which
 * has that much less room until it is taken back. */
DrainResult capture_drain(Capture *capture, const RecordSink *sink);
void capture_take_back(Capture *capture);

/* Multiplies the sampling periods, from the last drain on. */
void capture_slow_down(Capture *capture, unsigned slowdown);

typedef struct CaptureStatus {
        const char *backend;
        const char *note; /* or NULL */
        size_t buffer_bytes;
        unsigned recorded;                   /* RECORDED_* */
        int64_t kernel_time_ns;              /* -1 if it is not counted */
        int64_t sampler_time_ns;             /* the part of that which goes with the rate */
        struct AllocationBoost *allocations; /* the capture's; or NULL */
} CaptureStatus;

CaptureStatus capture_status(const Capture *capture);
