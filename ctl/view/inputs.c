#include "ctl/view/inputs.h"

#include <sys/stat.h>

#include "common/base/buffer.h"
#include "common/base/hash.h"
#include "common/base/paths.h"

/* 0 for a folder, as a store grows without changing its past, and for what is gone, which a command explains.
 */
static uint64_t version_of(const char *path) {
        struct stat status;
        if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
                return 0;

        const uint64_t facts[] = { status.st_ino, (uint64_t) status.st_size, (uint64_t) status.st_mtim.tv_sec,
                                   (uint64_t) status.st_mtim.tv_nsec };
        return hash_bytes(facts, sizeof facts, 0) | 1;
}

/* A child has other descriptors, so /dev/stdin must become the name of its file. Other links stay. */
static char *make_whole(const char *path) {
        if (startswith(path, "/dev/") || startswith(path, "/proc/self/"))
                return realpath(path, NULL);
        if (path[0] == '/')
                return strdup(path);

        _cleanup_free_ char *folder = getcwd(NULL, 0);
        if (!folder || streq(path, "."))
                return TAKE_PTR(folder);
        return path_join(streq(folder, "/") ? "" : folder, startswith(path, "./") ?: path);
}

int view_inputs_add(ViewInputs *inputs, const char *path) {
        _cleanup_free_ char *whole = make_whole(path);
        if (!whole)
                return negative_errno();

        uint64_t version = version_of(whole);
        return ARRAY_APPEND(inputs, (ViewInput){ TAKE_PTR(whole), version });
}

void view_inputs_deinit(ViewInputs *inputs) {
        ARRAY_FOREACH(input, inputs)
                free(input->path);
        ARRAY_DEINIT(inputs);
}

void view_inputs_note_versions(const ViewInputs *inputs) {
        ARRAY_FOREACH(input, inputs)
                input->version = version_of(input->path);
}

bool view_inputs_warn_of_changes(const ViewInputs *inputs, cJSON *warnings) {
        ARRAY_FOREACH(input, inputs) {
                _cleanup_(buffer_deinit) Buffer text = { 0 };
                uint64_t version = version_of(input->path);
                if (version == 0 || version == input->version)
                        continue;

                buffer_printf(&text,
                              "%s has changed since the page was loaded, so its parts may disagree. Reload "
                              "the page.",
                              input->path);
                if (!buffer_text(&text) || !json_add_text(warnings, NULL, buffer_text(&text)))
                        return false;
        }
        return true;
}
