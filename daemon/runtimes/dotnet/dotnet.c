/* Names from a .NET runtime's EventPipe. One session lasts, and tells of each method as it is loaded. A
 * second one is stopped as soon as it has begun, for the rundown of all that was loaded before. */
#include "common/base/clock.h"
#include "common/base/text.h"
#include "daemon/base/debug-log.h"
#include "daemon/runtimes/dotnet/assemblies.h"
#include "daemon/runtimes/dotnet/channel.h"
#include "daemon/runtimes/dotnet/ipc.h"
#include "daemon/runtimes/dotnet/methods.h"
#include "daemon/runtimes/dotnet/stubs.h"

/* A process that ends sooner is left alone, unless its events are wanted: attaching would be much of its
 * cost. */
#define MIN_AGE_NS (400 * NS_PER_MS)
/* How long samples wait for the first answer, and for a whole rundown. */
#define ANSWER_PATIENCE_NS (500 * NS_PER_MS)
#define RUNDOWN_PATIENCE_NS (2 * NS_PER_SEC)
/* The pause before another attempt, or another rundown, doubles from the one to the other. */
#define MIN_PAUSE_NS NS_PER_SEC
#define MAX_PAUSE_NS (600 * NS_PER_SEC)
/* Dropped events show only once their thread has another. A backlog this big and this old means that the
 * runtime's buffer may have been full. */
#define BACKLOG_BYTES MIB
#define BACKLOG_AGE_NS (500 * NS_PER_MS)
/* A P/Invoke stub calls native code, so in some sample it is among the first frames in an assembly. */
#define STUB_SEARCH_FRAMES 2
/* Most frames of a warm app lie in a few hundred pages, outside any assembly. */
#define IMAGELESS_PAGES 512
#define PAGE_BITS 12
/* The kernel's default limit is below this. */
#define MAX_CHAIN_FRAMES 128

typedef struct Dotnet {
        RuntimeSource source;
        DotnetMethods methods;
        DotnetStubs stubs;
        bool runs_managed_code;
        bool knows_all_methods; /* as of `settled_ns` */
        uint64_t imageless_pages[IMAGELESS_PAGES], images_version;

        DotnetChannel *info, *loads, *rundown;
        unsigned start_version;
        bool wants_attach, wants_rundown;
        int64_t next_try_ns, pause_ns;
        int64_t deadline_ns; /* for the attempt or the rundown that is under way */
        int64_t settled_ns;  /* the events from before this are in */
        int64_t settling_ns; /* and those before this are being waited for */
        uint64_t lost_count, backlog_bytes;
} Dotnet;

bool is_dotnet_clue(const Clue *clue) {
        const char *file = path_basename(clue->mapping_path);

        /* A single-file app holds the runtime itself, so only its JIT heap and its threads tell. */
        return streq(file, "libcoreclr.so") || streq(file, "memfd:doublemapper") ||
               startswith(clue->thread_name, ".NET ");
}

static void open_dotnet(RuntimeSource *source, const Clue *clue) {
        Dotnet *dotnet = (Dotnet *) source;

        dotnet->methods.names = &source->names;
        dotnet->methods.images.budget = dotnet->methods.heaps.budget = dotnet->methods.frames.rows.budget =
                dotnet->methods.lines.maps.budget = source->names.budget;
        source->root = roots_open(&source->host->folders.roots, source->target.tid);
        dotnet->start_version = DOTNET_NEWEST_START_VERSION;
        dotnet->next_try_ns = source->target.start_ns + (source->host->events ? 0 : MIN_AGE_NS);
        source->advice = source->host->options.attach_dotnet
                                 ? "the .NET process was too short-lived to attach to"
                                 : "set AttachDotnet=yes, or start the app with DOTNET_PerfMapEnabled=3";
        source->stacks_advice =
                "the rules of .NET's compiled methods are read only once the daemon has attached to the app, "
                "and while it still runs";
}

static void deinit(RuntimeSource *source) {
        dotnet_methods_deinit(&((Dotnet *) source)->methods);
        dotnet_stubs_deinit(&((Dotnet *) source)->stubs);
}

static void detach(RuntimeSource *source) {
        Dotnet *dotnet = (Dotnet *) source;

        dotnet_channel_free(TAKE_PTR(dotnet->info));
        dotnet_channel_free(TAKE_PTR(dotnet->loads));
        dotnet_channel_free(TAKE_PTR(dotnet->rundown));
        dotnet_methods_end_rundown(&dotnet->methods);
        dotnet->wants_attach = dotnet->wants_rundown = false;
        dotnet->deadline_ns = 0;
}

static void pause_attempts(Dotnet *dotnet, int64_t now_ns) {
        bool calm = now_ns - dotnet->next_try_ns > MAX_PAUSE_NS;

        dotnet->pause_ns = calm ? MIN_PAUSE_NS : MIN(MAX(2 * dotnet->pause_ns, MIN_PAUSE_NS), MAX_PAUSE_NS);
        dotnet->next_try_ns = now_ns + dotnet->pause_ns;
}

