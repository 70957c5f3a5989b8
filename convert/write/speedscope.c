/* speedscope's JSON: one sampled profile for each group, biggest first, with its samples in time order. That
 * order is why this writer, alone, keeps something for each sample. */
#include <inttypes.h>

#include "build-config.h"
#include "common/base/id-map.h"
#include "common/base/text.h"
#include "common/base/time-format.h"
#include "convert/write/frames.h"
#include "convert/write/writer.h"

/* Samples in a row with one stack. */
typedef struct Run {
        uint32_t thread;
        uint32_t stack; /* the catalog's; in a profile, an id in `frame_lists` */
        uint64_t weight_ns;
} Run;

typedef ARRAY(Run) Runs;

typedef struct Profile {
        uint32_t name; /* an id in `profile_names` */
        uint64_t weight_ns;
        Runs runs;
} Profile;

typedef struct SpeedscopeWriter {
        Writer writer;
        Runs runs;

        Frames frames;
        Interner profile_names;
        ARRAY(Profile) profiles; /* by the id of the name, until they are sorted */
        IdMap profile_by_thread; /* to id + 1 */
        Interner frame_lists;    /* as JSON text */
        IdMap list_by_stack;     /* to id + 1 */
        Buffer scratch;
} SpeedscopeWriter;

static int append_run(Runs *runs, Run run) {
        Run *last = runs->count > 0 ? &runs->items[runs->count - 1] : NULL;
        if (!last || last->thread != run.thread || last->stack != run.stack)
                return ARRAY_APPEND(runs, run);
        last->weight_ns += run.weight_ns;
        return 0;
}

static int add(Writer *writer, const Event *event, Error *error) {
        if (event->kind != EVENT_SAMPLE)
                return 0;
        return append_run(
                &((SpeedscopeWriter *) writer)->runs,
                (Run){ event->sample.thread, event->sample.stack, sample_weight_ns(&event->sample) });
}

/* Threads whose profile has one name share it. */
static void name_profile(const Writer *writer, const Thread *thread, Buffer *name) {
        const Process *process = catalog_process(writer->catalog, thread->process);

        if (writer->options.by == BY_ALL) {
                buffer_append_text(name, "all processes");
                return;
        }
        buffer_printf(name, "%s (%" PRIu32 ")", catalog_process_name(writer->catalog, process), process->pid);
        if (writer->options.by == BY_THREAD)
                buffer_printf(name, " / %s (%" PRIu32 ")",
                              thread->name != CATALOG_NONE ? catalog_text(writer->catalog, thread->name)
                                                           : "thread",
                              thread->tid);
}

/* Interns `scratch`, and notes its id + 1 under the key. */
static int remember(SpeedscopeWriter *speedscope, Interner *texts, IdMap *by_key, uint64_t key,
                    uint32_t *ret_id) {
        Buffer *text = &speedscope->scratch;
        if (text->failed || interner_put(texts, text->data, text->size, ret_id) < 0)
                return -ENOMEM;
        buffer_clear(text);
        return id_map_put_number(by_key, key, (uint64_t) *ret_id + 1);
}

static int find_profile(SpeedscopeWriter *speedscope, uint32_t thread, Profile **ret) {
        uint32_t id = (uint32_t) id_map_get_number(&speedscope->profile_by_thread, thread);

        if (id-- == 0) {
                name_profile(&speedscope->writer, catalog_thread(speedscope->writer.catalog, thread),
                             &speedscope->scratch);
                if (remember(speedscope, &speedscope->profile_names, &speedscope->profile_by_thread, thread,
                             &id) < 0 ||
                    (id == speedscope->profiles.count &&
                     ARRAY_APPEND(&speedscope->profiles, (Profile){ id }) < 0))
                        return -ENOMEM;
        }
        *ret = &speedscope->profiles.items[id];
        return 0;
}

static int find_frame_list(SpeedscopeWriter *speedscope, uint32_t stack, uint32_t *ret_id) {
        uint64_t known = id_map_get_number(&speedscope->list_by_stack, stack);
        if (known != 0) {
                *ret_id = (uint32_t) (known - 1);
                return 0;
        }

        Buffer *text = &speedscope->scratch;
        if (frames_name_stack(&speedscope->frames, speedscope->writer.catalog, stack) < 0)
                return -ENOMEM;
        ARRAY_FOREACH(frame, &speedscope->frames.stack) {
                buffer_append_u8(text, text->size == 0 ? '[' : ',');
                output_append_decimal(text, *frame);
        }
        buffer_append_u8(text, ']');
        return remember(speedscope, &speedscope->frame_lists, &speedscope->list_by_stack, stack, ret_id);
}

static int compare_profiles(const void *a, const void *b) {
        const Profile *x = a, *y = b;
        return x->weight_ns != y->weight_ns ? CMP(y->weight_ns, x->weight_ns) : CMP(x->name, y->name);
}

