#include <stdio.h>

#include "common/base/shell.h"
#include "convert/job/request.h"
#include "ctl/cli/hints.h"
#include "ctl/cli/print.h"
#include "ctl/cli/times.h"
#include "ctl/jobs/call.h"
#include "ctl/show/cells.h"

static void print_list(const cJSON *result) {
        const cJSON *pins = json_member(result, "pins"), *pin;

        cJSON_ArrayForEach(pin, pins) {
                printf("%s to %s %10s  ", member_local_time(pin, "since").text,
                       member_local_time(pin, "until").text, cell_size(pin, "bytes").text);
                print_text(json_member_text(pin, "name"));
                printf("%s%s\n", cJSON_IsTrue(json_member(pin, "automatic")) ? " (automatic)" : "",
                       cJSON_IsTrue(json_member(pin, "lesser")) ? " (lesser)" : "");
        }
        printf("Pins take %s of %s.\n", cell_size(result, "bytes").text, cell_size(result, "maxBytes").text);
}

static int print_new_pin(const cJSON *result) {
        _cleanup_(buffer_deinit) Buffer words = { 0 };
        const cJSON *pin = json_member(result, "pin");

        printf("pinned %s to %s (%s). ", member_local_time(pin, "since").text,
               member_local_time(pin, "until").text, cell_size(pin, "bytes").text);
        buffer_append_text(&words, "export --pin");
        shell_append_word(&words, json_member_text(pin, "name") ?: "");
        return hints_print("To see it", &words);
}

static int run(Invocation *invocation, Error *error) {
        const cJSON *flags = invocation->own_parameters;
        const char *name = json_member_text(flags, "name"), *removed = json_member_text(flags, "remove");
        bool is_automatic = json_member(flags, "automatic");
        cJSON *parameters = invocation->job_parameters;
        _cleanup_json_ cJSON *result = NULL;

        if ((name != NULL) + (removed != NULL) + invocation->list != 1 || json_member(parameters, "pin") ||
            (!name && (is_automatic || cJSON_GetArraySize(parameters) > 0)))
                return error_set(error, ERROR_USAGE,
                                 "pin takes --name with a selection, or else --list or --remove alone.");

        int r = call_check_job(invocation, METHOD_REPORT, error);
        if (r < 0)
                return r;
        cJSON_DeleteItemFromObjectCaseSensitive(parameters, "native"); /* a pin keeps all frames */
        if ((!invocation->list && !json_add_text(parameters, "name", name ?: removed)) ||
            (is_automatic && !json_add_bool(parameters, "automatic", true)))
                return -ENOMEM;

        r = call_daemon(invocation->socket_path,
                        name      ? "Pin"
                        : removed ? "RemovePin"
                                  : "ListPins",
                        parameters, -1, error, &result);
        if (r < 0 || invocation->json)
                return r < 0 ? r : print_json(result);
        if (invocation->list)
                print_list(result);
        return name ? print_new_pin(result) : 0;
}

const Verb pin_verb = {
        .name = "pin",
        .synopsis = "[SELECT] --name NAME | --list | --remove NAME",
        .summary = "Keep a window safe from retention",
        .details = "By default the last minute; a window may reach into the future. Pins have a quota of "
                   "their own,\n"
                   "MaxPinUse. The verbs that read the store take --pin NAME for its window and selection.",
        .examples = "  tracectl pin --since 03:05 --until 03:20 --name checkout-outage\n"
                    "  tracectl export --pin checkout-outage\n",
        .flags = FLAGS_SELECT | FLAGS_PIN,
        .run = run,
};
