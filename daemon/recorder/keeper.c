#include "daemon/recorder/keeper.h"

#include <assert.h>

#include "daemon/base/timer.h"
#include "daemon/base/wall-clock.h"

/* A crash costs this much, and the time that samples wait for names. */
#define TICK_NS NS_PER_SEC
#define TICK_ACCURACY_NS (50 * NS_PER_MS)
/* While they do, each is stored soon after its wait runs out. */
#define HURRIED_TICK_NS (200 * NS_PER_MS)
#define STORING_NS (100 * NS_PER_MS)
/* So many samples are unwound where they lie. Fewer are copied, to wait for more. */
#define WORTH_ADVANCING_BYTES (256 * KIB)
/* While a reader waits for lines, a lookup that has turned slow is passed this soon. */
#define LINES_LOOK_NS (100 * NS_PER_MS)
#define CLOCK_STEP_NS NS_PER_MS

int64_t keeper_patience_ns(int64_t max_delay_ns) {
        return max_delay_ns - HURRIED_TICK_NS - STORING_NS;
}

void keeper_deinit(Keeper *keeper) {
        sd_event_source_disable_unref(keeper->tick);
        sd_event_source_disable_unref(keeper->clock_step);
        sd_event_source_disable_unref(keeper->lag_timer);
}

static const Stages *stages_of(const Keeper *keeper) {
        return keeper->collector->stages;
}

static void store_until(Keeper *keeper, int64_t time_ns) {
        assert(time_ns > keeper->stored_ns); /* a window never changes once it is stored */

        Chunker *chunker = stages_of(keeper)->chunker;
        if (keeper->lines_ns != 0 && time_ns >= keeper->lines_ns) {
                keeper->lines_ns = 0;
                chunker_hurry_lines(chunker);
        }
        if (chunker_awaits_lines(chunker) && keeper->stored_ns < keeper->awaited_ns) {
                timer_set_after(keeper->lag_timer, LINES_LOOK_NS);
                return;
        }

        chunker_flush(chunker, time_ns);
        keeper->stored_ns = time_ns;
        keeper->on_flushed(keeper->userdata);
}

/* Waits and events cost the same at any rate. Charged to sampling, they would slow it down to nothing. */
static void charge_sampling(Keeper *keeper, int64_t cpu_ns) {
        AddedCounts added = chunker_take_added(stages_of(keeper)->chunker);

        if (added.all > 0)
                keeper->sampling_cpu_ns += cpu_ns * (int64_t) added.cpu_samples / (int64_t) added.all;
}

/* Returns the time that the pipeline has reached. */
static int64_t advance_to(Keeper *keeper, int64_t until_ns) {
        if (until_ns <= keeper->stored_ns)
                return keeper->stored_ns;

        int64_t cpu_before_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
        int64_t reached_ns = pipeline_advance(stages_of(keeper)->pipeline, until_ns);
        charge_sampling(keeper, clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns);
        if (keeper->stored_ns < keeper->wanted_ns && reached_ns >= keeper->wanted_ns)
                store_until(keeper, reached_ns);
        return reached_ns;
}

static int64_t due_ns(const Keeper *keeper) {
        return pipeline_is_crowded(stages_of(keeper)->pipeline) ? keeper->collector->complete_ns
                                                                : keeper->wanted_ns;
}

/* Unless a reader is waiting, it is cheaper to let the names come first than to stop and wait for them. */
static int64_t unhurried_ns(const Keeper *keeper) {
        const Collector *collector = keeper->collector;
        int64_t lag_ns = runtimes_are_present(collector->stages->runtimes) ? RUNTIME_NAMES_DELAY_NS : 0;

        return MIN(collector->complete_ns, MAX(collector->collected_ns - lag_ns, keeper->awaited_ns));
}

void keeper_advance(Keeper *keeper) {
        if (TAKE_GENERIC(keeper->collector->is_hurried, false) && !keeper->is_step_pending)
                advance_to(keeper, MAX(keeper->collector->complete_ns, keeper->wanted_ns));
        else if (pipeline_borrowed_bytes(stages_of(keeper)->pipeline) >= WORTH_ADVANCING_BYTES &&
                 !keeper->is_step_pending)
                advance_to(keeper, MAX(unhurried_ns(keeper), keeper->wanted_ns));
        else
                advance_to(keeper, due_ns(keeper));
}

static bool is_clock_step(const Keeper *keeper, int64_t offset_ns) {
        return llabs(offset_ns - keeper->offset_ns) >= CLOCK_STEP_NS;
}

static void follow_clock_step(Keeper *keeper) {
        Chunker *chunker = stages_of(keeper)->chunker;
        int64_t offset_ns = wall_clock_offset_ns();
        if (!is_clock_step(keeper, offset_ns))
                return;

        /* The old chunk ends with what is stored. What is still on its way gets the new time. */
        int64_t old_end_ns = keeper->stored_ns + keeper->offset_ns + NS_PER_MS - 1;
        int64_t new_start_ns = keeper->stored_ns + offset_ns;
        chunker_end(chunker, old_end_ns - old_end_ns % NS_PER_MS);
        chunker_begin(chunker, new_start_ns - new_start_ns % NS_PER_MS, offset_ns);
        keeper->offset_ns = offset_ns;
}

static void store_what_is_wanted(Keeper *keeper) {
        /* What comes before a sample that has to wait is stored all the same. */
        int64_t reached_ns = advance_to(keeper, due_ns(keeper));
        if (reached_ns > keeper->stored_ns)
                store_until(keeper, reached_ns);
        if (keeper->stored_ns >= keeper->wanted_ns)
                follow_clock_step(keeper);
        keeper->is_step_pending = is_clock_step(keeper, wall_clock_offset_ns());
}