/* A later sample brings another attempt. */
static void give_up(Dotnet *dotnet, int error) {
        detach(&dotnet->source);
        dotnet->knows_all_methods &= error == -ECONNRESET; /* else the app goes on unheard */
        dotnet->source.advice = dotnet_explain_failure(error) ?: dotnet->source.advice;
        log_process(dotnet->source.target.pid, "no session with .NET: %s",
                    dotnet_explain_failure(error) ?: strerror(-error));
        pause_attempts(dotnet, clock_now_ns(CLOCK_MONOTONIC));
}

static int start_session(Dotnet *dotnet, DotnetSession session) {
        _cleanup_(buffer_deinit) Buffer request = { 0 };
        DotnetChannel **channel = session == DOTNET_SESSION_LOADS ? &dotnet->loads : &dotnet->rundown;

        dotnet_request_start(&request, session, dotnet->start_version);
        dotnet_channel_free(*channel);
        *channel = dotnet_channel_new(&dotnet->source, &request, DOTNET_FOR_NAMES);
        return *channel ? 0 : -ENOMEM;
}

static int start_rundown(Dotnet *dotnet, int64_t now_ns) {
        dotnet->wants_rundown = dotnet->methods.lacks_sizes = false;
        dotnet->deadline_ns = now_ns + RUNDOWN_PATIENCE_NS;
        pause_attempts(dotnet, now_ns);
        dotnet_methods_begin_rundown(&dotnet->methods);
        return start_session(dotnet, DOTNET_SESSION_RUNDOWN);
}

/* The first command leaves nothing behind in a runtime that turns out to be stopped. */
static int attach(Dotnet *dotnet, int64_t now_ns) {
        _cleanup_(buffer_deinit) Buffer request = { 0 };

        dotnet->wants_attach = dotnet->knows_all_methods = false;
        dotnet->deadline_ns = now_ns + ANSWER_PATIENCE_NS;
        dotnet->lost_count = dotnet->backlog_bytes = 0;
        dotnet->methods.clock_offset_ns = dotnet->source.target.clock_offsets.monotonic_ns;
        dotnet->source.advice = "the .NET runtime has not answered: it is stopped or hung, or ended too soon";
        dotnet_methods_begin_rundown(&dotnet->methods);
        dotnet_request_process_info(&request);
        dotnet->info = dotnet_channel_new(&dotnet->source, &request, DOTNET_FOR_REPLY);
        return dotnet->info ? 0 : -ENOMEM;
}

static int read_info(Dotnet *dotnet, int64_t now_ns) {
        NettraceV4Event reply;
        int r = dotnet_channel_next(dotnet->info, &reply);
        if (r == DOTNET_NO_NEWS || (r < 0 && r != -EOPNOTSUPP && r != -EREMOTEIO))
                return r;

        if (r == DOTNET_REPLY && !dotnet->source.process_name)
                dotnet->source.process_name = dotnet_read_entry_assembly(&reply.payload);
        dotnet_channel_free(TAKE_PTR(dotnet->info));
        dotnet->deadline_ns = now_ns + RUNDOWN_PATIENCE_NS;
        return start_session(dotnet, DOTNET_SESSION_LOADS);
}

static void note_losses(Dotnet *dotnet) {
        uint64_t lost_count = dotnet_channel_lost_events(dotnet->loads);

        if (lost_count != dotnet->lost_count || dotnet->backlog_bytes > BACKLOG_BYTES) {
                dotnet->wants_rundown = true;
                dotnet->knows_all_methods = false;
                dotnet->lost_count = lost_count;
                dotnet->backlog_bytes = 0;
        }
}

static int read_loads(Dotnet *dotnet, int64_t now_ns) {
        for (NettraceV4Event event;;) {
                int r = dotnet_channel_next(dotnet->loads, &event);
                if (r == DOTNET_EVENT) {
                        bool late = event.row->timestamp < (uint64_t) (now_ns - BACKLOG_AGE_NS);
                        dotnet->backlog_bytes = late ? dotnet->backlog_bytes + event.payload.size : 0;
                        note_losses(dotnet);
                        dotnet_methods_add_event(&dotnet->methods, &event, clock_now_ns(CLOCK_MONOTONIC));
                        continue;
                }
                if (r == DOTNET_REPLY) {
                        r = start_rundown(dotnet, now_ns);
                        if (r >= 0)
                                continue;
                }
                if (r == -EOPNOTSUPP && dotnet->start_version > 1) {
                        dotnet->start_version--;
                        return start_session(dotnet, DOTNET_SESSION_LOADS);
                }
                note_losses(dotnet);
                dotnet->wants_rundown |= dotnet->methods.lacks_sizes;
                return r == DOTNET_END ? -ECONNRESET : r;
        }
}

