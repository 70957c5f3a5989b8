#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "convert/job/request.h"
#include "convert/read/sources/files.h"
#include "ctl/cli/print.h"
#include "ctl/cli/times.h"
#include "ctl/jobs/call.h"

static void print_findings(const cJSON *result) {
        const cJSON *damaged = json_member(result, "damaged"), *chunk;

        cJSON_ArrayForEach(chunk, damaged) {
                print_text(json_member_text(chunk, "name"));
                printf(": ");
                print_text(json_member_text(chunk, "problem"));
                if (json_member(chunk, "usableUntil"))
                        printf("; usable up to %s\n", member_local_time(chunk, "usableUntil").text);
                else
                        printf("; nothing of it is usable\n");
        }
        printf("%" PRId64 " of %" PRId64 " chunks are whole; %" PRId64 " samples can be read.\n",
               json_member_integer(result, "chunks") - json_member_integer(result, "damagedCount"),
               json_member_integer(result, "chunks"), json_member_integer(result, "samples"));
}

static int check_are_folders(const Invocation *invocation, Error *error) {
        struct stat status;

        FOREACH_ARRAY(path, invocation->operands, invocation->operand_count)
                if (streq(*path, "-") || (stat(*path, &status) >= 0 && !S_ISDIR(status.st_mode)))
                        return error_set(error, ERROR_USAGE,
                                         "%s is not a store's folder. A report reads all of a trace, and "
                                         "so checks it." HINT_LINE "tracectl report",
                                         *path);
        return 0;
}

static int run(Invocation *invocation, Error *error) {
        _cleanup_(sources_deinit) Sources sources = { 0 };
        _cleanup_json_ cJSON *result = NULL;
        bool has_inputs = invocation->operand_count > 0;

        int r = check_are_folders(invocation, error);
        if (r == 0 && has_inputs)
                r = files_init(&sources, invocation->operands, invocation->operand_count, invocation->now_ns,
                               error);
        if (r < 0)
                return r;
        r = call_job(invocation, METHOD_VERIFY, has_inputs ? &sources : NULL, -1, error, &result);
        if (r < 0)
                return r;

        if (invocation->json)
                r = print_json(result);
        else
                print_findings(result);
        if (r < 0)
                return r;

        int64_t damaged = json_member_integer(result, "damagedCount");
        if (damaged > 0)
                return error_set(error, -EBADMSG,
                                 "%" PRId64
                                 " %s damaged. Exports use what is usable, and retention removes %s in turn. "
                                 "Check the disk: see `journalctl -k`.",
                                 damaged, damaged == 1 ? "chunk is" : "chunks are",
                                 damaged == 1 ? "it" : "them");
        return 0;
}

const Verb verify_verb = {
        .name = "verify",
        .synopsis = "[STORE]...",
        .summary = "Check that every chunk of a store is whole",
        .details =
                "Reads each chunk to its end and checks its checksum; it changes nothing. With no STORE it\n"
                "asks the daemon. It exits with 1 if a chunk is damaged.",
        .examples = "  tracectl verify\n"
                    "  tracectl verify /mnt/backup/nettraced\n",
        .operands = OPERANDS_INPUTS,
        .run = run,
};
