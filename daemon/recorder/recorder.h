/* The daemon's state: its settings, its store, and the recording if there is one. */
#pragma once

#include "daemon/recorder/plan.h"
#include "daemon/settings/config.h"

typedef struct Recorder Recorder;

/* The config must outlive it. */
int recorder_new(sd_event *event, const Config *config, const char *store_path, Error *error, Recorder **ret);
/* Stops first. */
void recorder_free(Recorder *recorder);
DEFINE_CLEANUP(Recorder *, recorder_free)

const Settings *recorder_settings(const Recorder *recorder);
const Settings *recorder_configured_settings(const Recorder *recorder);
Store *recorder_store(const Recorder *recorder);

typedef enum StartFlags {
        START_REPLACE = 1 << 0,         /* else a scope that leaves out a recorded process gives -EEXIST */
        START_WITH_WHAT_WORKS = 1 << 1, /* an extra that this host lacks gives a note, and not an error */
        START_BY_ITSELF = 1 << 2,       /* nobody has asked, so a note on why a boost ended stays */
} StartFlags;

/* Records with these settings from now on; on failure all stays as it was. Both end a boost. */
int recorder_start(Recorder *recorder, const Settings *settings, StartFlags flags, Error *error);
void recorder_stop(Recorder *recorder);

/* Records with these settings on top of what is being recorded, and then goes back. It replaces another
 * boost. */
int recorder_boost(Recorder *recorder, const Settings *settings, int64_t duration_ns, StartFlags flags,
                   Error *error);

/* Reads the config again; what `start` has set stays. On failure all stays as it was. */
int recorder_reload(Recorder *recorder, Error *error);

/* Makes the present settings, and whether it is recording, last across restarts. store_settings_file() tells
 * the outcome. */
void recorder_remember(Recorder *recorder);

/* To be called after each turn of the event loop. Turns that served clients are not charged to MaxCPU, or any
 * of them could have the recording shed. */
void recorder_end_turn(Recorder *recorder);

/* Starts to store all up to this moment, and returns a mark to ask recorder_has_flushed() about. */
int64_t recorder_flush(Recorder *recorder, FlushFlags flags);
bool recorder_has_flushed(const Recorder *recorder, int64_t mark);

/* `notify` is called whenever a flush may have ended, or the store has finished a job. */
void recorder_on_flushed(Recorder *recorder, void (*notify)(void *userdata), void *userdata);

/* `notify` is called about once a second while it records. It must not start or stop anything. */
void recorder_on_tick(Recorder *recorder, void (*notify)(void *userdata), void *userdata);

/* `notify` is called for each OOM kill in scope, also while the recorder is freed. It must not start or stop
 * anything. */
void recorder_on_oom_kill(Recorder *recorder, void (*notify)(Recorder *recorder, const OomKill *kill));

/* The wall time up to which the store holds all that it ever will. */
int64_t recorder_settled_until(const Recorder *recorder);

typedef struct RecorderStatus {
        bool recording;
        const Settings *settings; /* in force, with a boost's; the recorder's own */
        const Plan *boost;        /* likewise; or NULL */
        int64_t boost_end_ns;     /* wall time */
        unsigned slowdown;        /* what MaxCPU divides the frequencies by */
        Shedding shedding;
        CaptureStatus capture;
        const char *names_note;       /* why frames may lack names now, or NULL */
        const char *allocations_note; /* or NULL */
        size_t kernel_buffer_bytes, max_memory_bytes;
        Totals totals;
        uint64_t oom_kills;
        int64_t uptime_ns;
        int64_t lines_cpu_ns; /* of nettraced-lines */
        size_t lines_resident_bytes;
} RecorderStatus;

RecorderStatus recorder_status(const Recorder *recorder);
