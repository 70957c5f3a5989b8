/* What the recorder's files share. Each uses only those that come before it here, and recorder.c uses all. */
#pragma once

#include "daemon/capture/sampler/cpu-watch.h"
#include "daemon/recorder/recorder.h"
#include "daemon/recorder/trimmer.h"

/* What a boost goes back to. */
typedef struct Boost {
        bool is_on;
        bool was_recording;
        PidList base_roots;
        int64_t end_ns;
} Boost;

struct Recorder {
        sd_event *event;
        const Config *config;
        Settings configured, settings;
        Settings lasting; /* what a restart would come back with */
        Services services;
        Totals totals;
        FloodGate gate;
        LiveRecording *recording;
        Plan plan; /* the recording's */
        Boost boost;
        Error guard_note; /* why the last boost of allocations ended early, until the next start */
        Governor governor;
        CpuWatch cpus;
        Trimmer trimmer;
        sd_event_source *jobs_done, *store_jobs_done, *renewal_timer;
        int64_t born_ns;
        int64_t turn_began_ns, served_ns; /* the loop's CPU time, and what it has spent on clients */
        int64_t store_cpu_ns;
        bool is_own_turn;
        bool store_serves;       /* its jobs are a client's doing */
        bool leaves_out_waits;   /* which the plan asks for */
        int64_t ended_kernel_ns; /* what the BPF programs of earlier recordings took */
        void (*notify_flushed)(void *userdata);
        void *notify_userdata;
        void (*notify_tick)(void *userdata);
        void *tick_userdata;
        void (*notify_oom_kill)(Recorder *recorder, const OomKill *kill);
        uint64_t oom_kills;
};

/* recorder-status.c */

/* Tells the log and systemd what is being recorded. */
void recorder_announce(const Recorder *recorder);
void recorder_notify_flushed(void *userdata);

/* recorder-budget.c */

CpuUse recorder_measure_cpu(const Recorder *recorder);
/* Lines get only the time that nothing else needs. */
void recorder_allow_lines(Recorder *recorder);
/* Keeps the recording within MaxCPU. Returns whether that takes a new one. */
bool recorder_govern(Recorder *recorder);
/* To be called before the store's finished jobs are taken. */
void recorder_charge_store(Recorder *recorder);

/* recorder-plans.c */

int recorder_add_renewal_timer(Recorder *recorder);
/* Whether it would be recording without a boost. */
bool recorder_records_for_good(const Recorder *recorder);
