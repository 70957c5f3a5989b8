#include "common/base/amounts.h"
#include "common/base/choices.h"
#include "common/base/log.h"
#include "convert/job/request.h"
#include "convert/write/formats/stack-table.h"
#include "ctl/cli/output-file.h"
#include "ctl/cli/print.h"
#include "ctl/cli/times.h"
#include "ctl/diff/boxes.h"
#include "ctl/diff/change-picture.h"
#include "ctl/diff/changes.h"
#include "ctl/diff/print-changes.h"
#include "ctl/diff/stacks.h"
#include "ctl/jobs/call.h"
#include "ctl/jobs/query.h"
#include "ctl/show/totals.h"

/* A longer base has less noise, so a smaller change shows. */
#define MIN_BASE_NS (60 * NS_PER_SEC)

/* A process with no sample in so long before the base is taken not to have been there. */
#define LOOK_BACK "1h"
/* A steady load leaves a gap that would hold so many of its samples less than once in 1,000. */
#define MAX_SAMPLES_IN_GAP 7

static const char *const format_names[] = { "svg", "html", "pprof", "folded" };
static const char *const window_keys[] = { "since", "until", "last", "pin" };

/* One of the two things that are compared: its invocation has its inputs and its own parameters. */
typedef struct Side {
        Invocation invocation;
        ARRAY(char *) paths;
        cJSON *result;
        int table_fd; /* of its stacks, or -1 for a report */
} Side;

static void side_deinit(Side *side) {
        cJSON_Delete(side->invocation.job_parameters);
        cJSON_Delete(side->result);
        ARRAY_DEINIT(&side->paths);
        closep(&side->table_fd);
}

static int side_init(Side *side, const Invocation *invocation, bool as_stacks) {
        side->invocation = *invocation;
        side->invocation.is_compared = true;
        side->invocation.job_parameters = cJSON_Duplicate(invocation->job_parameters, true);
        if (!side->invocation.job_parameters)
                return -ENOMEM;
        if (!as_stacks)
                return 0;
        side->table_fd = stack_table_ask_for(&side->invocation);
        return MIN(side->table_fd, 0);
}

static int side_read(Side *side, Error *error) {
        return query_ask(&side->invocation, side->table_fd >= 0 ? METHOD_EXPORT : METHOD_REPORT,
                         side->table_fd, error, &side->result);
}

/* The base has a window of its own, but must be of the same processes as the pin. */
static int select_as_pin(Side *base, Error *error) {
        cJSON *parameters = base->invocation.job_parameters;
        const char *name = json_member_text(parameters, "pin");
        _cleanup_json_ cJSON *result = NULL;
        int r = name ? call_daemon(base->invocation.socket_path, "ListPins", NULL, -1, error, &result) : 0;
        if (!name || r < 0)
                return r;

        const cJSON *pins = json_member(result, "pins"), *selection = NULL, *item;
        cJSON_ArrayForEach(item, pins)
                if (streq(json_member_text(item, "name") ?: "", name))
                        selection = json_member(item, "selection");
        cJSON_ArrayForEach(item, selection)
                if (!json_member(parameters, item->string) &&
                    !json_add(parameters, item->string, cJSON_Duplicate(item, true)))
                        return -ENOMEM;
        return 0;
}

static bool set_window(cJSON *parameters, const char *start_key, const char *start, const char *until) {
        FOREACH_ARRAY(key, window_keys, ELEMENTSOF(window_keys))
                cJSON_DeleteItemFromObjectCaseSensitive(parameters, *key);
        return (!start || json_add_text(parameters, start_key, start)) &&
               (!until || json_add_text(parameters, "until", until));
}

/* The totals of the base's processes, in that long before `until`. */
static int probe(const Side *base, const char *last, const char *until, cJSON **ret_result) {
        _cleanup_json_ cJSON *parameters = cJSON_Duplicate(base->invocation.job_parameters, true);
        Invocation invocation = base->invocation;

        cJSON_DeleteItemFromObjectCaseSensitive(parameters, STACK_TABLE_PARAMETER);
        cJSON_DeleteItemFromObjectCaseSensitive(parameters, "output");
        cJSON_DeleteItemFromObjectCaseSensitive(parameters, "by");
        cJSON_DeleteItemFromObjectCaseSensitive(parameters, "focus");
        cJSON_DeleteItemFromObjectCaseSensitive(parameters, "ignore");
        if (!set_window(parameters, "last", last, until) || !json_add_integer(parameters, "limit", 1))
                return -ENOMEM;
        invocation.job_parameters = parameters;
        invocation.symbol_parameters = NULL;
        invocation.is_probe = true;
        return query_ask(&invocation, METHOD_REPORT, -1, &(Error){ 0 }, ret_result);
}

