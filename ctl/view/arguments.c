#include "ctl/view/arguments.h"

#include "common/base/shell.h"
#include "common/varlink/names.h"

#define PROGRAM "tracectl"

enum {
        OF_CHANGE = ASK_DIFF | ASK_CHANGE_FLAME | ASK_CHANGE_PROFILE,
        OF_STACKS = ASK_REPORT | ASK_FLAME | ASK_PROFILE | OF_CHANGE,
        OF_SAMPLES = OF_STACKS | ASK_TIMELINE,
        OF_SELECTION = OF_SAMPLES | ASK_PIN,
};

typedef enum ArgumentKind {
        ARGUMENT_LIST,
        ARGUMENT_VALUE,    /* the last one counts */
        ARGUMENT_OPTIONAL, /* the same; an empty one is "*" */
        ARGUMENT_SWITCH,
} ArgumentKind;

typedef struct Argument {
        const char *name; /* of the flag too */
        ArgumentKind kind;
        unsigned questions; /* to the others it makes no difference, so they leave it out */
} Argument;

static const Argument arguments[] = {
        { "since", ARGUMENT_VALUE, OF_SELECTION },
        { "until", ARGUMENT_VALUE, OF_SELECTION },
        { "last", ARGUMENT_VALUE, OF_SELECTION },
        { "pin", ARGUMENT_VALUE, OF_SELECTION },
        { "only", ARGUMENT_LIST, OF_SELECTION },
        { "pid", ARGUMENT_LIST, OF_SELECTION },
        { "tid", ARGUMENT_LIST, OF_SELECTION },
        { "comm", ARGUMENT_LIST, OF_SELECTION },
        { "unit", ARGUMENT_LIST, OF_SELECTION },
        { "cgroup", ARGUMENT_LIST, OF_SELECTION },
        { "container", ARGUMENT_LIST, OF_SELECTION },
        { "host", ARGUMENT_LIST, OF_SELECTION },
        { "focus", ARGUMENT_LIST, OF_SELECTION },
        { "ignore", ARGUMENT_LIST, OF_SELECTION },
        { "native", ARGUMENT_SWITCH, OF_SELECTION },
        { "time", ARGUMENT_VALUE, OF_SAMPLES },
        { "memory", ARGUMENT_VALUE, OF_SAMPLES },
        { "event", ARGUMENT_VALUE, OF_SAMPLES },
        { "weight", ARGUMENT_VALUE, OF_SAMPLES },
        { "fold", ARGUMENT_LIST, OF_STACKS },
        { "base-since", ARGUMENT_VALUE, OF_CHANGE },
        { "base-until", ARGUMENT_VALUE, OF_CHANGE },
        { "by", ARGUMENT_VALUE, ASK_TIMELINE | ASK_FLAME | ASK_PROFILE | ASK_CHANGE_FLAME },
        { "buckets", ARGUMENT_VALUE, ASK_TIMELINE },
        { "step", ARGUMENT_VALUE, ASK_TIMELINE },
        { "limit", ARGUMENT_VALUE, ASK_TIMELINE | ASK_REPORT | ASK_DIFF },
        { "inclusive", ARGUMENT_SWITCH, ASK_REPORT | ASK_DIFF },
        { "callers", ARGUMENT_VALUE, ASK_REPORT },
        { "callees", ARGUMENT_VALUE, ASK_REPORT },
        { "lines", ARGUMENT_OPTIONAL, ASK_REPORT },
        { "format", ARGUMENT_VALUE, ASK_PROFILE | ASK_CHANGE_PROFILE },
        { "name", ARGUMENT_VALUE, ASK_PIN },
};

static const Argument *find_argument(const char *name) {
        FOREACH_ARRAY(argument, arguments, ELEMENTSOF(arguments))
                if (streq(argument->name, name))
                        return argument;
        return NULL;
}

static void add_word(ViewCommand *command, const char *word) {
        buffer_append(&command->words, word, strlen(word) + 1);
        shell_append_word(&command->text, word);
}

/* The child gets one word, so no value can pass for a flag or an input. `joint` is how it is shown. */
static void add_flag(ViewCommand *command, const char *name, char joint, const char *value) {
        buffer_printf(&command->words, "--%s%s%s", name, value ? "=" : "", value ?: "");
        buffer_append_u8(&command->words, 0);

        buffer_printf(&command->text, " --%s", name);
        size_t space = command->text.size;
        if (value)
                shell_append_word(&command->text, value);
        if (value && !command->text.failed)
                command->text.data[space] = (uint8_t) joint;
}

