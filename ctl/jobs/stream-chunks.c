#include "ctl/jobs/stream-chunks.h"

#include <stdio.h>
#include <sys/stat.h>

#include "common/base/paths.h"
#include "ctl/cli/output-file.h"
#include "ctl/cli/print.h"
#include "ctl/jobs/follow.h"

static int write_to_stdout(const FollowedChunk *chunk, void *userdata, Error *error, FollowRetry *ret_retry) {
        int r = followed_chunk_copy(chunk, STDOUT_FILENO);
        return r < 0 ? error_set(error, r, "cannot write to standard output: %m.") : 0;
}

static int write_to_folder(const FollowedChunk *chunk, void *userdata, Error *error, FollowRetry *ret_retry) {
        const Invocation *invocation = userdata;
        _cleanup_(output_file_deinit) OutputFile file = OUTPUT_FILE_NONE;
        _cleanup_free_ char *path = path_join(invocation->output_path, chunk->name);
        _cleanup_json_ cJSON *line = cJSON_CreateObject();

        int r = path ? output_file_open(path, error, &file) : -ENOMEM;
        if (r < 0)
                return r;
        r = followed_chunk_copy(chunk, file.fd);
        if (r < 0)
                return error_set(error, r, "cannot write %s: %m. Free some space, and start again.", path);
        r = output_file_commit(&file, path, error);
        if (r < 0)
                return r;

        if (!json_add_text(line, "path", path) || !json_add_text(line, "cursor", chunk->name) ||
            !json_add_text(line, "host", chunk->host) || !json_add_time(line, "start", chunk->start_ns) ||
            !json_add_time(line, "end", chunk->end_ns) ||
            !json_add_integer(line, "bytes", (int64_t) chunk->size_bytes))
                return -ENOMEM;
        if (!invocation->json)
                (void) puts(path);
        else if (print_json(line) < 0)
                return -ENOMEM;
        return fflush(stdout) != 0 ? error_set(error, errno, "cannot write to standard output: %m.") : 0;
}

int stream_chunks(const Invocation *invocation, Error *error) {
        const char *folder = invocation->output_path;
        bool to_stdout = !folder || streq(folder, "-");
        struct stat status;

        if (cJSON_GetArraySize(invocation->job_parameters) >
                    (json_member(invocation->job_parameters, "since") != NULL) ||
            cJSON_GetArraySize(invocation->symbol_parameters) > 0)
                return error_set(error, ERROR_USAGE,
                                 "--follow gives the chunks as they are, so of a selection and a format it "
                                 "takes only --since.");
        if (to_stdout && (invocation->json || isatty(STDOUT_FILENO)))
                return error_set(error, ERROR_USAGE,
                                 "the chunks are binary. Send them to a pipe without --json, or name a "
                                 "folder with -o.");
        if (!to_stdout && mkdir(folder, 0777) < 0 && (stat(folder, &status) < 0 || !S_ISDIR(status.st_mode)))
                return error_set(error, -ENOTDIR,
                                 "%s is not a folder, and cannot be made. With --follow, -o names a folder.",
                                 folder);

        return follow_run(&(Follow){ .name = "follow",
                                     .cursor_path = json_member_text(invocation->own_parameters, "cursor"),
                                     .take = to_stdout ? write_to_stdout : write_to_folder,
                                     .userdata = (void *) invocation },
                          invocation, error);
}