/* Time before the processes were there is no idle time of theirs, and would make all that they do look grown.
 * A probe that fails leaves the window as it is, for the reading of the base to explain. */
static int aim_default_base(Side *base, const char *last, const char *until) {
        _cleanup_json_ cJSON *found = NULL, *earlier = NULL;
        cJSON *parameters = base->invocation.job_parameters;

        if (!set_window(parameters, "last", last, until))
                return -ENOMEM;
        if (probe(base, last, until, &found) < 0)
                return 0;

        int64_t busy_ns = member_time_ns(found, "until") - member_time_ns(found, "firstSample"),
                gap_ns = json_member_integer(found, "heldNs") - busy_ns;
        if ((double) json_member_integer(found, "samples") * (double) gap_ns <=
                    MAX_SAMPLES_IN_GAP * (double) busy_ns ||
            probe(base, LOOK_BACK, json_member_text(found, "since"), &earlier) != -ENOMSG)
                return 0;

        log_info("the base starts at %s, with the first sample of what is selected. --base-since chooses "
                 "another start.",
                 member_local_time(found, "firstSample").text);
        return set_window(parameters, "since", json_member_text(found, "firstSample"), until) ? 0 : -ENOMEM;
}

/* Unless it is named, the base ends where the window begins. */
static int aim_base(Side *base, const cJSON *flags, const cJSON *current, Error *error) {
        const cJSON *files = json_member(flags, "base"), *file;
        const char *since = json_member_text(flags, "baseSince"),
                   *until = json_member_text(flags, "baseUntil");
        cJSON *parameters = base->invocation.job_parameters;

        cJSON_ArrayForEach(file, files)
                if (ARRAY_APPEND(&base->paths, file->valuestring) < 0)
                        return -ENOMEM;
        if (files) {
                base->invocation.operands = base->paths.items;
                base->invocation.operand_count = base->paths.count;
                return set_window(parameters, "since", since, until) ? 0 : -ENOMEM;
        }

        if (!json_member(current, "since"))
                return error_set(error, -EINVAL,
                                 "the input has no times, so it holds no base. Name one with --base FILE.");
        until = until ?: json_member_text(current, "since");
        if (since)
                return set_window(parameters, "since", since, until) ? 0 : -ENOMEM;

        int64_t length_ns = member_time_ns(current, "until") - member_time_ns(current, "since");
        return aim_default_base(base, format_span(MAX(length_ns, MIN_BASE_NS)).text, until);
}

static bool is_absent(const Side *side, const char *path) {
        const cJSON *folders = json_member(side->result, "absentFolders"), *folder;

        cJSON_ArrayForEach(folder, folders)
                if (streq(folder->valuestring, path))
                        return true;
        return false;
}

static int read_again(Side *side, char *const *paths, size_t count, Error *error) {
        if (side->table_fd >= 0 &&
            (ftruncate(side->table_fd, 0) < 0 || lseek(side->table_fd, 0, SEEK_SET) < 0))
                return negative_errno();

        Invocation invocation = side->invocation;
        invocation.operands = (char **) paths;
        invocation.operand_count = count;
        cJSON_Delete(TAKE_PTR(side->result));
        return query_ask(&invocation, side->table_fd >= 0 ? METHOD_EXPORT : METHOD_REPORT, side->table_fd,
                         error, &side->result);
}

