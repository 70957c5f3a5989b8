#include "convert/read/perf/perfcollect.h"
#include "convert/payload/summed-events.h"

#include <fnmatch.h>

#include "common/base/text.h"
#include "convert/read/bytes/spool.h"
#include "convert/read/bytes/zip.h"
#include "convert/read/perf/lttng.h"
#include "convert/read/perf/perf-script.h"
#include "convert/read/perf/perfcollect-maps.h"

#define TEXT_NAME "perf.data.txt"

typedef struct Perfcollect {
        Reader reader;
        ByteStream *zip;
        ReadContext *context;
        PerfcollectMaps maps;
        Lttng *lttng;
        ByteStream *text_copy; /* if the zip cannot be read twice */
        Reader *text_reader;   /* NULL if the events are LTTng's */
        bool has_text, text_is_empty, has_binary, has_lttng, cut_short;
} Perfcollect;

bool perfcollect_writes(const char *path) {
        static const char *const patterns[] = {
                TEXT_NAME,         "perf.data",        "perf-jit.data", "perfcollect.log",
                "jit-[0-9]*.dump", "jitted-[0-9]*.so", "*.debuginfo",
        };

        FOREACH_ARRAY(pattern, patterns, ELEMENTSOF(patterns))
                if (fnmatch(*pattern, path_basename(path), 0) == 0)
                        return true;
        return perfcollect_is_map(path_basename(path)) || lttng_writes(path);
}

static bool is_at_text(const ByteStream *zip) {
        return streq(path_basename(zip_member_path(zip)), TEXT_NAME);
}

static int note_text(Perfcollect *archive, Error *error) {
        Bytes head;
        if (archive->has_text)
                return error_set(error, -ENOTUNIQ,
                                 "holds more than one " TEXT_NAME ". Give each recording a zip of its own");

        int r = byte_stream_peek(archive->zip, 1, error, &head);
        if (r < 0)
                return r;
        archive->has_text = true;
        archive->text_is_empty = head.size == 0;
        if (archive->text_is_empty || byte_stream_can_rewind(archive->zip->inner))
                return 0;
        return spool(archive->zip, UINT64_MAX, false, error, &archive->text_copy);
}

/* The runtime's events are in the LTTng files, which have no stacks. */
static bool wants_lttng(const ReadOptions *options) {
        return options->records ||
               (options->summed_name && !options->memory && summed_event_of_word(options->summed_name));
}

static int take_member(Perfcollect *archive, Error *error) {
        const char *path = zip_member_path(archive->zip), *name = path_basename(path);
        bool records = wants_lttng(archive->context->options);

        archive->has_binary |= streq(name, "perf.data");
        if (is_at_text(archive->zip))
                return note_text(archive, error);
        if (perfcollect_is_map(name))
                return records ? 0 : perfcollect_maps_add(&archive->maps, name, archive->zip, error);
        if (!lttng_writes(path))
                return 0;

        archive->has_lttng = true;
        if (!records)
                return 0;
        int r = archive->lttng ? 0 : lttng_new(archive->context, error, &archive->lttng);
        return r < 0 ? r : lttng_add_file(archive->lttng, path, archive->zip, error);
}

/* The maps may follow the text that needs them, so all members are seen before the first event. */
static int take_members(Perfcollect *archive, Error *error) {
        int r;
        do
                r = take_member(archive, error);
        while (r >= 0 && (r = zip_next_member(archive->zip, error)) > 0);
        archive->cut_short = archive->zip->cut_short;
        return r;
}

static int explain_cut(const Perfcollect *archive, Error *error) {
        const char *folder = archive->lttng ? lttng_folder_without_metadata(archive->lttng) : NULL;

        if (folder)
                return error_set(
                        error, -EMEDIUMTYPE,
                        "is cut short and lacks %.512smetadata, without which LTTng's events cannot be "
                        "read. Copy it again",
                        folder);
        return error_set(error, -EMEDIUMTYPE, "is cut short before %s. Copy it again",
                         archive->context->options->records ? "the end of any LTTng file that has events"
                                                            : "its " TEXT_NAME ", which has the samples");
}

