/* Decides when the kernel's rings and the runtimes' streams are drained into the pipeline. Times are
 * monotonic. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/base/governor.h"
#include "daemon/capture/capture.h"
#include "daemon/recorder/pipeline.h"

/* What a record passes through. The recording owns them. */
typedef struct Stages {
        Capture *capture;
        RuntimeEvents *events; /* or NULL */
        Runtimes *runtimes;
        Pipeline *pipeline;
        Chunker *chunker;
} Stages;

/* The owner sets the first three, and may read the next three. It must not move. */
typedef struct Collector {
        const Stages *stages;
        /* Called when the pipeline may have more to do. Samples may still lie in their ring. */
        void (*on_news)(void *userdata);
        void *userdata;

        int64_t collected_ns; /* the pipeline has every record of the kernel's before this */
        int64_t complete_ns;  /* and those of the runtimes' streams before this */
        uint64_t brief_processes;

        sd_event_source *samples, *sideband, *batch_timer, *names, *cgroups;
        Shedding shedding;
        bool had_turn;
        bool is_hurried;  /* a runtime has woken us to have its samples unwound */
        bool is_batching; /* side-band records wait for the timer */
} Collector;

int collector_watch(Collector *collector, sd_event *event);
void collector_deinit(Collector *collector);

/* Samples stay in their ring until they are given back, so those that are stored by then are never copied. */
void collector_borrow(Collector *collector);
void collector_give_back(Collector *collector);

/* Both at once. */
void collector_collect(Collector *collector);

/* Does what the event loop would when a ring is filling. */
void collector_serve(Collector *collector);

/* Admits what the streams have brought since the rings were drained, up to that moment. */
void collector_admit(Collector *collector);

/* To be called before each tick's collection. While it rests, nothing else hears the runtimes. */
void collector_tick(Collector *collector);

void collector_shed(Collector *collector, Shedding shedding);

/* Whether the event loop has woken it since the last call. */
bool collector_take_turn(Collector *collector);