static void add_argument(ViewCommand *command, const Argument *argument, const WebRequest *request) {
        const char *last = web_request_argument(request, argument->name);
        if (!last)
                return;

        if (argument->kind == ARGUMENT_LIST) {
                ARRAY_FOREACH(given, &request->arguments)
                        if (streq(given->name, argument->name))
                                add_flag(command, given->name, ' ', given->value);
        } else if (argument->kind == ARGUMENT_VALUE)
                add_flag(command, argument->name, ' ', last);
        else if (argument->kind == ARGUMENT_OPTIONAL)
                add_flag(command, argument->name, '=', *last ? last : "*");
        else if (!streq(last, "false") && !streq(last, "0"))
                add_flag(command, argument->name, ' ', NULL);
}

/* A timeline that needs no names is far quicker without them. A pin may have a focus of its own. */
static bool needs_names(Question question, const WebRequest *request) {
        return (question & OF_STACKS) ||
               (question == ASK_TIMELINE &&
                (web_request_argument(request, "focus") || web_request_argument(request, "ignore") ||
                 web_request_argument(request, "pin")));
}

static void add_own_flags(ViewCommand *command, const View *view, Question question,
                          const WebRequest *request) {
        const Invocation *invocation = view->invocation;

        if (needs_names(question, request))
                ARRAY_FOREACH(flag, &invocation->typed)
                        if (startswith(flag->name, "symbols"))
                                add_flag(command, flag->name, ' ', flag->text);
        if (question & OF_CHANGE)
                ARRAY_FOREACH(input, &view->base_inputs)
                        add_flag(command, "base", ' ', input->path);
        if (view_shows_daemon(view) && !streq(invocation->socket_path, DEFAULT_SOCKET_PATH))
                add_flag(command, "socket", ' ', invocation->socket_path);
}

int view_command_init(ViewCommand *command, const View *view, const char *const *opening, Question question,
                      const WebRequest *request, const char *output_path, Error *error) {
        ARRAY_FOREACH(given, &request->arguments)
                if (!find_argument(given->name))
                        return error_set(error, ERROR_USAGE,
                                         "\"%.100s\" is not an argument that a request takes.", given->name);

        buffer_append(&command->words, PROGRAM, sizeof PROGRAM);
        buffer_append_text(&command->text, PROGRAM);
        while (*opening)
                add_word(command, *opening++);
        FOREACH_ARRAY(argument, arguments, ELEMENTSOF(arguments))
                if (argument->questions & question)
                        add_argument(command, argument, request);
        add_own_flags(command, view, question, request);

        if (output_path) {
                buffer_append(&command->words, "--output=-", sizeof "--output=-");
                buffer_append_text(&command->text, " -o");
                shell_append_word(&command->text, output_path);
        } else
                add_flag(command, "json", ' ', NULL);
        ARRAY_FOREACH(input, &view->inputs)
                add_word(command, input->path);
        return buffer_text(&command->text) ? buffer_status(&command->words) : -ENOMEM;
}

void view_command_deinit(ViewCommand *command) {
        buffer_deinit(&command->words);
        buffer_deinit(&command->text);
}

/* "03:10" and "5min ago" are of the moment and the time zone in which they were typed. */
static const char *settled_text(const Invocation *invocation, const TypedFlag *flag) {
        if (streq(flag->name, "since") || streq(flag->name, "until"))
                return json_member_text(invocation->job_parameters, flag->name);
        return flag->text ?: "";
}

bool view_add_first_selection(const Invocation *invocation, cJSON *selection) {
        ARRAY_FOREACH(flag, &invocation->typed) {
                const Argument *argument = find_argument(flag->name);
                if (!argument)
                        continue;

                if (argument->kind != ARGUMENT_LIST)
                        cJSON_DeleteItemFromObjectCaseSensitive(selection, flag->name);
                cJSON *values =
                        json_member(selection, flag->name) ?: cJSON_AddArrayToObject(selection, flag->name);
                if (!json_add_text(values, NULL, settled_text(invocation, flag)))
                        return false;
        }
        return true;
}
