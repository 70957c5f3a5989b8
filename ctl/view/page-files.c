#include "ctl/view/page-files.h"

#include <fcntl.h>

#include "common/base/io.h"
#include "common/base/paths.h"

int page_files_init(PageFiles *files, const char *folder) {
        _cleanup_(closedirp) DIR *dir = opendir(folder);
        if (!dir)
                return negative_errno();

        for (const struct dirent *entry; (entry = readdir(dir));) {
                _cleanup_close_ int path_fd = openat(dirfd(dir), entry->d_name, O_PATH | O_CLOEXEC);
                _cleanup_close_ int fd = path_fd < 0 ? negative_errno() : reopen_regular_file(path_fd);
                if (fd == -EBADFD || fd == -ENOENT)
                        continue;
                if (fd < 0)
                        return fd;

                _cleanup_free_ char *name = strdup(entry->d_name);
                if (!name || ARRAY_APPEND(files, (PageFile){ TAKE_PTR(name), TAKE_FD(fd) }) < 0)
                        return -ENOMEM;
        }
        return 0;
}

void page_files_deinit(PageFiles *files) {
        ARRAY_FOREACH(file, files) {
                free(file->name);
                closep(&file->fd);
        }
        ARRAY_DEINIT(files);
}

static const char *content_type_of(const char *path) {
        static const char *const types[][2] = {
                { ".html", "text/html; charset=utf-8" },
                { ".js", "text/javascript" },
                { ".css", "text/css" },
                { ".wasm", "application/wasm" },
                { ".svg", "image/svg+xml" },
                { ".txt", "text/plain; charset=utf-8" },
                { ".png", "image/png" },
                { ".woff2", "font/woff2" },
        };

        for (size_t i = 0; i < ELEMENTSOF(types); i++)
                if (endswith(path, types[i][0]))
                        return types[i][1];
        return "application/octet-stream";
}

const PageFile *page_files_find(const PageFiles *files, const char *name) {
        ARRAY_FOREACH(file, files)
                if (streq(file->name, name))
                        return file;
        return NULL;
}

WebReply page_files_serve(const PageFiles *files, const char *name, const char *policy) {
        const PageFile *file = page_files_find(files, name);
        if (!file)
                return web_reply_with_text(404, "text/plain", "There is no such file.\n");

        return (WebReply){ .status = 200,
                           .content_type = content_type_of(name),
                           .policy = policy,
                           .fd = reopen_regular_file(file->fd) };
}
