#include "ctl/cli/flags.h"

#include <getopt.h>
#include <stdio.h>

#include "common/base/choices.h"
#include "common/base/text.h"
#include "common/base/value-types.h"
#include "common/varlink/names.h"
#include "ctl/cli/command-line.h"
#include "ctl/cli/times.h"

/* getopt_long() gives this plus the flag's index, clear of all letters. */
#define FIRST_LONG_CODE 256
#define HELP_COLUMN 26

typedef enum FlagKind {
        FLAG_OWN_SWITCH, /* these two set a member of the invocation */
        FLAG_OWN_TEXT,
        FLAG_SWITCH, /* the others set a parameter */
        FLAG_SWITCH_OFF,
        FLAG_NO_TEXTS,
        FLAG_TEXT,
        FLAG_GLOB_OR_ALL, /* a text that may be left out */
        FLAG_MEMORY,      /* and a kind of memory that may */
        FLAG_TIME,
        FLAG_NUMBER,
        FLAG_TEXTS,
        FLAG_WORDS, /* texts, parted by commas */
        FLAG_NUMBERS,
} FlagKind;

/* The members are in the order in which the table reads best. */
typedef struct Flag {   // NOLINT(clang-analyzer-optin.performance.Padding)
        unsigned group; /* one FlagGroup, or several */
        const char *name;
        char letter;
        const char *argument;
        FlagKind kind;
        size_t member; /* of the invocation: the value, or the object that gets the parameter */
        const char *parameter;
        const char *help;
} Flag;

#define OWN(member) offsetof(Invocation, member), NULL
#define START(parameter) offsetof(Invocation, start_parameters), parameter
#define JOB(parameter) offsetof(Invocation, job_parameters), parameter
#define VERB(parameter) offsetof(Invocation, own_parameters), parameter
#define SYMBOLS(parameter) offsetof(Invocation, symbol_parameters), parameter

