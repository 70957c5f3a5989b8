#include "convert/job/request.h"

#include "common/base/choices.h"
#include "common/base/text.h"
#include "common/base/time-format.h"
#include "common/base/time-parse.h"
#include "common/store/levels.h"
#include "convert/write/dotnet/runtime-stats.h"
#include "convert/write/formats/stack-table.h"

/* Less would not hold a profile of one frame. */
#define MIN_OUTPUT_BYTES KIB
#define MAX_STEP_NS (365 * NS_PER_DAY)
#define TIMELINE_LAST_NS (3600 * NS_PER_SEC)

enum {
        FOR_EXPORT = 1 << 0,
        FOR_REPORT = 1 << 1,
        FOR_EVENTS = 1 << 2,
        FOR_STATS = 1 << 3,
        FOR_TIMELINE = 1 << 4,
        FOR_ALL = FOR_EXPORT | FOR_REPORT | FOR_EVENTS | FOR_STATS | FOR_TIMELINE,
};

typedef struct Parse {
        Request *request;
        int64_t now_ns;
        Error *error;
} Parse;

static int wrong_type(const Parse *parse, const cJSON *value, const char *expected) {
        return error_set(parse->error, -EINVAL, "%s must be %s.", value->string, expected);
}

static int parse_bound(const Parse *parse, const cJSON *value, Bound *bound) {
        const char *text = cJSON_GetStringValue(value);
        if (!text)
                return wrong_type(parse, value, "a string");

        bound->kind = text[0] == '+' ? BOUND_FROM_START : BOUND_WALL;
        int r = text[0] == '+' ? parse_span(text + 1, &bound->ns)
                               : parse_time(text, parse->now_ns, &bound->ns);
        if (r < 0)
                return error_set(parse->error, -EINVAL,
                                 "\"%.100s\" is not a time%s. Write one like 03:10, \"2026-12-25 03:10:00\", "
                                 "\"5min ago\", @1766632200, or +30s from the start.",
                                 text, r == -ERANGE ? " between 1970 and 2262" : " that exists");
        return 0;
}

static int parse_since(const Parse *parse, const cJSON *value) {
        return parse_bound(parse, value, &parse->request->selection.since);
}

static int parse_until(const Parse *parse, const cJSON *value) {
        return parse_bound(parse, value, &parse->request->selection.until);
}

static int parse_last(const Parse *parse, const cJSON *value) {
        const char *text = cJSON_GetStringValue(value);
        int64_t *last_ns = &parse->request->selection.last_ns;
        if (!text)
                return wrong_type(parse, value, "a string");
        if (parse_span(text, last_ns) < 0 || *last_ns == 0)
                return error_set(
                        parse->error, -EINVAL,
                        "\"%.100s\" is not a length of time. Write one like 90s, 5min or \"1h 30min\".",
                        text);
        return 0;
}