static void end_rundown(Dotnet *dotnet) {
        bool whole = dotnet_channel_lost_events(dotnet->rundown) == 0;

        dotnet_channel_free(TAKE_PTR(dotnet->rundown));
        dotnet_methods_end_rundown(&dotnet->methods);
        dotnet->deadline_ns = 0;
        dotnet->knows_all_methods = whole && !dotnet->wants_rundown;
        dotnet->source.advice = whole ? "these are stubs, to which the .NET runtime gives no names"
                                      : "the .NET app has more methods than a rundown holds";
}

static int read_rundown(Dotnet *dotnet) {
        for (NettraceV4Event event;;) {
                int r = dotnet_channel_next(dotnet->rundown, &event);
                if (r == DOTNET_EVENT)
                        dotnet_methods_add_event(&dotnet->methods, &event, clock_now_ns(CLOCK_MONOTONIC));
                else if (r == DOTNET_REPLY)
                        dotnet_channel_stop_session(dotnet->rundown);
                else {
                        if (r == DOTNET_END)
                                end_rundown(dotnet);
                        return MIN(r, 0);
                }
        }
}

static int start_what_is_due(Dotnet *dotnet, int64_t now_ns) {
        if (!dotnet->wants_attach && (!dotnet->wants_rundown || dotnet->rundown))
                return 0;
        if (now_ns < dotnet->next_try_ns) {
                source_wake_at(&dotnet->source, dotnet->next_try_ns);
                return 0;
        }
        return dotnet->wants_attach ? attach(dotnet, now_ns) : start_rundown(dotnet, now_ns);
}

static void dispatch(RuntimeSource *source) {
        Dotnet *dotnet = (Dotnet *) source;
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        int r = dotnet->info ? read_info(dotnet, now_ns) : 0;

        if (r >= 0 && dotnet->loads) {
                r = read_loads(dotnet, now_ns);
                dotnet->settled_ns = now_ns - RUNTIME_NAMES_DELAY_NS;
        }
        /* A runtime that exits ends both sessions, and the rundown is still to be read. */
        if (r == -ECONNRESET && dotnet->rundown) {
                dotnet_channel_free(TAKE_PTR(dotnet->loads));
                dotnet->wants_rundown = false;
                r = 0;
        }
        if (r >= 0 && dotnet->rundown)
                r = read_rundown(dotnet);
        if (r >= 0)
                r = start_what_is_due(dotnet, now_ns);
        if (r < 0)
                give_up(dotnet, r);
        dotnet_frames_read(&dotnet->methods.frames, source);
        if (dotnet->methods.rundown_ended)
                dotnet_lines_settle(&dotnet->methods.lines, source);
}

static void mapped(RuntimeSource *source, const LiveMapping *mapping) {
        Dotnet *dotnet = (Dotnet *) source;
        const char *path = mapping->source->path;

        if (endswith(path, ".dll")) {
                dotnet_methods_add_image(&dotnet->methods, mapping->start, mapping->end, path);
                dotnet_stubs_add_image(&dotnet->stubs, mapping);
                dotnet_lines_add_image(&dotnet->methods.lines, mapping, root_inner_path(source->root, path));
        } else if (is_generated_code(path))
                code_map_add(&dotnet->methods.heaps,
                             &(Code){ .start = mapping->start, .size = mapping->end - mapping->start },
                             bytes_of_text(startswith(path, DOTNET_CODE_HEAP) ? DOTNET_CODE_HEAP : ""));
}

static bool has_managed_frame(const Dotnet *dotnet, const CapturedFrame *frames, size_t count) {
        JitSymbol region;

        FOREACH_ARRAY(frame, frames, count)
                if (frame->kind == FRAME_NATIVE &&
                    (code_map_find(&dotnet->methods.heaps, frame->id, 0, &region) ||
                     code_map_find(&dotnet->methods.images, frame->id, 0, &region)))
                        return true;
        return false;
}

static void look_for_stubs(Dotnet *dotnet, const CapturedFrame *frames, size_t count) {
        JitSymbol symbol;

        if (TAKE_GENERIC(dotnet->images_version, dotnet->methods.images.version) !=
            dotnet->methods.images.version)
                memset(dotnet->imageless_pages, 0, sizeof dotnet->imageless_pages);
        for (size_t i = 0, in_images = 0; i < count && in_images < STUB_SEARCH_FRAMES; i++) {
                uint64_t page = frames[i].id >> PAGE_BITS,
                         *imageless = &dotnet->imageless_pages[page % IMAGELESS_PAGES];
                if (*imageless == page || frames[i].kind != FRAME_NATIVE)
                        continue;
                if (!code_map_find(&dotnet->methods.images, frames[i].id, 0, &symbol)) {
                        *imageless = page;
                        continue;
                }
                in_images++;
                if (!code_map_find(&dotnet->source.names, frames[i].id, INT64_MAX, &symbol))
                        dotnet_stubs_read_at(&dotnet->stubs, &dotnet->source, frames[i].id);
        }
}

