/* The input is a file given to `report --memory allocated` and `--memory live`. */
#include <stdio.h>

#include "convert/job/job.h"
#include "convert/job/request.h"
#include "convert/read/sources/files.h"
#include "tests/fuzz/fuzz.h"

static void report(char *path, const char *parameters_text) {
        _cleanup_(sources_deinit) Sources sources = { 0 };
        if (files_init(&sources, &path, 1, 0, &(Error){ 0 }) < 0)
                return;

        _cleanup_json_ cJSON *parameters = cJSON_Parse(parameters_text);
        _cleanup_json_ cJSON *reply = job_run(METHOD_REPORT, parameters, &sources, -1);
        const char *error = cJSON_GetStringValue(json_member(reply, "error"));
        if (!reply || (error && strstr(error, "InvalidParameter")))
                abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_close_ int fd = fuzz_input_file(data, size);
        char path[32];

        (void) snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        report(path, "{\"memory\": \"allocated\"}");
        report(path, "{\"memory\": \"live\"}");
        return 0;
}