/* A host that has a gap all through one window has no rate there, so it must not count in the other. */
static int drop_absent_hosts(Side *base, Side *current, Error *error) {
        const Invocation *all = &current->invocation;

        FOREACH_ARRAY(path, all->operands, all->operand_count)
                if (!is_absent(base, *path) && !is_absent(current, *path) &&
                    ARRAY_APPEND(&current->paths, *path) < 0)
                        return -ENOMEM;
        if (current->paths.count == all->operand_count)
                return 0;
        if (current->paths.count == 0)
                return error_set(error, -ENOMSG,
                                 "no host recorded in both windows. Choose another base with --base-since "
                                 "and --base-until.");

        log_info("only the hosts that recorded in both windows are compared.");
        return read_again(current, current->paths.items, current->paths.count, error)
                       ?: read_again(base, current->paths.items, current->paths.count, error);
}

/* Two kinds of time, or of memory, have one unit, and are still not one quantity. */
static int check_quantities(const cJSON *base, const cJSON *current, Error *error) {
        const char *then = totals_meaning(base), *now = totals_meaning(current);

        if (streq(then, now)) {
                then = json_member_text(base, "unit") ?: "";
                now = json_member_text(current, "unit") ?: "";
        }
        return streq(then, now) ? 0
                                : error_set(error, -EINVAL,
                                            "the base counts %.100s, which can't be compared with %.100s. "
                                            "Choose a base that "
                                            "was recorded in the same way.",
                                            then, now);
}

/* What is focused on may be new or gone, so one side may be left with no stack. */
static int read_side_that_may_be_empty(Side *side, Error *error) {
        return json_add_bool(side->invocation.job_parameters, MAY_KEEP_NO_STACK_PARAMETER, true)
                       ? side_read(side, error)
                       : -ENOMEM;
}

/* The base's own hint would move the wrong window. What is sure to have samples is the selection itself. */
static int explain_base(const cJSON *flags, const cJSON *current, int code, Error *error) {
        const char *cause = error_text(error, code), *hint = strstr(cause, HINT_LINE);
        int64_t first_ns = member_time_ns(current, "firstSample"),
                until_ns = member_time_ns(current, "until");
        ShortText middle = format_moment(first_ns + (until_ns - first_ns) / 2);

        error_format(error, "the base: %.*s\nChoose one with --base-since and --base-until, or --base FILE.",
                     (int) (hint ? (size_t) (hint - cause) : strlen(cause)), cause);
        if (code == -ENOMSG && !json_member(flags, "base") && until_ns - first_ns > 1)
                error_format(error,
                             "%s Or compare the halves of the selection." HINT_LINE
                             "tracectl diff --since %s --until %s --base-since %s --base-until %s",
                             error->message, middle.text, format_moment(until_ns).text,
                             format_moment(first_ns).text, middle.text);
        return code;
}

static int read_sides(const Invocation *invocation, bool as_stacks, Side *base, Side *current, Error *error) {
        const cJSON *flags = invocation->own_parameters;

        int r = json_member(flags, "base") ? 0 : query_check_can_repeat(invocation, error);
        if (r < 0)
                return r;
        r = side_init(current, invocation, as_stacks);
        if (r < 0)
                return r;
        r = side_init(base, invocation, as_stacks);
        if (r < 0)
                return r;
        base->invocation.is_base = true;
        r = read_side_that_may_be_empty(current, error);
        if (r < 0)
                return r;
        r = select_as_pin(base, error);
        if (r < 0)
                return r;
        r = aim_base(base, flags, current->result, error);
        if (r < 0)
                return r;
        bool is_gone = json_member_integer(current->result, "samples") == 0;
        r = is_gone ? side_read(base, error) : read_side_that_may_be_empty(base, error);
        if (r == -ENOMSG && is_gone)
                return error_set(error, r, "neither side has such a stack: %s", error_text(error, r));
        if (r < 0)
                return explain_base(flags, current->result, r, error);
        r = json_member(flags, "base") ? 0 : drop_absent_hosts(base, current, error);
        return r < 0 ? r : check_quantities(base->result, current->result, error);
}

static bool is_picture(const OutputFormat *format) {
        return streq(format->name, "svg") || streq(format->name, "html");
}

static int write_format(const StackDiff *diff, const OutputFormat *format, const cJSON *base,
                        const cJSON *current, Output *output, Error *error) {
        const char *unit = json_member_text(current, "unit") ?: "";
        const ValueType type = { .name = json_member_text(current, "measure") ?: unit,
                                 .unit = unit_is_shown(unit) ? unit : UNIT_COUNT };

        if (is_picture(format))
                return change_picture_write(diff, base, current, streq(format->name, "html"), output, error);
        return format->binary ? stack_diff_write_pprof(diff, type, output, error)
                              : stack_diff_write_folded(diff, output, error);
}