/* No managed code runs before the runtime has started, so a sample in it makes attaching safe. */
static void unwound(RuntimeSource *source, const CapturedFrame *frames, size_t count, int64_t time_ns) {
        Dotnet *dotnet = (Dotnet *) source;
        if (!source->host->options.attach_dotnet)
                return;

        if (time_ns - source->target.start_ns >= MIN_AGE_NS)
                look_for_stubs(dotnet, frames, count);
        dotnet_lines_read_for(&dotnet->methods.lines, source, frames, count, time_ns);
        if (dotnet->info || dotnet->loads || dotnet->rundown || dotnet->wants_attach)
                return;
        if (dotnet->runs_managed_code ? time_ns < dotnet->next_try_ns
                                      : !has_managed_frame(dotnet, frames, count))
                return;

        dotnet->runs_managed_code = dotnet->wants_attach = true;
        dispatch(source);
}

/* The kernel's chain comes sooner than the whole stack, but native code can hide the managed frames from it.
 */
static void sampled(RuntimeSource *source, const CapturedRecord *sample) {
        if (((Dotnet *) source)->loads)
                return;

        const UserContext *user = &sample->sample.user;
        CapturedFrame frames[MAX_CHAIN_FRAMES];
        size_t count = MIN(user->chain_count, ELEMENTSOF(frames));
        for (size_t i = 0; i < count; i++)
                frames[i] = (CapturedFrame){ .kind = FRAME_NATIVE, .id = user->chain[i] };
        unwound(source, frames, count, sample->time_ns);
}

static int64_t jobs_deadline_ns(const Dotnet *dotnet) {
        return MAX(dotnet->stubs.deadline_ns,
                   MAX(dotnet->methods.frames.deadline_ns, dotnet->methods.lines.deadline_ns));
}

static int64_t prepare(RuntimeSource *source, int64_t time_ns) {
        Dotnet *dotnet = (Dotnet *) source;

        if (dotnet->wants_attach) /* it is still too young */
                return dotnet->next_try_ns + ANSWER_PATIENCE_NS;
        if (dotnet->deadline_ns != 0 && dotnet->deadline_ns > clock_now_ns(CLOCK_MONOTONIC))
                return dotnet->deadline_ns;
        if (!dotnet->loads || time_ns <= dotnet->settled_ns)
                return jobs_deadline_ns(dotnet);

        /* One wait serves all samples so far, those of other runtimes too. */
        dispatch(source);
        if (!dotnet->loads || time_ns <= dotnet->settled_ns)
                return MAX(dotnet->deadline_ns, jobs_deadline_ns(dotnet));
        if (time_ns > dotnet->settling_ns)
                dotnet->settling_ns = clock_now_ns(CLOCK_MONOTONIC);
        return dotnet->settling_ns + RUNTIME_NAMES_DELAY_NS;
}

/* Like the runtime, it takes all in its own heaps that is no method for a stub. */
static bool find_rule(RuntimeSource *source, const RuleQuery *query, FrameRule *ret) {
        Dotnet *dotnet = (Dotnet *) source;
        JitSymbol heap;

        int r = dotnet_frames_find(&dotnet->methods.frames, query->address, query->time_ns, ret);
        if (r != -ENOENT)
                return r >= 0;
        if (!dotnet->knows_all_methods || query->time_ns > dotnet->settled_ns ||
            dotnet->methods.has_precompiled_in_heap ||
            !code_map_find(&dotnet->methods.heaps, query->address, 0, &heap) ||
            !streq(heap.name, DOTNET_CODE_HEAP))
                return false;
        *ret = (FrameRule){ .kind = RULE_STUB };
        return true;
}

static bool find_line(RuntimeSource *source, const JitSymbol *symbol, uint64_t address, int64_t time_ns,
                      SourceLine *line) {
        PdbLine found;
        if (!dotnet_lines_find(&((Dotnet *) source)->methods.lines, symbol, address, time_ns, &found))
                return false;

        line->file = found.file;
        line->line = found.line;
        return true;
}

const Runtime dotnet_runtime = {
        .name = ".NET",
        .files = &dotnet_files,
        .size_bytes = sizeof(Dotnet),
        .recognizes = is_dotnet_clue,
        .open = open_dotnet,
        .deinit = deinit,
        .sampled = sampled,
        .unwound = unwound,
        .prepare = prepare,
        .find_rule = find_rule,
        .find_line = find_line,
        .dispatch = dispatch,
        .mapped = mapped,
        .detach = detach,
};
