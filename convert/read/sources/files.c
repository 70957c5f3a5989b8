#include "convert/read/sources/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/paths.h"
#include "common/base/text.h"
#include "common/store/layout.h"

#define STDIN_NAME "standard input"
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NOCTTY)

static int cannot_open(const char *path, int code, Error *error) {
        return error_set(error, code, "cannot open %s: %m. %s", path,
                         abs(code) == EACCES ? "Run this as a user who may read it." : "Check the path.");
}

/* A daemon that closes a chunk gives it a new name, with the same start. */
static int open_closed_since(const Source *source) {
        _cleanup_free_ char *folder =
                strndup(source->name, (size_t) (path_basename(source->name) - source->name));
        _cleanup_close_ int dir_fd = folder ? open(folder, OPEN_FLAGS | O_DIRECTORY) : -1;
        StoreChunks chunks = { 0 };
        int fd = -1;

        if (dir_fd >= 0 && store_list_chunks(dir_fd, &chunks) == 0)
                ARRAY_FOREACH(chunk, &chunks)
                        if (fd < 0 && chunk->start_ns == source->span.start_ns)
                                fd = openat(dir_fd, store_chunk_name(chunk).text, OPEN_FLAGS);
        ARRAY_DEINIT(&chunks);
        return fd < 0 ? -ENOENT : fd;
}

static int open_source(Sources *sources, Source *source, Error *error, int *ret_fd, uint64_t *ret_max_bytes) {
        int fd = open(source->name, OPEN_FLAGS);
        if (fd < 0)
                fd = errno == ENOENT && source->in_store && source->growing ? open_closed_since(source)
                                                                            : negative_errno();
        if (fd < 0)
                return cannot_open(source->name, fd, error);
        *ret_fd = fd;
        *ret_max_bytes = UINT64_MAX;
        return 0;
}

/* Reads as far as its start time. What can be opened again is closed until its turn. Takes the descriptor. */
static int add_by_content(Sources *sources, const char *name, int fd, bool can_reopen, bool in_store,
                          Error *error) {
        _cleanup_(source_deinit) Source source = {
                .name = strdup(name),
                .growing = endswith(name, STORE_OPEN_SUFFIX),
                .in_store = in_store,
        };
        if (!source.name) {
                closep(&fd);
                return -ENOMEM;
        }

        int r = input_new(fd, UINT64_MAX, &sources->catalog, &sources->options, error, &source.input);
        if (r < 0)
                return source_explain(&source, r, error);
        source.span = input_span(source.input);
        if (can_reopen && !input_awaits_options(source.input))
                input_free(TAKE_PTR(source.input));
        return sources_add(sources, &source);
}

static char *chunk_path(const ListedFolder *folder, Span span) {
        return path_join(
                folder->path,
                store_chunk_name(&(StoreChunk){ .start_ns = span.start_ns, .end_ns = span.end_ns }).text);
}

static int find_chunks(Sources *sources, Span window, Error *error) {
        ARRAY_FOREACH(folder, &sources->folders)
                ARRAY_FOREACH(chunk, &folder->chunks) {
                        if (chunk->start_ns >= window.end_ns || chunk->end_ns <= window.start_ns)
                                continue;
                        Source source = { .name = chunk_path(folder, *chunk),
                                          .span = *chunk,
                                          .end_known = true,
                                          .in_store = true,
                                          .folder = (uint32_t) (folder - sources->folders.items) + 1 };
                        if (sources_add(sources, &source) < 0)
                                return -ENOMEM;
                        sources->unlisted_count--;
                }
        return 0;
}

