#include "ctl/cli/hints.h"

#include <stdio.h>
#include <sys/stat.h>

#include "common/base/log.h"
#include "common/base/shell.h"
#include "common/base/value-types.h"
#include "ctl/cli/command-line.h"
#include "ctl/cli/times.h"

#define PROGRAM "tracectl "

/* A process has one command line, and messages come from everywhere. */
static const Invocation *followed;

typedef struct Hint {
        const Verb *verb;
        const char *flags; /* its own; each begins with a space */
        bool is_repeat;    /* of the user's command, so all of that is kept */
        bool is_retry;     /* which has failed */
} Hint;

static bool is_among(const char *name, const char *const *names) {
        while (*names && !streq(*names, name))
                names++;
        return *names;
}

/* What is quoted is a value, whatever it looks like. */
static bool names_flag(const Hint *hint, const char *name) {
        char quote = 0;

        for (const char *at = hint->flags; *at; at++) {
                const char *flag = quote ? NULL : startswith(at, " --");
                if (flag && strcspn(flag, " ") == strlen(name) && startswith(flag, name))
                        return true;
                if (quote ? *at == quote : *at == '\'' || *at == '"')
                        quote = (char) (quote ? 0 : *at);
        }
        return false;
}

/* A choice that has failed goes whole. Else only what would add to the hint's pid goes, and not what narrows
 * it. */
static bool replaces_choice(const Hint *hint, const char *name) {
        static const char *const adding[] = { "pid", "unit", "cgroup", "container", NULL };
        static const char *const narrowing[] = { "tid", "comm", "only", NULL };

        if (hint->is_retry && (names_flag(hint, "comm") || names_flag(hint, "unit")))
                return is_among(name, adding) || is_among(name, narrowing);
        return names_flag(hint, "pid") && is_among(name, adding);
}

/* A command measures one thing. */
static bool replaces_value(const Hint *hint, const char *name) {
        static const char *const of_value[] = { "time", "memory", "event", "weight", NULL };

        return is_among(name, of_value) &&
               (names_flag(hint, "memory") ||
                (streq(name, "memory") && (names_flag(hint, "time") || names_flag(hint, "event"))));
}

static bool names_window(const Hint *hint) {
        return names_flag(hint, "since") || names_flag(hint, "until") || names_flag(hint, "last");
}

static bool reads_recording(const Verb *verb) {
        return (verb->flags & FLAGS_SELECT) && !(verb->flags & FLAGS_PIN);
}

static bool keeps_selection(const Hint *hint) {
        return reads_recording(hint->verb) && reads_recording(followed->verb);
}

static bool keeps_flag(const Hint *hint, const TypedFlag *flag) {
        static const char *const of_window[] = { "since", "until", "last", NULL };

        if (streq(flag->name, "socket"))
                return true;
        if ((names_flag(hint, flag->name) && !streq(flag->name, "symbols")) ||
            (names_window(hint) && is_among(flag->name, of_window)) || replaces_choice(hint, flag->name) ||
            replaces_value(hint, flag->name))
                return false;
        return hint->is_repeat ||
               (keeps_selection(hint) && flag->is_of_job && (flag->groups & hint->verb->flags));
}

/* By the time that the hint is run, "5min ago" is another moment. */
static void append_flag(Buffer *out, const Hint *hint, const TypedFlag *flag) {
        bool is_bound = streq(flag->name, "since") || streq(flag->name, "until");
        int64_t time_ns =
                is_bound && flag->text[0] != '+' ? member_time_ns(followed->job_parameters, flag->name) : 0;

        buffer_printf(out, " --%s", flag->name);
        if (!flag->text)
                return;

        /* The stacks behind resident memory are those of its growth. */
        bool needs_stacks = streq(flag->name, "memory") && memory_kind_of(flag->text) == MEMORY_RESIDENT &&
                            !(hint->verb->flags & (FLAGS_TIMELINE | FLAGS_VIEW));
        size_t space = out->size;
        shell_append_word(out, time_ns != 0   ? format_moment(time_ns).text
                               : needs_stacks ? memory_types[MEMORY_GROWTH].name
                                              : flag->text);
        if (flag->text_is_optional && !out->failed)
                out->data[space] = '=';
}

/* And so is now, at which the daemon's windows end. */
static void append_open_ends(Buffer *out) {
        const cJSON *parameters = followed->job_parameters;

        if (followed->operand_count > 0 || json_member(parameters, "pin") || json_member(parameters, "until"))
                return;
        if (!json_member(parameters, "since") && !json_member(parameters, "last"))
                buffer_printf(out, " --last %s",
                              followed->verb->flags & (FLAGS_TIMELINE | FLAGS_VIEW) ? "1h" : "1min");
        buffer_printf(out, " --until %s",
                      format_moment(followed->now_ns - followed->now_ns % NS_PER_MS).text);
}

