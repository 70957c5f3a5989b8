#include "ctl/jobs/profile.h"

#include <ctype.h>
#include <stdio.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "convert/job/request.h"
#include "convert/read/sources/files.h"
#include "ctl/cli/print.h"
#include "ctl/cli/times.h"
#include "ctl/jobs/call.h"
#include "ctl/show/totals.h"

#define MAX_HOST_BYTES 64

int profile_check_name(const Profile *profile, Error *error) {
        _cleanup_(buffer_deinit) Buffer known = { 0 };
        if (!profile->path || output_path_suits(profile->path, profile->format->name))
                return 0;

        output_format_append_endings(&known);
        if (!buffer_text(&known))
                return -ENOMEM;
        return error_set(error, ERROR_USAGE,
                         "the name %s promises a format that would not be written. The formats are %s. "
                         "Choose one of those endings.",
                         profile->path, (const char *) known.data);
}

static int choose_format(Profile *profile, Invocation *invocation, Error *error) {
        cJSON *parameters = invocation->job_parameters;
        const char *name = json_member_text(parameters, "format"), *path = invocation->output_path ?: "";

        profile->format = name ? output_format_by_name(name)
                               : output_format_by_path(path) ?: output_format_default();
        if ((!name && !json_add_text(parameters, "format", profile->format->name)) ||
            !json_add_integer(parameters, "output", 0))
                return -ENOMEM;

        int r = profile->format && profile->format->is_page
                        ? speedscope_page_init(&profile->page, parameters, error)
                        : 0;
        return r ?: call_check_job(invocation, METHOD_EXPORT, error);
}

/* Leaves the path NULL for an input whose name says nothing, such as "-", "." or a pipe. */
static int name_for_input(Profile *profile, const char *input_path) {
        static const char *const suffixes[] = { "/", ".open", ".zst", ".nettrace" };
        _cleanup_free_ char *copy = strdup(input_path);
        struct stat status;
        if (!copy)
                return -ENOMEM;

        FOREACH_ARRAY(suffix, suffixes, ELEMENTSOF(suffixes))
                while (endswith(copy, *suffix))
                        copy[strlen(copy) - strlen(*suffix)] = 0;

        const char *stem = path_basename(copy);
        if (!*stem || *stem == '.' || streq(stem, "-") ||
            (stat(input_path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
                return 0;

        char *path;
        if (asprintf(&path, "%s%s", stem, profile->format->suffixes[0]) < 0)
                return -ENOMEM;
        profile->path = path;
        return 0;
}

/* The host's name comes from the trace, so only what is harmless in a file name is kept. */
static int name_for_result(Profile *profile, const cJSON *result) {
        const char *host = json_member_text(result, "host");
        int64_t since_ns = member_time_ns(result, "since");
        char stem[MAX_HOST_BYTES + 1], stamp[32] = "", *path;
        struct tm civil = { 0 };

        (void) snprintf(stem, sizeof stem, "%s", host && *host ? host : "profile");
        for (char *c = stem; *c; c++)
                if (!isalnum((unsigned char) *c) && (c == stem || !strchr(".-", *c)))
                        *c = '_';
        if (time_is_date(since_ns) && localtime_r(&(time_t){ since_ns / NS_PER_SEC }, &civil))
                (void) strftime(stamp, sizeof stamp, "-%Y%m%dT%H%M%S", &civil);

        if (asprintf(&path, "%s%s%s", stem, stamp, profile->format->suffixes[0]) < 0)
                return -ENOMEM;
        profile->path = path;
        return 0;
}

int profile_open(Profile *profile, Invocation *invocation, const char *input_path, Error *error) {
        int r = choose_format(profile, invocation, error);
        if (r < 0)
                return r;

        if (invocation->output_path) {
                profile->path = strdup(invocation->output_path);
                r = profile->path ? 0 : -ENOMEM;
        } else if (input_path)
                r = name_for_input(profile, input_path);
        if (r < 0)
                return r;
        r = output_file_open(profile->path, error, &profile->file);
        if (r < 0)
                return r;

        if (profile->file.is_stdout && invocation->json)
                return error_set(
                        error, ERROR_USAGE,
                        "--json and the profile can't both go to standard output. Name a file with -o.");
        if (profile->format->binary && isatty(profile->file.fd))
                return error_set(
                        error, ERROR_USAGE,
                        "%s is binary, and the output is a terminal. Redirect it, or name a file with -o.",
                        profile->format->name);
        return 0;
}

void profile_deinit(Profile *profile) {
        output_file_deinit(&profile->file);
        speedscope_page_deinit(&profile->page);
        free(TAKE_PTR(profile->path));
}

static int refuse_input(const Profile *profile, const Sources *sources, Error *error) {
        struct stat status;
        if (!sources || !profile->path ||
            (profile->file.in_place ? fstat(profile->file.fd, &status) : stat(profile->path, &status)) < 0 ||
            !S_ISREG(status.st_mode) ||
            !files_include(sources, profile->file.in_place ? NULL : profile->path, &status))
                return 0;
        return error_set(error, -EEXIST,
                         "%s is an input, and would be overwritten. Choose another file with -o.",
                         profile->file.is_stdout ? "standard output" : profile->path);
}

int profile_write(Profile *profile, const Invocation *invocation, Sources *sources, Error *error,
                  cJSON **ret_result) {
        _cleanup_json_ cJSON *result = NULL;

        int r = refuse_input(profile, sources, error) ?: profile_check_name(profile, error);
        if (r < 0)
                return r;
        bool is_page = profile->format->is_page;
        r = call_job(invocation, METHOD_EXPORT, sources,
                     is_page ? profile->page.profile_fd : profile->file.fd, error, &result);
        if (r >= 0 && is_page)
                r = speedscope_page_write(&profile->page, profile->file.fd, result, error);
        if (r < 0)
                return r;
        if (!profile->path) {
                r = name_for_result(profile, result);
                if (r < 0)
                        return r;
                r = refuse_input(profile, sources, error);
                if (r < 0)
                        return r;
        }
        r = output_file_commit(&profile->file, profile->path, error);
        if (r < 0)
                return r;
        *ret_result = TAKE_PTR(result);
        return 0;
}

int profile_announce(const Profile *profile, const Invocation *invocation, cJSON *result) {
        if (invocation->json)
                return json_add_text(result, "output", profile->path) ? print_json(result) : -ENOMEM;

        log_info("wrote %s (%s): %s.", profile->file.is_stdout ? "to standard output" : profile->path,
                 format_size((uint64_t) json_member_integer(result, "bytes")).text,
                 totals_describe(result).text);
        /* `record` has no flags that select. */
        if (!json_member(result, "commandStatus"))
                totals_suggest_processes(result);
        if (!profile->file.in_place)
                log_info("open it with %s", profile->format->viewer);
        return 0;
}