static int read_stacks(const Invocation *invocation, Side *base, Side *current, StackDiff *diff,
                       Error *error) {
        int r = read_sides(invocation, true, base, current, error);
        return r < 0 ? r
                     : stack_diff_read(diff, current->table_fd, false) ?: stack_diff_read(diff, base->table_fd, true);
}

static int write_stacks(const Invocation *invocation, const OutputFormat *format, Error *error) {
        _cleanup_(side_deinit) Side base = { .table_fd = -1 }, current = { .table_fd = -1 };
        _cleanup_(output_file_deinit) OutputFile file = OUTPUT_FILE_NONE;
        _cleanup_(stack_diff_deinit) StackDiff diff = { 0 };
        const char *path = invocation->output_path ?: "-";

        int r = output_file_open(path, error, &file);
        if (r >= 0 && (invocation->json || (format->binary && isatty(file.fd))))
                return error_set(
                        error, ERROR_USAGE,
                        "a diff of stacks goes to a file or a pipe, without --json. Name a file with -o.");
        if (r < 0)
                return r;
        r = read_stacks(invocation, &base, &current, &diff, error);
        if (r < 0)
                return r;

        DiffScale scale = diff_scale(base.result, current.result);
        stack_diff_scale_base(&diff, scale.seconds / scale.base_seconds);

        Output output = { .fd = file.fd };
        r = write_format(&diff, format, base.result, current.result, &output, error);
        r = r < 0 ? r : output_flush(&output, error);
        buffer_deinit(&output.pending);
        if (r < 0)
                return r;
        r = output_file_commit(&file, path, error);
        if (r < 0)
                return r;
        if (!file.is_stdout)
                log_info("wrote %s; open it with %s.", path,
                         streq(format->name, "folded") ? "flamegraph.pl" : format->viewer);
        return 0;
}

static bool describe_side(cJSON *result, const char *key, const Side *side) {
        static const char *const members[] = { "since", "until", "heldNs", "samples", "total", "totalNs",
                                               "lost",  "time",  "unit",   "measure", "weight" };
        cJSON *object = cJSON_AddObjectToObject(result, key);
        bool built = true;

        FOREACH_ARRAY(member, members, ELEMENTSOF(members)) {
                const cJSON *value = json_member(side->result, *member);
                built &= json_add(object, *member, value ? cJSON_Duplicate(value, true) : cJSON_CreateNull());
        }
        return built;
}

static bool describe_sides(cJSON *result, const Side *base, const Side *current) {
        return describe_side(result, "base", base) && describe_side(result, "current", current) &&
               json_add_bool(result, "perSecond", diff_scale(base->result, current->result).is_rate) &&
               json_add_bool(result, "knowsNoise", diff_knows_noise(current->result));
}

/* 0 for none. */
static int64_t limit_of(const Invocation *invocation) {
        const cJSON *flags = invocation->own_parameters;
        return json_member(flags, "limit") ? json_member_integer(flags, "limit")
               : invocation->json          ? 0
                                           : DEFAULT_ROWS;
}

static int list_boxes(const Invocation *invocation, Error *error) {
        _cleanup_(side_deinit) Side base = { .table_fd = -1 }, current = { .table_fd = -1 };
        _cleanup_(stack_diff_deinit) StackDiff diff = { 0 };
        _cleanup_(box_list_deinit) BoxList boxes = { .picture.is_diff = true };
        _cleanup_json_ cJSON *result = cJSON_CreateObject();

        int r = read_stacks(invocation, &base, &current, &diff, error);
        if (r < 0)
                return r;

        DiffScale scale = diff_scale(base.result, current.result);
        boxes.picture.base_scale = scale.seconds / scale.base_seconds;
        r = stack_diff_draw(&diff, &boxes.picture) ?: box_list_choose(&boxes, (size_t) limit_of(invocation));
        if (r < 0)
                return r;
        change_picture_mark_noise(&boxes.picture, base.result, current.result);
        if (!invocation->json)
                return print_changed_boxes(base.result, current.result, &boxes);

        return describe_sides(result, &base, &current) ? box_list_print_json(&boxes, result) : -ENOMEM;
}