// clang-format off
static const Flag flags[] = {
        { FLAGS_SAMPLING, "frequency", 0, "HZ", FLAG_NUMBER, START("frequency"),
          "Samples a second on each CPU" },
        { FLAGS_SAMPLING, "off-cpu", 0, NULL, FLAG_SWITCH, START("offCpu"),
          "Also record where threads wait, for --time blocked and wall" },
        { FLAGS_SAMPLING, "user-event", 0, "GLOB", FLAG_WORDS, START("userEvents"),
          "Also record these user_events tracepoints; repeatable" },
        { FLAGS_SAMPLING, "dotnet", 0, "LIST", FLAG_WORDS, START("dotnet"),
          "Also .NET's gc,jit,exceptions,contention,threadpool or Provider:keywords:level" },
        { FLAGS_SAMPLING, "allocations", 0, NULL, FLAG_SWITCH, START("allocations"),
          "Also sample allocations, for --memory allocated and live" },
        { FLAGS_SAMPLING, "max-probe-share", 0, "SHARE", FLAG_TEXT, START("maxProbeShare"),
          "End that once it takes this much of a process's time, such as 20%" },
        { FLAGS_SCOPE, "no-off-cpu", 0, NULL, FLAG_SWITCH_OFF, START("offCpu"),
          "Stop recording waits" },
        { FLAGS_SCOPE, "no-user-events", 0, NULL, FLAG_NO_TEXTS, START("userEvents"),
          "Stop recording user events" },
        { FLAGS_SCOPE, "no-dotnet", 0, NULL, FLAG_NO_TEXTS, START("dotnet"),
          "Stop recording .NET's events" },
        { FLAGS_SCOPE, "pid", 0, "N", FLAG_NUMBERS, START("pids"),
          "Record this process and its descendants; repeatable" },
        { FLAGS_SCOPE, "unit", 0, "NAME", FLAG_TEXTS, START("units"),
          "Record this systemd unit, across its restarts; repeatable" },
        { FLAGS_SCOPE, "cgroup", 0, "PATH", FLAG_TEXTS, START("cgroups"),
          "Record this cgroup and all below it; repeatable" },
        { FLAGS_SCOPE, "container", 0, "ID", FLAG_TEXTS, START("containers"),
          "Record the container with that name, or whose id starts so; repeatable" },
        { FLAGS_SCOPE, "duration", 0, "SPAN", FLAG_TEXT, START("duration"),
          "Only for this long, on top of what is being recorded: 30s, 5min..." },
        { FLAGS_SCOPE, "replace", 0, NULL, FLAG_SWITCH, START("replace"),
          "Allow a scope that ends the recording of other processes" },
        { FLAGS_SCOPE, "reset", 0, NULL, FLAG_SWITCH, START("reset"),
          "Return to the configured settings first" },
        { FLAGS_STATUS, "full", 0, NULL, FLAG_SWITCH, VERB("full"),
          "Also every setting, all advice, pins and followers" },
        { FLAGS_BACKEND, "backend", 0, "NAME", FLAG_OWN_TEXT, OWN(backend),
          "auto (the default), bpf or perf" },
        { FLAGS_SELECT | FLAGS_PUSH, "since", 0, "TIME", FLAG_TIME, JOB("since"),
          "Start of the window: 03:10, '5min ago', +30s from the start..." },
        { FLAGS_SELECT, "until", 0, "TIME", FLAG_TIME, JOB("until"),
          "End of the window, which is not part of it" },
        { FLAGS_SELECT, "last", 0, "SPAN", FLAG_TEXT, JOB("last"),
          "Length of the window, back from its end: 90s, 5min..." },
        { FLAGS_SELECT, "pid", 0, "N", FLAG_NUMBERS, JOB("pids"),
          "Only this process, without its children; repeatable" },
        { FLAGS_SELECT, "unit", 0, "NAME", FLAG_TEXTS, JOB("units"),
          "Only this systemd unit; repeatable" },
        { FLAGS_SELECT, "cgroup", 0, "PATH", FLAG_TEXTS, JOB("cgroups"),
          "Only this cgroup and all below it; repeatable" },
        { FLAGS_SELECT, "container", 0, "ID", FLAG_TEXTS, JOB("containers"),
          "Only the container with that name, or whose id starts so; repeatable" },
        { FLAGS_SELECT, "tid", 0, "N", FLAG_NUMBERS, JOB("tids"),
          "Only this thread; repeatable" },
        { FLAGS_SELECT, "comm", 0, "GLOB", FLAG_TEXTS, JOB("comms"),
          "Only processes or threads with such a name; repeatable" },
        { FLAGS_SELECT, "host", 0, "GLOB", FLAG_TEXTS, JOB("hosts"),
          "Only what was recorded on such a host; repeatable" },
        { FLAGS_SELECT, "only", 0, "GROUP=NAME", FLAG_TEXTS, JOB("only"),
          "Only the program, unit, container or host of exactly this name; repeatable" },
        { FLAGS_SELECT | FLAGS_OUTPUT, "focus", 0, "GLOB", FLAG_TEXTS, JOB("focus"),
          "Only stacks that have such a frame; repeatable" },
        { FLAGS_SELECT | FLAGS_OUTPUT, "ignore", 0, "GLOB", FLAG_TEXTS, JOB("ignore"),
          "Only stacks that have no such frame; repeatable" },
        { FLAGS_SELECT, "pin", 0, "NAME", FLAG_TEXT, JOB("pin"),
          "The window and the selection of this pin" },
        { FLAGS_SELECT | FLAGS_OUTPUT, "native", 0, NULL, FLAG_SWITCH, JOB("native"),
          "Show runtimes' own native frames, and .NET's raw names" },
        { FLAGS_SAMPLES | FLAGS_TIME, "time", 0, "KIND", FLAG_TEXT, JOB("time"),
          "cpu (the default), blocked, or wall for both" },
        { FLAGS_SAMPLES | FLAGS_TIME, "memory", 0, "[KIND]", FLAG_MEMORY, JOB("memory"),
          "Bytes: growth, allocated or live. Alone it is growth, but resident size on a timeline" },
        { FLAGS_SAMPLES, "event", 0, "NAME", FLAG_TEXT, JOB("event"),
          "Sum an event by stack: exceptions, contention, or a name that `events` prints" },
        { FLAGS_SAMPLES, "weight", 0, "FIELD", FLAG_TEXT, JOB("weight"),
          "Sum this field of the event, in place of counting it" },
        { FLAGS_OUTPUT | FLAGS_REPORT | FLAGS_DIFF | FLAGS_VIEW, "fold", 0, "GLOB", FLAG_TEXTS, JOB("folds"),
          "Leave out such frames; their time stays with the caller; repeatable" },
        { FLAGS_OUTPUT | FLAGS_FILE, "output", 'o', "FILE", FLAG_OWN_TEXT, OWN(output_path),
          "Where to write; - is standard output" },
        { FLAGS_OUTPUT, "format", 0, "NAME", FLAG_TEXT, JOB("format"),
          "speedscope, svg, html, chromium, pprof, folded or nettrace; else by FILE's name" },
        { FLAGS_OUTPUT, "by", 0, "GROUP", FLAG_TEXT, JOB("by"),
          "program (default for speedscope, svg, html), process, thread, unit, container, host or all" },
        { FLAGS_OUTPUT, "max-size", 0, "BYTES", FLAG_TEXT, JOB("maxSize"),
          "Merge detail to fit: 500K, 1G... (speedscope and chromium: 45M; svg: 5M)" },
        { FLAGS_REPORT, "limit", 'n', "N", FLAG_NUMBER, JOB("limit"),
          "Show N functions, or all for 0 (default: 20; with --json, all)" },
        { FLAGS_REPORT, "inclusive", 0, NULL, FLAG_SWITCH, JOB("inclusive"),
          "Sort by the time in a function and all that it calls" },
        { FLAGS_REPORT, "callers", 0, "GLOB", FLAG_TEXT, JOB("callers"),
          "Show what calls such a function" },
        { FLAGS_REPORT, "callees", 0, "GLOB", FLAG_TEXT, JOB("callees"),
          "Show what such a function calls" },
        { FLAGS_REPORT, "tree", 0, NULL, FLAG_SWITCH, JOB("tree"),
          "Show whole paths of calls; with --callers or --callees, from there" },
        { FLAGS_REPORT, "lines", 0, "[GLOB]", FLAG_GLOB_OR_ALL, JOB("lines"),
          "Show source lines: of such functions, or of all" },
        { FLAGS_REPORT | FLAGS_DIFF, "flame", 0, NULL, FLAG_SWITCH, VERB("flame"),
          "Show the boxes of the flame graph that `view` draws" },
        { FLAGS_REPORT | FLAGS_DIFF, "by", 0, "GROUP", FLAG_TEXT, VERB("by"),
          "Its first row: program (the default), process, thread, unit, container, host or all" },
        { FLAGS_STATS, "limit", 'n', "N", FLAG_NUMBER, JOB("limit"),
          "List the N longest, or all for 0 (default: 20; with --json, all)" },
        { FLAGS_EVENTS, "list", 0, NULL, FLAG_OWN_SWITCH, OWN(list),
          "Show the user events that the daemon can record" },
        { FLAGS_EVENTS, "name", 0, "GLOB", FLAG_TEXTS, JOB("names"),
          "Only events with such a NAME or PROVIDER/NAME; repeatable" },
        { FLAGS_EVENTS, "stacks", 0, NULL, FLAG_SWITCH, JOB("stacks"),
          "Show each event's stack under it, as --json always does" },
        { FLAGS_OUTPUT | FLAGS_REPORT | FLAGS_DIFF | FLAGS_TIMELINE | FLAGS_VIEW, "symbols", 0, "DIR|URL", FLAG_TEXTS, SYMBOLS("places"),
          "Find missing names in this folder or on this server; repeatable" },
        { FLAGS_OUTPUT | FLAGS_REPORT | FLAGS_DIFF | FLAGS_TIMELINE | FLAGS_VIEW, "symbols-timeout", 0, "SPAN", FLAG_TEXT, SYMBOLS("timeout"),
          "How long each server may take in all (default: 5min)" },
        { FLAGS_TIMELINE, "by", 0, "GROUP", FLAG_TEXT, JOB("by"),
          "A row for each program (the default), unit, container or host" },
        { FLAGS_TIMELINE, "limit", 'n', "N", FLAG_NUMBER, JOB("limit"),
          "Show the N biggest of them (default: 5)" },
        { FLAGS_TIMELINE, "buckets", 0, "N", FLAG_NUMBER, JOB("buckets"),
          "At most N steps of time (default: what fits; with --json, 100)" },
        { FLAGS_TIMELINE, "step", 0, "SPAN", FLAG_TEXT, JOB("step"),
          "In place of that, steps of exactly this length: 20ms, 5min..." },
        { FLAGS_DIFF, "base-since", 0, "TIME", FLAG_TIME, VERB("baseSince"),
          "Start of the base's window" },
        { FLAGS_DIFF, "base-until", 0, "TIME", FLAG_TIME, VERB("baseUntil"),
          "Its end; by default where the selection starts" },
        { FLAGS_DIFF | FLAGS_VIEW, "base", 0, "FILE", FLAG_TEXTS, VERB("base"),
          "Take the base from this file or store; repeatable" },
        { FLAGS_DIFF, "format", 0, "NAME", FLAG_TEXT, VERB("format"),
          "Write the stacks, as svg, html, pprof or folded; else by FILE's name" },
        { FLAGS_DIFF, "limit", 'n', "N", FLAG_NUMBER, VERB("limit"),
          "Show N functions, or all for 0 (default: 20; with --json, all)" },
        { FLAGS_DIFF, "inclusive", 0, NULL, FLAG_SWITCH, VERB("inclusive"),
          "Compare the time in a function and all that it calls" },
        { FLAGS_PIN, "name", 0, "NAME", FLAG_TEXT, VERB("name"),
          "Pin the selection under this name" },
        { FLAGS_PIN, "automatic", 0, NULL, FLAG_SWITCH, VERB("automatic"),
          "Add the time to the name, and let the pin make way for newer ones" },
        { FLAGS_PIN, "list", 0, NULL, FLAG_OWN_SWITCH, OWN(list),
          "Show the pins" },
        { FLAGS_PIN, "remove", 0, "NAME", FLAG_TEXT, VERB("remove"),
          "Give this pin's window back to retention" },
        { FLAGS_VIEW, "port", 0, "N", FLAG_NUMBER, VERB("port"),
          "The port on 127.0.0.1; by default a free one" },
        { FLAGS_PUSH, "url", 0, "URL", FLAG_TEXT, VERB("url"),
          "The server: Pyroscope's address, or with --raw a folder's" },
        { FLAGS_PUSH, "raw", 0, NULL, FLAG_SWITCH, VERB("raw"),
          "PUT the chunks themselves" },
        { FLAGS_PUSH, "app", 0, "NAME", FLAG_TEXT, VERB("app"),
          "The service's name in Pyroscope (default: nettraced)" },
        { FLAGS_PUSH, "tenant", 0, "NAME", FLAG_TEXT, VERB("tenant"),
          "Sent as X-Scope-OrgID" },
        { FLAGS_PUSH, "credentials", 0, "FILE", FLAG_TEXT, VERB("credentials"),
          "Holds USER:PASSWORD, or a bearer token" },
        { FLAGS_PUSH, "ca-file", 0, "FILE", FLAG_TEXT, VERB("caFile"),
          "Trust these certificates in place of the system's" },
        { FLAGS_PUSH, "timeout", 0, "SPAN", FLAG_TEXT, VERB("timeout"),
          "How long one request may take (default: 1min)" },
        { FLAGS_FOLLOW, "follow", 0, NULL, FLAG_SWITCH, VERB("follow"),
          "Stream the closed chunks as they come, to a pipe or the folder of -o" },
        { FLAGS_FOLLOW | FLAGS_PUSH, "cursor", 0, "FILE", FLAG_TEXT, VERB("cursor"),
          "Remember there which chunk was the last, and go on from it" },
        { FLAGS_FOLLOW | FLAGS_PUSH, "once", 0, NULL, FLAG_SWITCH, VERB("once"),
          "End when no closed chunk is left" },
        { FLAGS_GLOBAL, "socket", 0, "PATH", FLAG_OWN_TEXT, OWN(socket_path),
          "The daemon's: else $TRACECTL_SOCKET, else " DEFAULT_SOCKET_PATH },
        { FLAGS_GLOBAL, "json", 0, NULL, FLAG_OWN_SWITCH, OWN(json),
          "Print the result as JSON" },
        { FLAGS_GLOBAL, "help", 'h', NULL, FLAG_OWN_SWITCH, OWN(help),
          "Show this help" },
        { FLAGS_GLOBAL, "version", 0, NULL, FLAG_OWN_SWITCH, OWN(version),
          "Show the version" },
};
// clang-format on

