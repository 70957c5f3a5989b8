#include "ctl/jobs/state.h"

#include "ctl/cli/print.h"
#include "ctl/jobs/call.h"
#include "ctl/show/status.h"

void state_warn_of_note(const cJSON *state) {
        const char *note = json_member_text(state, "note");
        if (note)
                print_message(LOG_WARNING, note);
}

int state_change(const Invocation *invocation, const char *method, const cJSON *parameters, Error *error) {
        _cleanup_json_ cJSON *result = NULL;
        int r = call_daemon(invocation->socket_path, method, parameters, -1, error, &result);
        if (r < 0)
                return r;

        const cJSON *state = json_member(result, "state");
        if (invocation->json)
                return print_json(state);
        state_warn_of_note(state);
        return status_print_activity(state);
}
