#include "daemon/runtimes/source-folders.h"

#include <fcntl.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/paths.h"

#define MAX_KEY_BYTES (512 * KIB)
#define MAX_ENTRIES 8192
/* Reading may take a tenth of the loop's time, and half a second at once. */
#define TIME_SHARE 10
#define MAX_BURST_NS (500 * NS_PER_MS)

typedef struct Question {
        SourceFolders *folders;
        const Root *root;
        uint32_t uid;
} Question;

typedef struct Listing {
        Errand errand;
        int root_fd;
        FolderContent content;
        const char *extension;
        char path[]; /* and then the extension */
} Listing;

static void forget(SourceFolders *folders) {
        interner_deinit(&folders->keys);
        ARRAY_DEINIT(&folders->contents);
}

void source_folders_deinit(SourceFolders *folders) {
        forget(folders);
        roots_deinit(&folders->roots);
}

static void list_folder(Errand *errand) {
        Listing *listing = (Listing *) errand;
        int fd = open_in_root(listing->root_fd, listing->path, O_RDONLY | O_DIRECTORY);
        _cleanup_(closedirp) DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
        if (!folder) {
                closep(&fd);
                return;
        }

        const struct dirent *entry;
        for (size_t count = 0; count < MAX_ENTRIES && (entry = readdir(folder)); count++)
                folder_content_add(&listing->content, entry->d_name, listing->extension);
}

static void discard_listing(Errand *errand) {
        closep(&((Listing *) errand)->root_fd);
        free(errand);
}

static int list(const Question *question, const char *path, const char *extension, FolderContent *ret) {
        SourceFolders *folders = question->folders;
        int64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (folders->busy_until_ns - start_ns > TIME_SHARE * MAX_BURST_NS)
                return -EBUSY;

        size_t path_bytes = strlen(path) + 1, extension_bytes = strlen(extension) + 1;
        Listing *listing = malloc(sizeof *listing + path_bytes + extension_bytes);
        if (!listing)
                return -ENOMEM;

        *listing = (Listing){ .errand = { .run = list_folder, .discard = discard_listing },
                              .root_fd = question->root ? fcntl(question->root->fd, F_DUPFD_CLOEXEC, 0)
                                                        : open("/", O_PATH | O_DIRECTORY | O_CLOEXEC) };
        memcpy(listing->path, path, path_bytes);
        listing->extension = memcpy(listing->path + path_bytes, extension, extension_bytes);

        int r = errands_run(folders->roots.errands, OBSTACLE_USER, question->uid, &listing->errand);
        int64_t spent_ns = clock_now_ns(CLOCK_MONOTONIC) - start_ns;
        folders->busy_until_ns = MAX(folders->busy_until_ns, start_ns) + TIME_SHARE * spent_ns;
        if (r < 0)
                return r;

        *ret = listing->content;
        discard_listing(&listing->errand);
        return 0;
}

static FolderContent read_folder(const char *path, const char *extension, void *userdata) {
        const Question *question = userdata;
        SourceFolders *folders = question->folders;
        _cleanup_(buffer_deinit) Buffer key = { 0 };
        FolderContent content = { 0 };
        uint32_t number;

        buffer_append_u64(&key, question->root ? question->root->key : 0);
        buffer_printf(&key, "%s%s", extension, path);
        if (!key.failed && interner_find(&folders->keys, key.data, key.size, &number))
                return folders->contents.items[number];
        if (list(question, path, extension, &content) < 0 || key.failed)
                return content;

        if (folders->keys.bytes.size > MAX_KEY_BYTES)
                forget(folders);
        if (interner_put(&folders->keys, key.data, key.size, &number) < 0 ||
            ARRAY_APPEND(&folders->contents, content) < 0)
                forget(folders);
        return content;
}

void source_folders_cut(SourceFolders *folders, const Root *root, uint32_t uid, Bytes path, Buffer *module) {
        module_path_cut(path, read_folder, &(Question){ .folders = folders, .root = root, .uid = uid },
                        module);
}