/* Every wait has the same leaf, as has an event whose type is not its leaf, and most growth. Exclusive
 * weights tell nothing then. */
static bool has_one_leaf(const cJSON *report) {
        const cJSON *site = cJSON_GetArrayItem(json_member(json_member(report, "sites"), "rows"), 0);

        return streq(json_member_text(report, "time") ?: "", "blocked") || (site && !json_member(site, "in"));
}

static int list_functions(const Invocation *invocation, Error *error) {
        _cleanup_(side_deinit) Side base = { .table_fd = -1 }, current = { .table_fd = -1 };
        _cleanup_json_ cJSON *result = cJSON_CreateObject();
        const cJSON *flags = invocation->own_parameters;
        int64_t limit = limit_of(invocation);

        int r = read_sides(invocation, false, &base, &current, error);
        if (r < 0)
                return r;

        bool inclusive =
                json_member(flags, "inclusive") || has_one_leaf(base.result) || has_one_leaf(current.result);
        bool built = describe_sides(result, &base, &current) && json_add_bool(result, "inclusive", inclusive);
        cJSON *list = cJSON_AddArrayToObject(result, "functions");
        int within_noise = changes_list(base.result, current.result, inclusive, list);
        if (!built || within_noise < 0 || !json_add_integer(result, "changed", cJSON_GetArraySize(list)) ||
            !json_add_integer(result, "withinNoise", within_noise))
                return -ENOMEM;
        while (limit > 0 && cJSON_GetArrayItem(list, (int) limit))
                cJSON_DeleteItemFromArray(list, (int) limit);

        if (invocation->json)
                return print_json(result);
        print_changed_functions(base.result, current.result, result);
        return 0;
}

static int run(Invocation *invocation, Error *error) {
        const cJSON *flags = invocation->own_parameters;
        const char *name = json_member_text(flags, "format");
        bool writes_stacks = name || invocation->output_path;

        if (json_member(flags, "flame"))
                return writes_stacks || json_member(flags, "inclusive")
                               ? error_set(error, ERROR_USAGE,
                                           "--flame prints a table of its own. Leave out -o, --format and "
                                           "--inclusive.")
                               : list_boxes(invocation, error);
        if (!writes_stacks && json_member(flags, "by"))
                return error_set(error, ERROR_USAGE,
                                 "--by groups the stacks of --flame or -o. Add one, or leave it out.");
        if (!writes_stacks)
                return list_functions(invocation, error);

        if (name && choices_find(name, format_names, ELEMENTSOF(format_names), "a format of diff", error) < 0)
                return ERROR_USAGE;

        const OutputFormat *format =
                name ? output_format_by_name(name) : output_format_by_path(invocation->output_path);
        if (!format || choices_find(format->name, format_names, ELEMENTSOF(format_names), "", error) < 0 ||
            !output_path_suits(invocation->output_path ?: "", format->name))
                return error_set(error, ERROR_USAGE,
                                 "a diff is written as svg, html, pprof or folded. Give --format alone, or a "
                                 "FILE that "
                                 "ends in .svg, .html, .pb.gz or .folded.");
        return write_stacks(invocation, format, error);
}

const Verb diff_verb = {
        .name = "diff",
        .synopsis = "[INPUT]... [SELECT] [--base-since TIME] [--base-until TIME] [--base FILE]",
        .summary = "List the functions whose use of CPU or memory has changed",
        .details =
                "Compares the selection with a base: by default the time just before it, as long but at "
                "least a\n"
                "minute. Changes within sampling noise are left out. With -o, it writes all stacks instead.",
        .examples = "  tracectl diff --since 03:12:05 --until 03:12:10\n"
                    "  tracectl diff --last 1min -o change.svg\n"
                    "  tracectl diff after.nettrace --base before.nettrace -o change.pb.gz\n",
        .flags = FLAGS_SELECT | FLAGS_SAMPLES | FLAGS_DIFF | FLAGS_FILE,
        .operands = OPERANDS_INPUTS,
        .run = run,
};
