#include "ctl/cli/command-line.h"

#include <stdio.h>
#include <sys/prctl.h>

#include "build-config.h"
#include "common/base/choices.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/shell.h"
#include "common/varlink/names.h"
#include "ctl/cli/flags.h"
#include "ctl/cli/hints.h"
#include "ctl/cli/print.h"

static const Verb *const verbs[] = {
        &start_verb,   &stop_verb,     &status_verb, &timeline_verb, &view_verb,
        &export_verb,  &convert_verb,  &report_verb, &diff_verb,     &events_verb,
        &gcstats_verb, &jitstats_verb, &record_verb, &pin_verb,      &push_verb,
        &metrics_verb, &verify_verb,   &reload_verb, &doctor_verb,
};

static void invocation_deinit(Invocation *invocation) {
        hints_follow(NULL);
        ARRAY_DEINIT(&invocation->typed);
        cJSON_Delete(invocation->start_parameters);
        cJSON_Delete(invocation->job_parameters);
        cJSON_Delete(invocation->symbol_parameters);
        cJSON_Delete(invocation->own_parameters);
}

static void print_overview(void) {
        printf("Usage: tracectl [--socket PATH] [--json] VERB ...\n\n"
               "Controls the nettraced flight recorder, and turns its recordings into profiles.\n\nVerbs:\n");
        FOREACH_ARRAY(verb, verbs, ELEMENTSOF(verbs))
                printf("  %-10s%s\n", (*verb)->name, (*verb)->summary);
        printf("\nFlags, before or after the verb:\n");
        flags_print_help(FLAGS_GLOBAL);
        printf("\nExamples:\n  tracectl export --last 5min\n  tracectl export --help\n");
}

static void print_help(const Verb *verb) {
        printf("Usage: tracectl %s %s\n\n%s.\n%s\n\nFlags:\n", verb->name, verb->synopsis, verb->summary,
               verb->details);
        flags_print_help(verb->flags | FLAGS_GLOBAL);
        printf("\nExamples:\n%s", verb->examples);
}

const Verb *verb_by_name(const char *name) {
        FOREACH_ARRAY(verb, verbs, ELEMENTSOF(verbs))
                if (streq((*verb)->name, name))
                        return *verb;
        return NULL;
}

void verbs_append_names(Buffer *out, unsigned groups) {
        size_t left = 0;

        FOREACH_ARRAY(verb, verbs, ELEMENTSOF(verbs))
                left += ((*verb)->flags & groups) != 0;
        FOREACH_ARRAY(verb, verbs, ELEMENTSOF(verbs))
                if ((*verb)->flags & groups) {
                        left--;
                        buffer_printf(out, "%s%s", (*verb)->name, left > 1 ? ", " : left == 1 ? " and " : "");
                }
}

static int refuse_verb(const char *word, Error *error) {
        /* What other tools call them. */
        static const char *const others[][2] = { { "top", "report" },  { "flamegraph", "export" },
                                                 { "dump", "export" }, { "run", "record" },
                                                 { "info", "status" }, { "version", "--version" } };
        _cleanup_(buffer_deinit) Buffer path = { 0 };
        const char *names[ELEMENTSOF(verbs)];

        for (size_t i = 0; i < ELEMENTSOF(verbs); i++)
                names[i] = verbs[i]->name;
        const char *meant = choices_nearest(word, names, ELEMENTSOF(names));
        for (size_t i = 0; i < ELEMENTSOF(others); i++)
                meant = streq(word, others[i][0]) ? others[i][1] : meant;
        if (meant)
                return error_set(error, ERROR_USAGE, "\"%.200s\" is not a verb. Did you mean %s?", word,
                                 meant);

        shell_append_word(&path, word);
        if (access(word, F_OK) == 0 && buffer_text(&path))
                return error_set(error, ERROR_USAGE,
                                 "\"%.200s\" is not a verb. To read it, run `tracectl report%s`.", word,
                                 (const char *) path.data);
        return error_set(error, ERROR_USAGE, "\"%.200s\" is not a verb.", word);
}

/* The invocation's verb is set as soon as it is known. */
static int parse(int argc, char **argv, Invocation *invocation, Error *error) {
        int r = flags_parse(argc, argv, FLAGS_GLOBAL, true, invocation, error);
        if (r == 0 && invocation->operand_count > 0 && streq(invocation->operands[0], "help")) {
                invocation->help = true;
                invocation->operands++;
                invocation->operand_count--;
        }
        if (r < 0 || invocation->operand_count == 0)
                return r;

        const Verb *found = invocation->verb = verb_by_name(invocation->operands[0]);
        if (!found)
                return refuse_verb(invocation->operands[0], error);

        r = flags_parse((int) invocation->operand_count, invocation->operands, found->flags | FLAGS_GLOBAL,
                        found->operands == OPERANDS_COMMAND, invocation, error);
        if (r == 0 && found->operands == OPERANDS_NONE && invocation->operand_count > 0)
                return error_set(error, ERROR_USAGE, "%s takes only flags, and \"%s\" is not one.%s",
                                 found->name, invocation->operands[0],
                                 found == &export_verb ? " To write a file use -o, and to read one, convert."
                                                       : "");
        return r;
}

static int run(const Verb *verb, Invocation *invocation, Error *error) {
        int r = 0;

        if (invocation->version)
                printf("tracectl " PROJECT_VERSION "\n");
        else if (invocation->help && verb)
                print_help(verb);
        else if (invocation->help)
                print_overview();
        else
                r = verb ? verb->run(invocation, error) : error_set(error, ERROR_USAGE, "a verb is missing.");

        if (r >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
                return error_set(error, errno, "cannot write to standard output: %m.");
        return r;
}

static int exit_code_of(const Invocation *invocation, int code) {
        if (invocation->is_for_view && (code == -ENOMSG || code == -ENODATA))
                return EXIT_EMPTY;
        if (invocation->is_for_view && code == ERROR_UNREACHABLE)
                return EXIT_UNREACHABLE;
        return code == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}

int command_line_run(int argc, char **argv) {
        const char *socket_path = getenv("TRACECTL_SOCKET");
        _cleanup_(invocation_deinit) Invocation invocation = {
                .now_ns = clock_now_ns(CLOCK_REALTIME),
                .socket_path = socket_path && *socket_path ? socket_path : DEFAULT_SOCKET_PATH,
                .is_for_view = getenv(FOR_VIEW_VARIABLE),
                .start_parameters = cJSON_CreateObject(),
                .job_parameters = cJSON_CreateObject(),
                .symbol_parameters = cJSON_CreateObject(),
                .own_parameters = cJSON_CreateObject(),
        };
        Error error = { 0 };

        /* It was run as /proc/self/exe, and would be "exe" in ps and in profiles. */
        if (invocation.is_for_view)
                (void) prctl(PR_SET_NAME, program_invocation_short_name);

        int r = invocation.start_parameters && invocation.job_parameters && invocation.symbol_parameters &&
                                invocation.own_parameters
                        ? parse(argc, argv, &invocation, &error)
                        : -ENOMEM;
        const Verb *verb = invocation.verb;
        if (r >= 0) {
                hints_follow(&invocation);
                r = run(verb, &invocation, &error);
        }
        if (r >= 0)
                return EXIT_SUCCESS;

        if (r == ERROR_USAGE && !strstr(error.message, HINT_LINE))
                error_format(&error, "%s See `tracectl %s%s--help`.", error.message, verb ? verb->name : "",
                             verb ? " " : "");
        print_message(LOG_ERR, error_text(&error, r));
        return exit_code_of(&invocation, r);
}