/* An empty word stays, for the daemon to refuse. */
static bool add_words(cJSON *list, const char *text) {
        _cleanup_free_ char *words = strdup(text);
        bool added = words;

        for (char *rest = words; rest && added;)
                added = json_add_text(list, NULL, text_trim(strsep(&rest, ",")));
        return added;
}

static int add_value(const Flag *flag, const char *text, int64_t now_ns, cJSON *parent, const char *key,
                     Error *error) {
        uint64_t number;
        int64_t time_ns;
        bool added;

        if (flag->kind == FLAG_SWITCH || flag->kind == FLAG_SWITCH_OFF)
                added = json_add_bool(parent, key, flag->kind == FLAG_SWITCH);
        else if (flag->kind == FLAG_NO_TEXTS)
                added = cJSON_AddArrayToObject(parent, key);
        else if (flag->kind == FLAG_WORDS)
                added = add_words(parent, text);
        else if (flag->kind == FLAG_NUMBER || flag->kind == FLAG_NUMBERS) {
                if (parse_unsigned(text, 0, INT32_MAX, &number) < 0)
                        return error_set(error, ERROR_USAGE,
                                         "--%s: \"%s\" is not a whole number from 0 to %d.", flag->name, text,
                                         INT32_MAX);
                added = json_add_integer(parent, key, (int64_t) number);
        } else if (flag->kind == FLAG_TIME && resolve_wall_time(text, now_ns, &time_ns))
                added = json_add_time(parent, key, time_ns);
        else /* the request's own check refuses a bad time */
                added = json_add_text(parent, key, text);
        return added ? 0 : -ENOMEM;
}

