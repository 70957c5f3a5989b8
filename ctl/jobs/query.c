#include "ctl/jobs/query.h"

#include <inttypes.h>

#include "common/base/log.h"
#include "convert/read/sources/files.h"
#include "ctl/cli/print.h"
#include "ctl/jobs/call.h"

int query_ask(const Invocation *invocation, const char *method, int output_fd, Error *error,
              cJSON **ret_result) {
        _cleanup_(sources_deinit) Sources sources = { 0 };
        bool has_inputs = invocation->operand_count > 0;

        int r = call_check_job(invocation, method, error);
        if (r == 0 && has_inputs)
                r = files_init(&sources, invocation->operands, invocation->operand_count, invocation->now_ns,
                               error);
        sources.is_compared = invocation->is_compared;
        return r < 0 ? r
                     : call_job(invocation, method, has_inputs ? &sources : NULL, output_fd, error,
                                ret_result);
}

int query_check_can_repeat(const Invocation *invocation, Error *error) {
        struct stat status;

        FOREACH_ARRAY(path, invocation->operands, invocation->operand_count)
                if (streq(*path, "-") ||
                    (stat(*path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
                        return error_set(error, ERROR_USAGE,
                                         "this reads its input more than once, which a pipe does not allow. "
                                         "Save it to a file first.");
        return 0;
}

int query_run(Invocation *invocation, const char *method, PrintTables print_tables, Error *error) {
        _cleanup_json_ cJSON *result = NULL;

        if (!invocation->json && !json_member(invocation->job_parameters, "limit") &&
            !json_add_integer(invocation->job_parameters, "limit", DEFAULT_ROWS))
                return -ENOMEM;

        int r = query_ask(invocation, method, -1, error, &result);
        if (r < 0)
                return r;

        int64_t unreadable = json_member_integer(result, "unreadableEvents");
        if (unreadable > 0)
                log_warning("%" PRId64 " of the runtime's events are too short for their kind, and were left "
                            "out. `tracectl events` shows them.",
                            unreadable);

        if (invocation->json)
                return print_json(result);
        print_tables(result, json_member_integer(invocation->job_parameters, "limit"));
        return 0;
}