static int parse_ids(const Parse *parse, const cJSON *value, IdList *ids) {
        static const char expected[] = "an array of whole numbers from 0 to 2147483647";
        const cJSON *item;
        if (!cJSON_IsArray(value))
                return wrong_type(parse, value, expected);

        cJSON_ArrayForEach(item, value) {
                int64_t id;
                if (json_integer(item, 0, INT32_MAX, &id) < 0)
                        return wrong_type(parse, value, expected);
                if (ARRAY_APPEND(ids, (uint32_t) id) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int parse_pids(const Parse *parse, const cJSON *value) {
        return parse_ids(parse, value, &parse->request->selection.pids);
}

static int parse_tids(const Parse *parse, const cJSON *value) {
        return parse_ids(parse, value, &parse->request->selection.tids);
}

static int parse_patterns(const Parse *parse, const cJSON *value, PatternList *patterns) {
        const cJSON *item;
        if (!cJSON_IsArray(value))
                return wrong_type(parse, value, "an array of strings");

        cJSON_ArrayForEach(item, value) {
                if (!cJSON_IsString(item))
                        return wrong_type(parse, value, "an array of strings");
                if (ARRAY_APPEND(patterns, item->valuestring) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int parse_comms(const Parse *parse, const cJSON *value) {
        return parse_patterns(parse, value, &parse->request->selection.comms);
}

static int parse_units(const Parse *parse, const cJSON *value) {
        return parse_patterns(parse, value, &parse->request->selection.cgroups[CGROUP_BY_UNIT]);
}

static int parse_cgroups(const Parse *parse, const cJSON *value) {
        return parse_patterns(parse, value, &parse->request->selection.cgroups[CGROUP_BY_PATH]);
}

static int parse_containers(const Parse *parse, const cJSON *value) {
        return parse_patterns(parse, value, &parse->request->selection.cgroups[CGROUP_BY_CONTAINER]);
}

static int parse_folds(const Parse *parse, const cJSON *value) {
        PatternList globs = { 0 };
        Folds *folds = &parse->request->options.folds;

        int r = parse_patterns(parse, value, &globs);
        ARRAY_DEINIT(folds);
        *folds = (Folds){ globs.items, globs.count, globs.capacity };
        return r;
}

static int parse_names(const Parse *parse, const cJSON *value) {
        Request *request = parse->request;
        int r = parse_patterns(parse, value, &request->names);
        request->options.names = request->names.items;
        request->options.name_count = request->names.count;
        return r;
}

static int parse_json(const Parse *parse, const cJSON *value) {
        parse->request->options.json = cJSON_IsTrue(value);
        return cJSON_IsBool(value) ? 0 : wrong_type(parse, value, "true or false");
}

static int parse_stacks(const Parse *parse, const cJSON *value) {
        parse->request->options.stacks = cJSON_IsTrue(value);
        return cJSON_IsBool(value) ? 0 : wrong_type(parse, value, "true or false");
}

static int parse_max_size(const Parse *parse, const cJSON *value) {
        const char *text = cJSON_GetStringValue(value);
        uint64_t *max_bytes = &parse->request->options.max_bytes;
        if (!text)
                return wrong_type(parse, value, "a string");
        if (parse_size(text, max_bytes) < 0 || *max_bytes < MIN_OUTPUT_BYTES)
                return error_set(parse->error, -EINVAL,
                                 "\"%.100s\" is not a size of 1K or more. Write one like 500K, 20M or 1G.",
                                 text);
        return 0;
}

static int parse_format(const Parse *parse, const cJSON *value) {
        const char *name = cJSON_GetStringValue(value);
        if (!name)
                return wrong_type(parse, value, "a string");

        int r = output_format_parse(name, parse->error, &parse->request->format);
        if (r == 0 && parse->request->format->is_page)
                return error_set(parse->error, -EINVAL,
                                 "only tracectl writes %s, around what the daemon gives it. Ask for "
                                 "speedscope or svg.",
                                 name);
        return r;
}

/* Only between `tracectl diff` and the converter, so it is not among the formats that a user may ask for. */
static int parse_stack_table(const Parse *parse, const cJSON *value) {
        static const OutputFormat stack_table = { .name = "stack table", .writer = &stack_table_writer };

        parse->request->format = &stack_table;
        return cJSON_IsTrue(value) ? 0 : wrong_type(parse, value, "true");
}

/* Returns the index of the value among the names. */
static int parse_choice(const Parse *parse, const cJSON *value, const char *const *names, size_t count,
                        const char *noun) {
        const char *name = cJSON_GetStringValue(value);
        return name ? choices_find(name, names, count, noun, parse->error)
                    : wrong_type(parse, value, "a string");
}

static int parse_by(const Parse *parse, const cJSON *value) {
        int index = parse_choice(parse, value, grouping_names, GROUPING_COUNT, "a grouping");
        parse->request->options.by = (Grouping) MAX(index, 0);
        return MIN(index, 0);
}

static int parse_time_kind(const Parse *parse, const cJSON *value) {
        static const char *const names[] = {
                [TIME_CPU] = "cpu", [TIME_BLOCKED] = "blocked", [TIME_WALL] = "wall"
        };
        int index = parse_choice(parse, value, names, ELEMENTSOF(names), "a kind of time");
        parse->request->selection.time = (TimeKind) MAX(index, 0);
        return MIN(index, 0);
}

static int parse_event(const Parse *parse, const cJSON *value) {
        parse->request->selection.event_name = cJSON_GetStringValue(value);
        return cJSON_IsString(value) ? 0 : wrong_type(parse, value, "a string");
}

static int parse_weight(const Parse *parse, const cJSON *value) {
        parse->request->selection.weight_field = cJSON_GetStringValue(value);
        return cJSON_IsString(value) ? 0 : wrong_type(parse, value, "a string");
}

static int parse_memory(const Parse *parse, const cJSON *value) {
        const char *names[MEMORY_KIND_COUNT];

        for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++)
                names[kind] = memory_types[kind].name;
        int index = parse_choice(parse, value, names, MEMORY_KIND_COUNT, "a kind of memory");
        parse->request->selection.memory = (MemoryKind) MAX(index, 0);
        return MIN(index, 0);
}

/* The daemon has already turned the index into a descriptor. */
static int parse_output(const Parse *parse, const cJSON *value) {
        int64_t index;
        return json_integer(value, 0, INT32_MAX, &index) < 0
                       ? wrong_type(parse, value, "a descriptor's index")
                       : 0;
}

static int parse_limit(const Parse *parse, const cJSON *value) {
        int64_t limit;
        if (json_integer(value, 0, INT32_MAX, &limit) < 0)
                return wrong_type(parse, value, "a whole number, or 0 for all");
        parse->request->options.limit = (size_t) limit;
        return 0;
}

static int parse_inclusive(const Parse *parse, const cJSON *value) {
        parse->request->options.inclusive = cJSON_IsTrue(value);
        return cJSON_IsBool(value) ? 0 : wrong_type(parse, value, "true or false");
}

static int parse_native(const Parse *parse, const cJSON *value) {
        parse->request->selection.is_native = cJSON_IsTrue(value);
        return cJSON_IsBool(value) ? 0 : wrong_type(parse, value, "true or false");
}

static int parse_hosts(const Parse *parse, const cJSON *value) {
        return parse_patterns(parse, value, &parse->request->selection.hosts);
}

static int parse_focus(const Parse *parse, const cJSON *value) {
        return parse_patterns(parse, value, &parse->request->selection.focus);
}

static int parse_ignore(const Parse *parse, const cJSON *value) {
        return parse_patterns(parse, value, &parse->request->selection.ignore);
}

static int refuse_frames(const Parse *parse, const cJSON *value) {
        if (cJSON_IsArray(value) && cJSON_GetArraySize(value) == 0)
                return 0;
        return error_set(parse->error, -EINVAL,
                         "a collection or a compilation has no one stack to be chosen by. Select processes "
                         "instead; for a pin that has this, give its times in place of its name.");
}

static int parse_may_keep_no_stack(const Parse *parse, const cJSON *value) {
        parse->request->selection.may_keep_no_stack = cJSON_IsTrue(value);
        return cJSON_IsBool(value) ? 0 : wrong_type(parse, value, "true or false");
}

static int parse_glob(const Parse *parse, const cJSON *value, const char **glob) {
        *glob = cJSON_GetStringValue(value);
        return *glob ? 0 : wrong_type(parse, value, "a string");
}

static int parse_callers(const Parse *parse, const cJSON *value) {
        return parse_glob(parse, value, &parse->request->options.report.callers);
}

static int parse_callees(const Parse *parse, const cJSON *value) {
        return parse_glob(parse, value, &parse->request->options.report.callees);
}

static int parse_lines(const Parse *parse, const cJSON *value) {
        return parse_glob(parse, value, &parse->request->options.report.lines);
}

static int parse_tree(const Parse *parse, const cJSON *value) {
        parse->request->options.report.tree = cJSON_IsTrue(value);
        return cJSON_IsBool(value) ? 0 : wrong_type(parse, value, "true or false");
}

/* The daemon puts the pin's window in its place. */
static int parse_pin(const Parse *parse, const cJSON *value) {
        return cJSON_IsString(value) ? 0 : wrong_type(parse, value, "a string");
}

static int parse_without_ids(const Parse *parse, const cJSON *value) {
        parse->request->options.without_ids = cJSON_IsTrue(value);
        return cJSON_IsBool(value) ? 0 : wrong_type(parse, value, "true or false");
}

/* A summary knows names and no pids, so but for resident memory `process` is the same as `program` here. */
static int parse_series(const Parse *parse, const cJSON *value) {
        const char *names[GROUPING_COUNT];

        memcpy(names, grouping_names, sizeof names);
        names[BY_THREAD] = names[BY_ALL] = NULL;
        int index = parse_choice(parse, value, names, GROUPING_COUNT, "a grouping of the timeline");
        parse->request->options.by = (Grouping) MAX(index, 0);
        return MIN(index, 0);
}

static int parse_buckets(const Parse *parse, const cJSON *value) {
        int64_t count;
        if (json_integer(value, 2, MAX_CHART_BUCKETS, &count) < 0)
                return wrong_type(parse, value, "a whole number from 2 to 2000");
        parse->request->options.chart.buckets = (size_t) count;
        return 0;
}

static int parse_step(const Parse *parse, const cJSON *value) {
        const char *text = cJSON_GetStringValue(value);
        int64_t *step_ns = &parse->request->options.chart.step_ns;
        if (!text)
                return wrong_type(parse, value, "a string");
        if (parse_span(text, step_ns) < 0 || *step_ns < NS_PER_MS || *step_ns > MAX_STEP_NS)
                return error_set(parse->error, -EINVAL,
                                 "\"%.100s\" is not a length of time from 1ms to 365d. Write one like 20ms "
                                 "or 5min.",
                                 text);
        return 0;
}

static int parse_group(const Parse *parse, const char *text) {
        const char *name = strchr(text, '='), *groups[GROUPING_COUNT];
        if (!name)
                return error_set(parse->error, -EINVAL,
                                 "\"%.100s\" is not GROUP=NAME. Write one like program=nginx or "
                                 "unit=shop.service.",
                                 text);

        _cleanup_free_ char *group = strndup(text, (size_t) (name - text));
        for (Grouping by = 0; by < GROUPING_COUNT; by++)
                groups[by] = grouping_is_by_name(by) ? grouping_names[by] : NULL;
        int by = group ? choices_find(group, groups, GROUPING_COUNT, "a group", parse->error) : -ENOMEM;
        return by < 0 ? by : ARRAY_APPEND(&parse->request->selection.only[by], name + 1);
}

static int parse_only(const Parse *parse, const cJSON *value) {
        PatternList texts = { 0 };

        int r = parse_patterns(parse, value, &texts);
        for (size_t i = 0; i < texts.count && r >= 0; i++)
                r = parse_group(parse, texts.items[i]);
        ARRAY_DEINIT(&texts);
        return r;
}

static const struct {
        const char *name;
        unsigned methods;
        int (*parse)(const Parse *parse, const cJSON *value);
} known_parameters[] = {
        { "since", FOR_ALL, parse_since },
        { "until", FOR_ALL, parse_until },
        { "last", FOR_ALL, parse_last },
        { "pids", FOR_ALL, parse_pids },
        { "units", FOR_ALL, parse_units },
        { "cgroups", FOR_ALL, parse_cgroups },
        { "containers", FOR_ALL, parse_containers },
        { "tids", FOR_ALL, parse_tids },
        { "comms", FOR_ALL, parse_comms },
        { "hosts", FOR_ALL, parse_hosts },
        { "only", FOR_ALL, parse_only },
        { "focus", FOR_ALL & ~FOR_STATS, parse_focus },
        { "ignore", FOR_ALL & ~FOR_STATS, parse_ignore },
        { "focus", FOR_STATS, refuse_frames },
        { "ignore", FOR_STATS, refuse_frames },
        { MAY_KEEP_NO_STACK_PARAMETER, FOR_EXPORT | FOR_REPORT, parse_may_keep_no_stack },
        { "pin", FOR_ALL, parse_pin },
        { "native", FOR_ALL, parse_native },
        { "withoutIds", FOR_EXPORT, parse_without_ids },
        { "by", FOR_TIMELINE, parse_series },
        { "buckets", FOR_TIMELINE, parse_buckets },
        { "step", FOR_TIMELINE, parse_step },
        { "time", FOR_EXPORT | FOR_REPORT | FOR_TIMELINE, parse_time_kind },
        { "event", FOR_EXPORT | FOR_REPORT | FOR_TIMELINE, parse_event },
        { "weight", FOR_EXPORT | FOR_REPORT | FOR_TIMELINE, parse_weight },
        { "memory", FOR_EXPORT | FOR_REPORT | FOR_TIMELINE, parse_memory },
        { "output", FOR_EXPORT | FOR_EVENTS, parse_output },
        { "format", FOR_EXPORT, parse_format },
        { STACK_TABLE_PARAMETER, FOR_EXPORT, parse_stack_table },
        { "by", FOR_EXPORT, parse_by },
        { "maxSize", FOR_EXPORT, parse_max_size },
        { "limit", FOR_REPORT | FOR_STATS | FOR_TIMELINE, parse_limit },
        { "folds", FOR_EXPORT | FOR_REPORT | FOR_EVENTS, parse_folds },
        { "inclusive", FOR_REPORT, parse_inclusive },
        { "callers", FOR_REPORT, parse_callers },
        { "callees", FOR_REPORT, parse_callees },
        { "tree", FOR_REPORT, parse_tree },
        { "lines", FOR_REPORT, parse_lines },
        { "names", FOR_EVENTS, parse_names },
        { "json", FOR_EVENTS, parse_json },
        { "stacks", FOR_EVENTS, parse_stacks },
};

static const struct {
        const char *name;
        unsigned flag;
        const WriterType *writer; /* NULL if the format decides */
} methods[] = {
        { METHOD_EXPORT, FOR_EXPORT, NULL },
        { METHOD_REPORT, FOR_REPORT, &report_writer },
        { METHOD_TIMELINE, FOR_TIMELINE, &chart_writer },
        { METHOD_GC_STATS, FOR_STATS, &gc_stats_writer },
        { METHOD_JIT_STATS, FOR_STATS, &jit_stats_writer },
        { METHOD_EVENTS, FOR_EVENTS, &events_writer },
};

static int parse_parameter(const Parse *parse, const char *method, unsigned method_flag, const cJSON *value) {
        parse->request->bad_parameter = value->string;
        FOREACH_ARRAY(known, known_parameters, ELEMENTSOF(known_parameters))
                if (streq(known->name, value->string) && (known->methods & method_flag))
                        return cJSON_IsNull(value) ? 0 : known->parse(parse, value);
        return error_set(parse->error, -EINVAL,
                         "%s has no parameter \"%.100s\". See the interface description.", method,
                         value->string);
}

static int check_window(Request *request, Error *error) {
        const Selection *selection = &request->selection;

        request->bad_parameter = "step";
        if (request->options.chart.step_ns > 0 && request->options.chart.buckets > 0)
                return error_set(error, -EINVAL, "step and buckets both give the steps. Leave one out.");
        request->bad_parameter = "last";
        if (selection->last_ns > 0 && selection->since.kind != BOUND_NONE)
                return error_set(error, -EINVAL,
                                 "since and last both give the start of the window. Leave one out.");
        request->bad_parameter = "until";
        if (selection->since.kind != BOUND_NONE && selection->since.kind == selection->until.kind &&
            selection->since.ns >= selection->until.ns)
                return error_set(error, -EINVAL,
                                 "the window must end after it starts. Give a since that is before until.");
        request->bad_parameter = NULL;
        return 0;
}

/* A job measures one thing. */
static int settle_value(Request *request, const cJSON *parameters, Error *error) {
        Selection *selection = &request->selection;

        request->bad_parameter = "weight";
        if (selection->weight_field && !selection->event_name)
                return error_set(error, -EINVAL,
                                 "it names a field of an event. Add --event, or leave it out.");
        request->bad_parameter = "memory";
        if (selection->memory && (selection->event_name || json_member(parameters, "time")))
                return error_set(error, -EINVAL,
                                 "memory and %s are different kinds of value, which are never added. Leave "
                                 "one out.",
                                 selection->event_name ? "event" : "time");
        if (selection->memory == MEMORY_RESIDENT && request->writer != &chart_writer)
                return error_set(error, -EINVAL,
                                 "resident memory has no stacks. Use `tracectl timeline --memory` for it, or "
                                 "--memory growth for the stacks that made it grow.");
        /* As a plain event, `allocated` would lack what heaps tell. */
        MemoryKind named = memory_kind_of(selection->event_name ?: "");
        if (named && named != MEMORY_RESIDENT && !selection->weight_field && selection->time == TIME_CPU)
                selection->memory = named;
        if (selection->memory && selection->memory != MEMORY_RESIDENT)
                selection->event_name = memory_types[selection->memory].name;
        request->options.chart.is_of_event = selection->event_name;
        return 0;
}

/* The rows are those that give the truest figure for what is selected. */
static Grouping usual_holders(const Selection *selection) {
        bool names_containers =
                selection->cgroups[CGROUP_BY_CONTAINER].count + selection->only[BY_CONTAINER].count > 0;

        if (selection->pids.count > 0)
                return BY_PROCESS;
        if (selection->comms.count + selection->only[BY_PROGRAM].count > 0)
                return BY_PROGRAM;
        if (names_containers)
                return BY_CONTAINER;
        return selection->cgroups[CGROUP_BY_UNIT].count + selection->only[BY_UNIT].count > 0 ? BY_UNIT
                                                                                             : BY_PROGRAM;
}

/* A cgroup's own figure can't be narrowed to some of its processes. */
static unsigned own_figures(const Selection *selection, Grouping by) {
        if (selection->comms.count + selection->tids.count + selection->only[BY_PROGRAM].count > 0)
                return 0;
        if (by == BY_UNIT && selection->only[BY_CONTAINER].count == 0)
                return LEVEL_IN_UNIT;
        return by == BY_CONTAINER ? LEVEL_IN_CONTAINER : 0;
}

static void settle_resident(Request *request, const cJSON *parameters) {
        Selection *selection = &request->selection;
        WriterOptions *options = &request->options;

        if (!json_member(parameters, "by"))
                options->by = usual_holders(selection);
        options->chart.is_of_resident = true;
        options->chart.tells_pids =
                options->by == BY_PROCESS || selection->pids.count + selection->tids.count > 0;
        options->chart.own_figures = own_figures(selection, options->by);
        options->chart.was_given_frames = selection_asks_of_frames(selection);
        selection->focus.count = selection->ignore.count = 0;
}

static int settle_report(Request *request, Error *error) {
        ReportOptions *report = &request->options.report;

        report->of_waits = request->selection.time == TIME_BLOCKED;
        request->bad_parameter = "lines";
        if (report->lines && (report->callers || report->callees || report->tree))
                return error_set(error, -EINVAL,
                                 "it is a table of its own, with no callers, callees or tree. For the lines "
                                 "below one function, add --focus.");
        request->bad_parameter = "tree";
        if (report->tree && report->callers && report->callees)
                return error_set(error, -EINVAL, "a tree is of callers or of callees. Leave one out.");
        return 0;
}

static int settle_format(Request *request, const cJSON *parameters, Error *error) {
        const OutputFormat *format = request->format;
        WriterOptions *options = &request->options;

        if (!json_member(parameters, "by"))
                options->by = format->default_by;
        options->without_ids &= format->writer == &pprof_writer;
        if (options->max_bytes == 0)
                options->max_bytes = format->default_max_bytes;
        if (!format->writes_addresses || options->folds.count == 0)
                return 0;
        request->bad_parameter = "folds";
        return error_set(error, -EINVAL,
                         "%s holds addresses, not frames, so it can't fold any. Use another format, or fold "
                         "when you convert the file.",
                         format->name);
}

int request_init(Request *request, const char *method, const cJSON *parameters, int64_t now_ns,
                 Error *error) {
        const Parse parse = { .request = request, .now_ns = now_ns, .error = error };
        const cJSON *object = cJSON_IsObject(parameters) ? parameters : NULL, *value;

        *request = (Request){ 0 };
        FOREACH_ARRAY(known, methods, ELEMENTSOF(methods)) {
                if (!streq(known->name, method))
                        continue;

                request->selection.default_last_ns = known->flag == FOR_TIMELINE ? TIMELINE_LAST_NS : 0;
                request->format = known->writer ? NULL : output_format_default();
                cJSON_ArrayForEach(value, object) {
                        int r = parse_parameter(&parse, method, known->flag, value);
                        if (r < 0)
                                return r;
                }
                request->writer = request->format ? request->format->writer : known->writer;
                if (request->format && settle_format(request, object, error) < 0)
                        return -EINVAL;
                if (request->selection.memory == MEMORY_RESIDENT)
                        settle_resident(request, object);
                return settle_value(request, object, error) ?: settle_report(request, error) ?: check_window(request, error);
        }
        return error_set(error, -EOPNOTSUPP,
                         "the converter has no method %.100s. Install all of one version.", method);
}

void request_deinit(Request *request) {
        selection_deinit(&request->selection);
        ARRAY_DEINIT(&request->options.folds);
        ARRAY_DEINIT(&request->names);
}