static bool is_pipe(const char *path) {
        struct stat status;
        return streq(path, "-") ||
               (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

static void append_inputs(Buffer *out) {
        bool has_pipe = false, has_dash = false;

        FOREACH_ARRAY(path, followed->operands, followed->operand_count) {
                bool is_gone = is_pipe(*path);
                if (!is_gone && **path == '-' && !TAKE_GENERIC(has_dash, true))
                        buffer_append_text(out, " --");
                shell_append_word(out, is_gone ? "FILE" : *path);
                has_pipe |= is_gone;
        }
        if (has_pipe)
                buffer_append_text(out, "  # with the piped input saved as FILE");
}

static void append_hint(Buffer *out, const Hint *hint) {
        buffer_printf(out, PROGRAM "%s%s", hint->verb->name, hint->flags);
        ARRAY_FOREACH(flag, &followed->typed)
                if (keeps_flag(hint, flag))
                        append_flag(out, hint, flag);
        if (keeps_selection(hint) && !names_window(hint))
                append_open_ends(out);
        if (followed->verb->operands == OPERANDS_INPUTS && hint->verb->operands == OPERANDS_INPUTS)
                append_inputs(out);
}

static void append_command(Buffer *out, const char *words, bool is_retry) {
        const char *flags = words + strcspn(words, " ");
        _cleanup_free_ char *name = strndup(words, (size_t) (flags - words));
        Hint hint = { .verb = name ? verb_by_name(name) : NULL, .flags = flags, .is_retry = is_retry };

        /* The user's own verb alone is only its name, and `record` has a daemon and a store of its own. */
        if (!hint.verb || !followed || !followed->verb || names_flag(&hint, "help") ||
            (hint.verb == followed->verb && !*flags && reads_recording(hint.verb)) ||
            hint.verb->operands == OPERANDS_COMMAND || followed->verb->operands == OPERANDS_COMMAND) {
                buffer_printf(out, PROGRAM "%s", words);
                return;
        }
        hint.is_repeat = hint.verb == followed->verb && reads_recording(hint.verb);
        append_hint(out, &hint);
}

void hints_append_command(Buffer *out, const char *words) {
        append_command(out, words, false);
}

/* A diff has two windows, so flags alone do not tell which is meant. A chart has no flag for waits. */
static void append_try(Buffer *out, const char *words) {
        const Verb *verb = followed ? followed->verb : NULL;
        _cleanup_(buffer_deinit) Buffer named = { 0 };

        if (startswith(words, PROGRAM))
                buffer_append_text(&named, words + strlen(PROGRAM));
        else if (verb && reads_recording(verb) && !(verb->flags & FLAGS_DIFF))
                buffer_printf(&named, "%s %s",
                              startswith(words, "--time ") && !(verb->flags & FLAGS_SAMPLES) ? "report"
                                                                                             : verb->name,
                              words);
        if (named.size == 0 || !buffer_text(&named))
                return;
        buffer_append_text(out, HINT_LINE);
        append_command(out, (const char *) named.data, !startswith(words, PROGRAM));
}

void hints_append_message(Buffer *out, const char *message) {
        while (*message) {
                const char *line = startswith(message, HINT_LINE), *quoted = startswith(message, "`" PROGRAM);
                const char *start = line ?: quoted ?: startswith(message, "`sudo " PROGRAM);
                size_t length = start ? strcspn(start, line ? "\n" : "`\n") : 0;
                _cleanup_free_ char *words = start ? strndup(start, length) : NULL;

                if (!words) {
                        buffer_append(out, message++, 1);
                        continue;
                }
                if (line)
                        append_try(out, words);
                else {
                        buffer_append_text(out, quoted ? "`" : "`sudo ");
                        hints_append_command(out, words);
                }
                message = start + length;
        }
}

static void write_message(const LogEntry *entry, const char *text) {
        _cleanup_(buffer_deinit) Buffer completed = { 0 };

        hints_append_message(&completed, text);
        log_write_to_stderr(entry, buffer_text(&completed) ?: text);
}

void hints_follow(const Invocation *invocation) {
        followed = invocation;
        log_set_writer(invocation ? write_message : log_write_to_stderr);
}

int hints_print(const char *purpose, Buffer *words) {
        _cleanup_(buffer_deinit) Buffer command = { 0 };

        if (buffer_text(words))
                hints_append_command(&command, (const char *) words->data);
        if (words->failed || !buffer_text(&command))
                return -ENOMEM;
        printf("%s: %s\n", purpose, (const char *) command.data);
        return 0;
}