static int apply(const Flag *flag, const char *text, Invocation *invocation, Error *error) {
        void *member = (char *) invocation + flag->member;
        TypedFlag typed = { .name = flag->name,
                            .text = flag->argument ? text : NULL,
                            .groups = flag->group,
                            .text_is_optional = flag->kind == FLAG_GLOB_OR_ALL,
                            .is_of_job = member == &invocation->job_parameters ||
                                         member == &invocation->symbol_parameters };

        if (ARRAY_APPEND(&invocation->typed, typed) < 0)
                return -ENOMEM;
        if (flag->kind == FLAG_OWN_SWITCH) {
                *(bool *) member = true;
                return 0;
        }
        if (flag->kind == FLAG_OWN_TEXT) {
                *(const char **) member = text;
                return *text ? 0
                             : error_set(error, ERROR_USAGE, "--%s needs a %s that is not empty.", flag->name,
                                         flag->argument);
        }

        cJSON *parameters = *(cJSON **) member;
        if (streq(flag->name, "until"))
                invocation->until = text;
        if (flag->kind == FLAG_TEXTS || flag->kind == FLAG_WORDS || flag->kind == FLAG_NUMBERS) {
                cJSON *list = json_member(parameters, flag->parameter);
                return add_value(flag, text, invocation->now_ns,
                                 list ? list : cJSON_AddArrayToObject(parameters, flag->parameter), NULL,
                                 error);
        }
        cJSON_DeleteItemFromObjectCaseSensitive(parameters, flag->parameter);
        return add_value(flag, text, invocation->now_ns, parameters, flag->parameter, error);
}