static int add_folder_entry(Sources *sources, ListedFolder *folder, const struct dirent *entry,
                            Error *error) {
        const char *name = entry->d_name;
        StoreChunk chunk;
        bool is_chunk = store_chunk_parse_name(name, &chunk);

        if (is_chunk && !chunk.open && entry->d_type == DT_REG) {
                Span span = { .start_ns = chunk.start_ns, .end_ns = chunk.end_ns };
                sources->held = span_union(sources->held, span);
                sources->unlisted_count++;
                return ARRAY_APPEND(&folder->chunks, span);
        }

        _cleanup_free_ char *path = path_join(folder->path, name);
        struct stat status;
        if (!path)
                return -ENOMEM;
        if (is_chunk)
                return sources_add(sources,
                                   &(Source){
                                           .name = TAKE_PTR(path),
                                           .span = { .start_ns = chunk.start_ns, .end_ns = chunk.end_ns },
                                           .end_known = !chunk.open,
                                           .growing = chunk.open,
                                           .in_store = true,
                                   });
        if (name[0] == '.' || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
                return 0;

        /* It may be a chunk that was renamed, or no trace at all. */
        int fd = open(path, OPEN_FLAGS);
        if (fd < 0)
                return cannot_open(path, errno, error);
        int r = add_by_content(sources, path, fd, true, true, error);
        if (r != -EMEDIUMTYPE && r != -ENOMSG)
                return r;
        error->message[0] = 0;
        return 0;
}

static bool starts_within_a_chunk(const Source *source, const ListedFolder *folder, const Source *all,
                                  size_t count) {
        ARRAY_FOREACH(chunk, &folder->chunks)
                if (chunk->start_ns <= source->span.start_ns && source->span.start_ns < chunk->end_ns)
                        return true;
        FOREACH_ARRAY(chunk, all, count)
                if (chunk->name && (chunk->end_known || chunk->growing) &&
                    chunk->span.start_ns <= source->span.start_ns &&
                    (chunk->growing || source->span.start_ns < chunk->span.end_ns))
                        return true;
        return false;
}

static bool has_no_times(const Source *source) {
        return source->span.start_ns == 0 && source->span.end_ns == 1;
}

/* An unpacked chunk or an export that lies in the store has the samples of the chunks beside it. So may a
 * profile that has no times to tell by. */
static void drop_copies(Sources *sources, const ListedFolder *folder, size_t first) {
        Source *all = sources->list.items + first;
        size_t count = sources->list.count - first;
        bool has_traces = folder->chunks.count > 0;

        FOREACH_ARRAY(source, all, count)
                has_traces |= !has_no_times(source);
        FOREACH_ARRAY(source, all, count) {
                if (source->end_known || source->growing || source->input ||
                    !(has_no_times(source) ? has_traces : starts_within_a_chunk(source, folder, all, count)))
                        continue;
                warnings_add(&sources->warnings, "%s is left out, as %s. Name it by itself to read it.",
                             source->name,
                             has_no_times(source)
                                     ? "it has no times, and may have been made from a trace beside it"
                                     : "a chunk beside it covers the same time");
                source_deinit(source);
        }
        sources->list.count = first;
        FOREACH_ARRAY(source, all, count)
                if (source->name)
                        sources->list.items[sources->list.count++] = *source;
}

static int add_folder(Sources *sources, const char *folder, Error *error) {
        _cleanup_(closedirp) DIR *dir = opendir(folder);
        if (!dir)
                return cannot_open(folder, errno, error);

        if (ARRAY_APPEND(&sources->folders, (ListedFolder){ 0 }) < 0)
                return -ENOMEM;
        ListedFolder *listed = &sources->folders.items[sources->folders.count - 1];
        listed->path = strdup(folder);
        if (!listed->path || ARRAY_RESERVE(&sources->list, 1) < 0)
                return -ENOMEM;

        size_t count_before = sources->list.count;
        for (;;) {
                errno = 0;
                const struct dirent *entry = readdir(dir);
                if (!entry && errno != 0)
                        return cannot_open(folder, errno, error);
                if (!entry)
                        break;

                int r = add_folder_entry(sources, listed, entry, error);
                if (r < 0)
                        return r;
        }
        if (sources->list.count == count_before && listed->chunks.count == 0)
                return error_set(error, -ENODATA, "%s holds no chunks, so there are no samples in it.",
                                 folder);
        drop_copies(sources, listed, count_before);

        size_t others = 0;
        FOREACH_ARRAY(source, sources->list.items + count_before, sources->list.count - count_before) {
                source->folder = (uint32_t) sources->folders.count;
                others += !source->end_known && !source->growing;
        }
        if (others > 1)
                warnings_add(&sources->warnings,
                             "%s holds %zu traces that are not a store's chunks, and all are added up. If "
                             "one was made from another, name the files instead.",
                             folder, others);
        return 0;
}

static int add_path(Sources *sources, const char *path, Error *error) {
        bool is_stdin = streq(path, "-");
        const char *name = is_stdin ? STDIN_NAME : path;
        if (is_stdin && isatty(STDIN_FILENO))
                return error_set(error, -ENOTTY,
                                 "standard input is a terminal. Pipe a trace in, or name a file.");

        ARRAY_FOREACH(source, &sources->list)
                if (is_stdin && streq(source->name, STDIN_NAME))
                        return error_set(error, -EALREADY,
                                         "standard input can be read only once. Give one \"-\".");

        struct stat status;
        _cleanup_close_ int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : open(path, OPEN_FLAGS);
        if (fd < 0 || fstat(fd, &status) < 0)
                return cannot_open(name, errno, error);
        if (S_ISDIR(status.st_mode) && !is_stdin)
                return add_folder(sources, path, error);
        return add_by_content(sources, name, TAKE_FD(fd), S_ISREG(status.st_mode) && !is_stdin, false, error);
}

int files_init(Sources *sources, char *const *paths, size_t path_count, int64_t now_ns, Error *error) {
        int r = sources_init(sources, now_ns);
        sources->find = find_chunks;
        sources->open = open_source;

        for (size_t i = 0; r == 0 && i < path_count; i++) {
                r = add_path(sources, paths[i], error);
                if (r == -ENOMSG && (sources_count(sources) > 0 || i + 1 < path_count)) {
                        warnings_add(&sources->warnings, "%s", error->message);
                        error->message[0] = 0;
                        r = 0;
                }
        }
        if (r == 0 && path_count == 1 && sources->folders.count > 0)
                sources->noun = "the store";
        return r;
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
        return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Spares looking at each chunk of a long store. */
static bool may_be_chunk(const char *path, const struct stat *file) {
        _cleanup_free_ char *own_path = path ? realpath(path, NULL) : NULL;
        StoreChunk chunk;
        return file->st_size > 0 &&
               (file->st_nlink > 1 || !own_path || store_chunk_parse_name(path_basename(own_path), &chunk));
}

bool files_include(const Sources *sources, const char *path, const struct stat *file) {
        struct stat status;

        ARRAY_FOREACH(source, &sources->list) {
                bool is_stdin = source->input && streq(source->name, STDIN_NAME);
                if ((is_stdin ? fstat(STDIN_FILENO, &status) : stat(source->name, &status)) == 0 &&
                    is_same_file(&status, file))
                        return true;
        }
        if (sources->unlisted_count == 0 || !may_be_chunk(path, file))
                return false;

        ARRAY_FOREACH(folder, &sources->folders)
                ARRAY_FOREACH(chunk, &folder->chunks) {
                        _cleanup_free_ char *name = chunk_path(folder, *chunk);
                        if (name && stat(name, &status) == 0 && is_same_file(&status, file))
                                return true;
                }
        return false;
}

int files_init_chunk(Sources *sources, const char *name, int fd, Error *error) {
        int r = sources_init(sources, clock_now_ns(CLOCK_REALTIME));
        if (r < 0)
                return r;

        r = add_by_content(sources, name, fcntl(fd, F_DUPFD_CLOEXEC, 3), false, true, error);
        if (r == 0 || r == -ENOMEM)
                return r;
        log_warning("%s", error_text(error, r));
        return -ENOMSG;
}
