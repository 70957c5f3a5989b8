#include "ctl/html/speedscope-files.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "common/base/io.h"
#include "common/base/programs.h"

#define MAX_FILE_BYTES (16 * MIB)

int speedscope_find_folder(Error *error, char **ret_path) {
        _cleanup_free_ char *page = NULL;
        const char *chosen = getenv("NETTRACED_SPEEDSCOPE");
        char *path;

        int r = chosen ? 0 : find_view_page(error, &page);
        if (r < 0)
                return r;
        if (asprintf(&path, "%s%s", chosen ?: page, chosen ? "" : "/speedscope") < 0)
                return -ENOMEM;
        *ret_path = path;
        return 0;
}

static int append_file(DIR *folder, const char *name, Buffer *content) {
        _cleanup_close_ int fd = openat(dirfd(folder), name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        int r = fd < 0 ? negative_errno() : read_all(fd, MAX_FILE_BYTES, content);
        return r < 0 ? r : buffer_text(content) ? 0 : -ENOMEM;
}

/* Its files have a hash in their names. */
static int append_match(DIR *folder, const char *glob, Buffer *content) {
        rewinddir(folder);
        for (const struct dirent *entry; (entry = readdir(folder));)
                if (fnmatch(glob, entry->d_name, 0) == 0)
                        return append_file(folder, entry->d_name, content);
        return -ENOENT;
}

static int read_folder(DIR *folder, SpeedscopeFiles *files) {
        buffer_append_text(&files->licences, "speedscope\n\n");
        /* The npm package has it at its top. */
        int r = append_file(folder, "LICENSE", &files->licences);
        if (r == -ENOENT)
                r = append_file(folder, "../../LICENSE", &files->licences);
        buffer_append_text(&files->licences, "\n\nIts font, Source Code Pro\n\n");
        return r ?: append_match(folder, "source-code-pro.LICENSE*", &files->licences)
                 ?: append_match(folder, "speedscope-*.js", &files->script)
                 ?: append_match(folder, "speedscope-*.css", &files->style)
                 ?: append_match(folder, "*.woff2", &files->font);
}

/* Such text would end its element early, or keep it from ending. */
static bool can_be_inlined(const Buffer *content) {
        const char *text = (const char *) content->data;
        return !strcasestr(text, "</script") && !strcasestr(text, "</style") && !strstr(text, "<!--");
}

int speedscope_files_read(SpeedscopeFiles *files, Error *error) {
        _cleanup_free_ char *path = NULL;
        int r = speedscope_find_folder(error, &path);
        if (r < 0)
                return r;

        _cleanup_(closedirp) DIR *folder = opendir(path);
        r = folder ? read_folder(folder, files) : negative_errno();
        if (r < 0)
                return error_set(
                        error, r,
                        "html is made of speedscope, which cannot be read from %s: %m. " SPEEDSCOPE_REMEDY
                        " --format svg needs none of that.",
                        path);
        if (!can_be_inlined(&files->script) || !can_be_inlined(&files->style))
                return error_set(error, -EINVAL,
                                 "the speedscope in %s can't be put inside a page. " SPEEDSCOPE_REMEDY, path);
        return 0;
}

void speedscope_files_deinit(SpeedscopeFiles *files) {
        buffer_deinit(&files->script);
        buffer_deinit(&files->style);
        buffer_deinit(&files->font);
        buffer_deinit(&files->licences);
}
