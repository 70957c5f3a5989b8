/* A source that reads a file as the process writes it. The file may appear late, be rewritten or replaced,
 * and outlive the process. It is opened and parsed on workers. */
#pragma once

#include "daemon/runtimes/file-reading.h"
#include "daemon/runtimes/source.h"

typedef struct FollowedFile {
        RuntimeSource source;
        const char *advice_if_absent;
        Job job;
        FileReading reading;
        bool busy;
        int64_t job_ns;     /* when the latest job was sent */
        int64_t checked_ns; /* all that was written before this has been read */
        int64_t sampled_ns;
        int64_t deadline_ns; /* for catching up; or 0 */
        int64_t credit_bytes, credit_ns;
} FollowedFile;

/* The path is in the process's own root. */
void followed_file_open(RuntimeSource *source, const FileFormat *format, const char *path,
                        const char *advice_if_absent);

/* For the Runtime. */
void followed_file_deinit(RuntimeSource *source);
void followed_file_sampled(RuntimeSource *source, const CapturedRecord *sample);
int64_t followed_file_prepare(RuntimeSource *source, int64_t time_ns);
void followed_file_dispatch(RuntimeSource *source);
