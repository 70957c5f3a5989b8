/* The part that export, convert and record share: choose the format and the file, run Export into it, and
 * tell the user what was written. */
#pragma once

#include "convert/read/sources/sources.h"
#include "convert/write/formats/formats.h"
#include "ctl/cli/output-file.h"
#include "ctl/cli/verb.h"
#include "ctl/html/speedscope-page.h"

typedef struct Profile {
        const OutputFormat *format;
        char *path; /* NULL until it is named for the host and the time */
        OutputFile file;
        SpeedscopePage page; /* for html */
} Profile;

#define PROFILE_NONE ((Profile){ .file = OUTPUT_FILE_NONE, .page = SPEEDSCOPE_PAGE_NONE })

/* Checks the flags and the output, before any work is done. Without -o, the file is named for `input_path`
 * if that is not NULL. The caller deinits the profile, whatever the result. */
int profile_open(Profile *profile, Invocation *invocation, const char *input_path, Error *error);
void profile_deinit(Profile *profile);

/* Refuses an ending that promises another format. profile_write() does too, but perhaps after much work. */
int profile_check_name(const Profile *profile, Error *error);

/* From `sources`, or from the daemon if that is NULL. */
int profile_write(Profile *profile, const Invocation *invocation, Sources *sources, Error *error,
                  cJSON **ret_result);

/* Prints the result of profile_write(). */
int profile_announce(const Profile *profile, const Invocation *invocation, cJSON *result);