/* Several verbs give one letter a meaning of their own. */
static const Flag *flag_of_code(int code, unsigned groups) {
        if (code >= FIRST_LONG_CODE)
                return &flags[code - FIRST_LONG_CODE];
        FOREACH_ARRAY(flag, flags, ELEMENTSOF(flags))
                if (flag->letter && flag->letter == code && (flag->group & groups))
                        return flag;
        return NULL;
}

/* `word` has its dashes, and perhaps a value. */
static int refuse_flag(const char *word, unsigned groups, bool has_verb, Error *error) {
        _cleanup_(buffer_deinit) Buffer verbs = { 0 };
        const char *start = word + strspn(word, "-"), *names[ELEMENTSOF(flags)];
        _cleanup_free_ char *name = strndup(start, strcspn(start, "="));
        unsigned other_groups = 0;
        if (!name)
                return -ENOMEM;

        for (size_t i = 0; i < ELEMENTSOF(flags); i++) {
                names[i] = flags[i].group & groups ? flags[i].name : NULL;
                if (streq(flags[i].name, name) ||
                    (flags[i].letter && streq((char[]){ flags[i].letter, 0 }, name)))
                        other_groups |= flags[i].group;
        }
        const char *meant = choices_nearest(name, names, ELEMENTSOF(names));

        if (other_groups && !has_verb && !(other_groups & groups))
                return error_set(error, ERROR_USAGE, "%.100s goes after the verb.", word);
        verbs_append_names(&verbs, other_groups & groups ? 0 : other_groups);
        if (verbs.size > 0 && buffer_text(&verbs))
                return error_set(error, ERROR_USAGE, "%.100s is not a flag here, but of %s.", word,
                                 (const char *) verbs.data);
        if (meant)
                return error_set(error, ERROR_USAGE, "%.100s is not a flag here. Did you mean --%s?", word,
                                 meant);
        return error_set(error, ERROR_USAGE, "%.100s is not a flag here.", word);
}