static int build_profiles(SpeedscopeWriter *speedscope) {
        ARRAY_FOREACH(run, &speedscope->runs) {
                Run named = { .weight_ns = run->weight_ns };
                Profile *profile;
                if (find_profile(speedscope, run->thread, &profile) < 0 ||
                    find_frame_list(speedscope, run->stack, &named.stack) < 0 ||
                    append_run(&profile->runs, named) < 0)
                        return -ENOMEM;
                profile->weight_ns += run->weight_ns;
        }
        ARRAY_DEINIT(&speedscope->runs);
        ARRAY_SORT(&speedscope->profiles, compare_profiles);
        return 0;
}

static int write_profile(SpeedscopeWriter *speedscope, const Profile *profile, Error *error) {
        Output *output = &speedscope->writer.output;
        Buffer *out = &output->pending;
        int r = 0;

        buffer_append_text(out, "\n{\"type\":\"sampled\",\"name\":");
        text_append_json(out, interner_get(&speedscope->profile_names, profile->name));
        buffer_printf(out,
                      ",\"unit\":\"nanoseconds\",\"startValue\":0,\"endValue\":%" PRIu64 ",\n\"samples\":",
                      profile->weight_ns);
        for (size_t i = 0; r == 0 && i < profile->runs.count; i++) {
                Bytes list = interner_get(&speedscope->frame_lists, profile->runs.items[i].stack);
                buffer_append_u8(out, i == 0 ? '[' : ',');
                buffer_append(out, list.data, list.size);
                r = output_drain(output, error);
        }
        buffer_append_text(out, "],\n\"weights\":");
        for (size_t i = 0; r == 0 && i < profile->runs.count; i++) {
                buffer_append_u8(out, i == 0 ? '[' : ',');
                output_append_decimal(out, profile->runs.items[i].weight_ns);
                r = output_drain(output, error);
        }
        buffer_append_text(out, "]}");
        return r;
}

static int write_head(SpeedscopeWriter *speedscope, Span window, Error *error) {
        const Catalog *catalog = speedscope->writer.catalog;
        const Interner *names = &speedscope->frames.names;
        Buffer *out = &speedscope->writer.output.pending, *title = &speedscope->scratch;
        uint32_t host = catalog->recording.host;
        int r = 0;

        buffer_printf(title, "%s%s%s to %s", catalog_text(catalog, host), host != CATALOG_NONE ? " " : "",
                      format_rfc3339(window.start_ns - window.start_ns % NS_PER_MS).text,
                      format_rfc3339(window.end_ns - window.end_ns % NS_PER_MS).text);
        buffer_append_text(out, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
                                "\"exporter\":\"tracectl@" PROJECT_VERSION
                                "\",\"activeProfileIndex\":0,\"name\":");
        text_append_json(out, (Bytes){ title->data, title->size });

        buffer_append_text(out, ",\n\"shared\":{\"frames\":[");
        for (uint32_t frame = 0; r == 0 && frame < interner_count(names); frame++) {
                buffer_append_text(out, frame == 0 ? "\n{\"name\":" : ",\n{\"name\":");
                text_append_json(out, interner_get(names, frame));
                buffer_append_u8(out, '}');
                r = output_drain(&speedscope->writer.output, error);
        }
        buffer_append_text(out, "]},\n\"profiles\":");
        return r < 0 ? r : buffer_status(title);
}

static int finish(Writer *writer, Span window, cJSON *result, Error *error) {
        SpeedscopeWriter *speedscope = (SpeedscopeWriter *) writer;

        speedscope->frames.folds = &writer->options.folds;
        int r = build_profiles(speedscope);
        if (r == 0)
                r = write_head(speedscope, window, error);
        for (size_t i = 0; r == 0 && i < speedscope->profiles.count; i++) {
                buffer_append_u8(&writer->output.pending, i == 0 ? '[' : ',');
                r = write_profile(speedscope, &speedscope->profiles.items[i], error);
        }
        buffer_append_text(&writer->output.pending, "]}\n");
        return r;
}

static void deinit(Writer *writer) {
        SpeedscopeWriter *speedscope = (SpeedscopeWriter *) writer;

        ARRAY_DEINIT(&speedscope->runs);
        frames_deinit(&speedscope->frames);
        interner_deinit(&speedscope->profile_names);
        ARRAY_FOREACH(profile, &speedscope->profiles)
                ARRAY_DEINIT(&profile->runs);
        ARRAY_DEINIT(&speedscope->profiles);
        id_map_deinit(&speedscope->profile_by_thread);
        interner_deinit(&speedscope->frame_lists);
        id_map_deinit(&speedscope->list_by_stack);
        buffer_deinit(&speedscope->scratch);
}

const WriterType speedscope_writer = { sizeof(SpeedscopeWriter), NULL, add, finish, deinit };
