/* One run of sampling with fixed settings. It sets the stages up, and takes over from the run before it. Its
 * collector drains the rings, and its keeper decides what is stored when. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/base/governor.h"
#include "daemon/capture/capture.h"
#include "daemon/recorder/keeper.h"

typedef struct LiveRecording LiveRecording;

typedef struct RecordingOptions {
        CaptureOptions capture;
        RuntimesOptions runtimes;
        int64_t chunk_ns;
        int64_t max_delay_ns;       /* from a sample to the store */
        LiveRecording *predecessor; /* or NULL; it is kept going while this one is set up */
        /* Called when a flush that had to wait is done. */
        void (*on_flushed)(void *userdata);
        /* Called about once a second. It must not free the recording. */
        void (*on_tick)(void *userdata);
        void *userdata;
} RecordingOptions;

/* Sampling runs when this returns, but nothing is kept until recording_begin(). So a recording can take over
 * from another with no gap, and the old one goes on if the new one fails. */
int recording_new(sd_event *event, const Services *services, const RecordingOptions *options, Error *error,
                  LiveRecording **ret);
void recording_free(LiveRecording *recording);

/* Both take a whole millisecond of wall time that has just passed. Ending waits for the workers and the
 * runtimes. */
void recording_begin(LiveRecording *recording, int64_t wall_ns);
/* The successor, which may be NULL, has its rings drained while this one waits. */
void recording_end(LiveRecording *recording, LiveRecording *successor, int64_t wall_ns);

/* Stores all up to this moment, or starts to if it has to wait for a worker or a runtime. Returns the moment.
 */
int64_t recording_flush(LiveRecording *recording, FlushFlags flags);
bool recording_has_stored(const LiveRecording *recording, int64_t monotonic_ns);

/* To be called when the workers have finished a job. */
void recording_resume(LiveRecording *recording);

/* The wall time up to which all is stored, the elapsed parts of open waits included. */
int64_t recording_stored_until(const LiveRecording *recording);

/* Fills in what it has spent on samples, in the kernel and in the daemon, and the brief processes. */
void recording_measure(const LiveRecording *recording, CpuUse *use);

/* Whether the event loop has woken it since the last call; and what it has spent on samples there. */
bool recording_take_turn(LiveRecording *recording, int64_t *ret_sampling_ns);

/* Gives up promptness, or all, as it is told; the other things are not its own. */
void recording_shed(LiveRecording *recording, Shedding shedding);

/* Multiplies the sampling periods from now on. */
void recording_slow_down(LiveRecording *recording, unsigned slowdown);

CaptureStatus recording_status(const LiveRecording *recording);

void recording_let_go_of_moved(LiveRecording *recording, const Scope *scope);

/* Appends the living processes that are recorded for the sake of the scope's pids. */
int recording_list_pid_scope(const LiveRecording *recording, const Scope *scope, PidList *pids);