static int explain_mistake(int code, unsigned groups, bool has_verb, char **argv, Error *error) {
        const Flag *flag = flag_of_code(optopt, groups);
        const char *next = argv[optind], letter[] = { '-', (char) optopt, 0 };

        if (flag && code == ':')
                return error_set(error, ERROR_USAGE, "--%s needs a value: %s.", flag->name, flag->argument);
        if (flag)
                return error_set(error, ERROR_USAGE, "--%s takes no value.", flag->name);
        if (optopt == 0)
                return refuse_flag(argv[optind - 1], groups, has_verb, error);
        /* getopt_long() has not yet left a word such as -since. */
        return refuse_flag(next && startswith(next, letter) ? next : letter, groups, has_verb, error);
}

/* At 03:12, "--since 03:10 --until 03:15" does not mean yesterday's 03:15. */
static int settle_until(Invocation *invocation) {
        cJSON *parameters = invocation->job_parameters;
        int64_t since_ns = member_time_ns(parameters, "since"), until_ns;

        if (since_ns == 0 || !invocation->until || !is_time_of_day(invocation->until) ||
            member_time_ns(parameters, "until") >= since_ns ||
            !resolve_wall_time(invocation->until, invocation->now_ns + NS_PER_DAY, &until_ns) ||
            !is_same_day(until_ns, invocation->now_ns))
                return 0;
        cJSON_DeleteItemFromObjectCaseSensitive(parameters, "until");
        return json_add_time(parameters, "until", until_ns) ? 0 : -ENOMEM;
}