static int explain_no_text(const Perfcollect *archive, Error *error) {
        if (archive->cut_short)
                return explain_cut(archive, error);

        const char *cause = archive->has_text ? "whose " TEXT_NAME " is empty" : "with no " TEXT_NAME;
        if (archive->context->options->records)
                return error_set(
                        error, -ENOMSG,
                        "is a perfcollect archive %s and with no LTTng %s, so there are no events in "
                        "it. Record again, with DOTNET_EnableEventLog=1 set for the program",
                        cause, archive->has_lttng ? "events" : "folder");

        const char *remedy = "See its perfcollect.log for why perf wrote none, and record again";
        if (archive->has_binary)
                remedy = "Unpack its perf.data and run: tracectl convert perf.data";
        return error_set(
                error, -ENOMSG, "is a perfcollect archive %s, so there are no samples in it. %s%s", cause,
                archive->has_lttng ? "`tracectl events`, `gcstats` and `jitstats` read its LTTng events. "
                                   : "",
                remedy);
}

static int return_to_text(ByteStream *zip, Error *error) {
        int r = zip_rewind(zip, error);
        if (r < 0)
                return r;
        while ((r = zip_next_member(zip, error)) > 0)
                if (is_at_text(zip))
                        return 0;
        return r < 0 ? r : -ENODATA;
}

static int open_text(Perfcollect *archive, Error *error) {
        if (!archive->has_text || archive->text_is_empty)
                return explain_no_text(archive, error);
        if (archive->context->options->records)
                warnings_add(&archive->context->warnings,
                             "has no LTTng %s, so it lacks the runtime's events; those of " TEXT_NAME
                             " are read",
                             archive->has_lttng ? "events" : "folder");

        int r = archive->text_copy ? 0 : return_to_text(archive->zip, error);
        if (r < 0)
                return r;
        r = perf_script_open(archive->text_copy ? archive->text_copy : archive->zip, archive->context,
                             &(FrameNamer){ .name = perfcollect_maps_name, .userdata = &archive->maps },
                             error, &archive->text_reader);
        if (r < 0)
                return r;
        archive->reader.span = archive->text_reader->span;
        return 0;
}

static int begin(Reader *reader, Error *error) {
        Perfcollect *archive = (Perfcollect *) reader;
        int64_t start_ns = 0;

        int r = take_members(archive, error);
        if (r == 0 && archive->lttng)
                r = lttng_start(archive->lttng, error, &start_ns);
        if (r <= 0)
                return r < 0 ? r : open_text(archive, error);

        reader->span = (Span){ .start_ns = start_ns, .end_ns = start_ns };
        return 0;
}

/* Leaves the zip at its end, where whoever unwrapped it expects it. */
static int finish(Perfcollect *archive, Error *error) {
        int r;
        while ((r = zip_next_member(archive->zip, error)) > 0)
                continue;
        return r == 0 && archive->cut_short ? -ENODATA : r;
}

static int next(Reader *reader, Error *error, Event *ret) {
        Perfcollect *archive = (Perfcollect *) reader;
        int r;

        if (archive->text_reader) {
                r = archive->text_reader->next(archive->text_reader, error, ret);
                reader->span = archive->text_reader->span;
        } else {
                r = lttng_next(archive->lttng, error, ret);
                if (r > 0)
                        reader->span.end_ns = ret->time_ns + 1;
                if (r > 0 && ret->kind == EVENT_RECORD && !archive->context->options->records)
                        ret->record.is_only_summed = archive->context->catalog->recording.seeks_value = true;
        }
        return r == 0 ? finish(archive, error) : r;
}

static void free_perfcollect(Reader *reader) {
        Perfcollect *archive = (Perfcollect *) reader;

        if (archive->text_reader)
                archive->text_reader->free(archive->text_reader);
        byte_stream_free(archive->text_copy);
        lttng_free(archive->lttng);
        perfcollect_maps_deinit(&archive->maps);
        free(archive);
}

int perfcollect_open(ByteStream *zip, ReadContext *context, Error *error, Reader **ret) {
        Perfcollect *archive = malloc(sizeof *archive);
        if (!archive)
                return -ENOMEM;

        *archive = (Perfcollect){
                .reader = { .next = next, .free = free_perfcollect, .span = SPAN_NONE, .begin = begin },
                .zip = zip,
                .context = context,
        };
        *ret = &archive->reader;
        return 0;
}
