#include "daemon/store/saved-file.h"

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/paths.h"

static void run(DiskJob *job) {
        SavedFile *file = (SavedFile *) job;
        file->job_result = replace_file(file->path, file->current, strlen(file->current));
}

static void finish(DiskJob *job) {
        SavedFile *file = (SavedFile *) job;
        Error error = { 0 };

        free(TAKE_PTR(file->current));
        file->result = file->result ?: file->job_result;
        if (file->next)
                saved_file_replace(file, TAKE_PTR(file->next));
        else if (saved_file_check(file, &error) < 0)
                log_warning("%s", error.message);
}

int saved_file_init(SavedFile *file, Disk *disk, const char *folder, const char *name) {
        *file = (SavedFile){ .job = { .run = run, .finish = finish },
                             .disk = disk,
                             .path = path_join(folder, name) };
        return file->path ? 0 : -ENOMEM;
}

void saved_file_deinit(SavedFile *file) {
        free(TAKE_PTR(file->path));
}

void saved_file_replace(SavedFile *file, char *text) {
        free(TAKE_PTR(file->next));
        file->result = text ? 0 : -ENOMEM;
        if (file->current)
                file->next = text;
        else if ((file->current = text))
                disk_submit(file->disk, &file->job);
}

int saved_file_check(const SavedFile *file, Error *error) {
        if (file->result < 0)
                return error_set(error, file->result,
                                 "this change will not outlast a restart, as %s cannot be written: %m. Free "
                                 "some space and repeat it.",
                                 file->path);
        if (file->current)
                return error_set(
                        error, -EINPROGRESS,
                        "this change is in force, but will not outlast a restart until %s is written. "
                        "Its disk does not answer; check it.",
                        file->path);
        return 0;
}