/* The word after the flag is its kind, unless it is a flag, an input or a command. One that can be nothing
 * else is taken too, and refused as a kind. Sets `optarg`. */
static void take_optional_memory(char **words, unsigned groups, bool command_follows) {
        const char *word = words[0];
        bool is_mistyped = word && word[0] != '-' &&
                           (command_follows ? words[1] && streq(words[1], "--")
                                            : !strpbrk(word, "./") && access(word, F_OK) < 0);

        if (is_mistyped || (word && memory_kind_of(word))) {
                optarg = words[0];
                optind++;
        } else
                optarg = (char *) memory_types[groups & (FLAGS_TIMELINE | FLAGS_VIEW) ? MEMORY_RESIDENT
                                                                                      : MEMORY_GROWTH]
                                 .name;
}

/* The word after the flag is its glob, unless it is a flag or an input. Sets `optarg`. */
static int take_optional_glob(const Flag *flag, char *word, Error *error) {
        bool exists = word && access(word, F_OK) == 0;

        if (exists && !strpbrk(word, "./"))
                return error_set(
                        error, ERROR_USAGE,
                        "\"%s\" is a file, and may be a function too. Write --%s=%s for the function, "
                        "or ./%s for the input.",
                        word, flag->name, word, word);
        if (!word || exists || word[0] == '-' || word[0] == '/' || startswith(word, "./") ||
            startswith(word, "../"))
                optarg = (char *) "*";
        else {
                optarg = word;
                optind++;
        }
        return 0;
}

int flags_parse(int argc, char **argv, unsigned groups, bool stop_at_operand, Invocation *invocation,
                Error *error) {
        struct option options[ELEMENTSOF(flags) + 1] = { 0 };
        char letters[2 * ELEMENTSOF(flags) + 3] = "+:";
        size_t option_count = 0, letter_count = strlen(letters);

        for (size_t i = 0; i < ELEMENTSOF(flags); i++) {
                const Flag *flag = &flags[i];
                if (!(flag->group & groups))
                        continue;
                options[option_count++] =
                        (struct option){ flag->name,
                                         flag->kind == FLAG_GLOB_OR_ALL || flag->kind == FLAG_MEMORY
                                                 ? optional_argument
                                         : flag->argument ? required_argument
                                                          : no_argument,
                                         NULL, FIRST_LONG_CODE + (int) i };
                if (flag->letter)
                        letters[letter_count++] = flag->letter;
                if (flag->letter && flag->argument)
                        letters[letter_count++] = ':';
        }

        optind = 0;
        for (int code; (code = getopt_long(argc, argv, letters + !stop_at_operand, options, NULL)) >= 0;) {
                const Flag *flag = flag_of_code(code, groups);
                if (flag && flag->kind == FLAG_GLOB_OR_ALL && !optarg &&
                    take_optional_glob(flag, argv[optind], error) < 0)
                        return ERROR_USAGE;
                if (flag && flag->kind == FLAG_MEMORY && !optarg)
                        take_optional_memory(argv + optind, groups, stop_at_operand);
                int r = flag ? apply(flag, optarg, invocation, error)
                             : explain_mistake(code, groups, invocation->verb, argv, error);
                if (r < 0)
                        return r;
        }
        invocation->operands = argv + optind;
        invocation->operand_count = (size_t) (argc - optind);
        return settle_until(invocation);
}

void flags_print_help(unsigned groups) {
        FOREACH_ARRAY(flag, flags, ELEMENTSOF(flags)) {
                if (!(flag->group & groups))
                        continue;
                int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
                width += printf("--%s %s", flag->name, flag->argument ? flag->argument : "");
                printf("%*s%s\n", MAX(HELP_COLUMN - width, 1), "", flag->help);
        }
}

const char *flag_of_parameter(const char *parameter) {
        FOREACH_ARRAY(flag, flags, ELEMENTSOF(flags))
                if (flag->parameter && streq(flag->parameter, parameter))
                        return flag->name;
        return parameter;
}
