/* Decides when what has been collected goes through the pipeline and into the store, and begins a new chunk
 * when the wall clock is stepped. Times are monotonic unless they say wall. */
#pragma once

#include "daemon/recorder/collector.h"

typedef enum FlushFlags {
        FLUSH_OPEN_WAITS = 1 << 0,
        FLUSH_LINES = 1 << 1, /* it waits, within bounds, for those of native code */
} FlushFlags;

/* The owner sets the first four, and may read the next two. It must not move. */
typedef struct Keeper {
        Collector *collector;
        void (*on_flushed)(void *userdata);
        void (*on_tick)(void *userdata);
        void *userdata;

        int64_t stored_ns;
        int64_t sampling_cpu_ns; /* what advancing has cost, for CPU samples alone */

        sd_event_source *tick, *clock_step, *lag_timer;
        int64_t offset_ns;  /* wall time less monotonic time, for the open chunk */
        int64_t awaited_ns; /* a reader waits for all before this */
        int64_t wanted_ns;  /* to be stored as soon as can be */
        int64_t read_ns;    /* when the latest reader came; its open waits end just before */
        int64_t lines_ns;   /* a reader wants the lines of all before this; 0 once they are hurried */
        bool had_turn;
        bool is_step_pending; /* the wall clock was stepped, and the chunk is still the old one */
} Keeper;

/* How long a sample may wait for names, if it is to be in the store after `max_delay_ns`. */
int64_t keeper_patience_ns(int64_t max_delay_ns);

int keeper_watch(Keeper *keeper, sd_event *event);
void keeper_deinit(Keeper *keeper);

/* Opens the first chunk, at a whole millisecond. */
void keeper_begin(Keeper *keeper, int64_t wall_ns);

/* To end, in this order. The first collects for the last time; the second stores all up to that whole
 * millisecond, and returns false, to be called again, if a sample or its lines have to wait. */
void keeper_prepare_end(Keeper *keeper);
bool keeper_end(Keeper *keeper, int64_t wall_ns);

/* Moves the pipeline on, if that is due or saves a copy. */
void keeper_advance(Keeper *keeper);

/* Stores all up to this moment, or starts to. Returns the moment. */
int64_t keeper_flush(Keeper *keeper, FlushFlags flags);

/* The wall time up to which all is stored, the elapsed parts of open waits included. */
int64_t keeper_stored_until(const Keeper *keeper);

/* Whether it has ticked since the last call. */
bool keeper_take_turn(Keeper *keeper);
