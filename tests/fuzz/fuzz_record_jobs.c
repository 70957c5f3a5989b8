/* The input is a file given to `gcstats`, `jitstats`, `events`, each kind of `timeline`, and a report of an
 * event. */
#include <fcntl.h>
#include <stdio.h>

#include "convert/job/job.h"
#include "convert/job/request.h"
#include "convert/read/sources/files.h"
#include "tests/fuzz/fuzz.h"

static void run_job(const char *method, const char *flags, char *path, int output_fd) {
        _cleanup_(sources_deinit) Sources sources = { 0 };
        if (files_init(&sources, &path, 1, 0, &(Error){ 0 }) < 0)
                return;

        _cleanup_json_ cJSON *parameters = cJSON_Parse(flags);
        _cleanup_json_ cJSON *reply = job_run(method, parameters, &sources, output_fd);
        _cleanup_free_ char *text = cJSON_PrintUnformatted(reply);
        _cleanup_json_ cJSON *parsed = cJSON_Parse(text);
        if (!parsed)
                abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_close_ int fd = fuzz_input_file(data, size),
                            null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
        static const char *const sums[] = { "{\"event\":\"exceptions\"}", "{\"event\":\"contention\"}",
                                            "{\"event\":\"a:b\",\"weight\":\"n\"}" };
        char path[32];

        (void) snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        run_job(METHOD_GC_STATS, "{}", path, -1);
        run_job(METHOD_JIT_STATS, "{}", path, -1);
        run_job(METHOD_EVENTS, "{}", path, null_fd);
        run_job(METHOD_TIMELINE, size % 2 ? "{}" : "{\"time\":\"wall\"}", path, -1);
        run_job(METHOD_TIMELINE,
                size % 2 ? "{\"memory\":\"resident\",\"by\":\"unit\"}"
                         : "{\"memory\":\"resident\",\"by\":\"process\"}",
                path, -1);
        FOREACH_ARRAY(flags, sums, memmem(data, size, "a:b", strlen("a:b")) ? ELEMENTSOF(sums) : 0)
                run_job(METHOD_REPORT, *flags, path, -1);
        return 0;
}