/* A window never changes once it is stored, so the store lags behind the runtimes' streams. */
static void store_what_is_complete(Keeper *keeper, int64_t until_ns) {
        /* While samples from before a step of the clock wait, none from after it may join their chunk. */
        if (keeper->is_step_pending)
                store_what_is_wanted(keeper);
        if (keeper->is_step_pending)
                return;

        int64_t complete_ns = keeper->collector->complete_ns;
        keeper->wanted_ns = MAX(keeper->wanted_ns, MIN(complete_ns, until_ns));
        if (keeper->wanted_ns < keeper->awaited_ns &&
            sd_event_source_get_enabled(keeper->lag_timer, NULL) <= 0)
                timer_set_after(keeper->lag_timer,
                                MIN(keeper->awaited_ns - complete_ns, RUNTIME_EVENTS_DELAY_NS) + NS_PER_US);
        store_what_is_wanted(keeper);
}

static void flush(Keeper *keeper, bool for_reader) {
        capture_prepare_flush(stages_of(keeper)->capture, for_reader);
        collector_borrow(keeper->collector);
        if (for_reader)
                keeper->awaited_ns = keeper->collector->collected_ns;
        store_what_is_complete(keeper, unhurried_ns(keeper));
        collector_give_back(keeper->collector);
}

int64_t keeper_flush(Keeper *keeper, FlushFlags flags) {
        if (flags & FLUSH_OPEN_WAITS)
                capture_list_open_waits(stages_of(keeper)->capture);
        keeper->read_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (flags & FLUSH_LINES)
                keeper->lines_ns = keeper->read_ns;
        flush(keeper, true);
        return keeper->read_ns;
}

static int on_tick(sd_event_source *source, uint64_t usec, void *userdata) {
        Keeper *keeper = userdata;

        keeper->had_turn = true;
        collector_tick(keeper->collector);
        flush(keeper, false);
        if (!(keeper->collector->shedding & SHED_ALL))
                pipeline_read_resident(stages_of(keeper)->pipeline);
        keeper->on_tick(keeper->userdata);
        timer_set_after(source, (keeper->stored_ns < keeper->wanted_ns ? HURRIED_TICK_NS : TICK_NS) -
                                        TICK_ACCURACY_NS);
        return 0;
}

/* Until the chunk is changed, samples get the old time. */
static int on_clock_step(sd_event_source *source, int fd, uint32_t events, void *userdata) {
        Keeper *keeper = userdata;

        (void) wall_clock_await_step(fd);
        capture_list_open_waits(stages_of(keeper)->capture);
        keeper->awaited_ns = clock_now_ns(CLOCK_MONOTONIC);
        flush(keeper, false);
        return 0;
}

static int on_lag_timer(sd_event_source *source, uint64_t usec, void *userdata) {
        Keeper *keeper = userdata;

        collector_collect(keeper->collector);
        store_what_is_complete(keeper, keeper->awaited_ns);
        return 0;
}

static int watch_clock(Keeper *keeper, sd_event *event) {
        _cleanup_close_ int fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
        if (fd < 0)
                return negative_errno();

        int r = wall_clock_await_step(fd);
        if (r < 0)
                return r;
        r = sd_event_add_io(event, &keeper->clock_step, fd, EPOLLIN, on_clock_step, keeper);
        if (r < 0)
                return r;
        r = sd_event_source_set_io_fd_own(keeper->clock_step, true);
        if (r < 0)
                return r;
        TAKE_FD(fd);
        return 0;
}

int keeper_watch(Keeper *keeper, sd_event *event) {
        int r = sd_event_add_time_relative(event, &keeper->tick, CLOCK_MONOTONIC,
                                           (TICK_NS - TICK_ACCURACY_NS) / NS_PER_US,
                                           TICK_ACCURACY_NS / NS_PER_US, on_tick, keeper);
        if (r < 0)
                return r;
        r = watch_clock(keeper, event);
        if (r < 0)
                return r;
        return timer_new(event, on_lag_timer, keeper, &keeper->lag_timer);
}

void keeper_begin(Keeper *keeper, int64_t wall_ns) {
        assert(wall_ns % NS_PER_MS == 0);

        keeper->offset_ns = wall_clock_offset_ns();
        keeper->stored_ns = wall_ns - keeper->offset_ns;
        pipeline_set_start(stages_of(keeper)->pipeline, keeper->stored_ns);
        chunker_begin(stages_of(keeper)->chunker, wall_ns, keeper->offset_ns);
}

void keeper_prepare_end(Keeper *keeper) {
        follow_clock_step(keeper);
        capture_list_open_waits(stages_of(keeper)->capture);
        capture_prepare_flush(stages_of(keeper)->capture, true);
        collector_collect(keeper->collector);
}

bool keeper_end(Keeper *keeper, int64_t wall_ns) {
        assert(wall_ns % NS_PER_MS == 0);

        int64_t end_ns = wall_ns - keeper->offset_ns;
        if (pipeline_advance(stages_of(keeper)->pipeline, end_ns) < end_ns ||
            chunker_awaits_last_lines(stages_of(keeper)->chunker))
                return false;
        chunker_end(stages_of(keeper)->chunker, wall_ns);
        return true;
}

int64_t keeper_stored_until(const Keeper *keeper) {
        return MIN(keeper->stored_ns, keeper->read_ns ?: INT64_MAX) + keeper->offset_ns;
}

bool keeper_take_turn(Keeper *keeper) {
        return TAKE_GENERIC(keeper->had_turn, false);
}
