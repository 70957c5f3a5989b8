#include "daemon/capture/user-events/tracefs.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "common/base/io.h"
#include "common/base/text.h"
#include "daemon/opener/client.h"

#define TRACEFS "/sys/kernel/tracing"
/* A registration has at most 512 bytes. */
#define MAX_FILE_BYTES (64 * KIB)

/* The ABI of linux/user_events.h, which the headers of Linux before 6.4 lack. */
typedef struct __attribute__((packed)) Registration {
        uint32_t size;
        uint8_t enable_bit, enable_size;
        uint16_t flags;
        uint64_t enable_address, definition;
        uint32_t write_index;
} Registration;

typedef struct __attribute__((packed)) Unregistration {
        uint32_t size;
        uint8_t enable_bit, reserved[3];
        uint64_t enable_address;
} Unregistration;

#define REGISTER _IOWR('*', 0, Registration *)
#define UNREGISTER _IOW('*', 2, Unregistration *)

static int open_file(const char *path, int flags) {
        int fd = open(path, flags | O_CLOEXEC);
        return fd < 0 ? negative_errno() : fd;
}

int tracefs_check(Error *error) {
        struct statfs mounted;
        if (statfs(TRACEFS, &mounted) == 0 && mounted.f_type != TRACEFS_MAGIC)
                return error_set(error, -ENODEV,
                                 "user events cannot be recorded, as tracefs is not mounted. Run: mount -t "
                                 "tracefs tracefs " TRACEFS);

        _cleanup_close_ int fd = open_file(USER_EVENTS_DATA_PATH, O_PATH);
        if (fd == -ENOENT)
                return error_set(error, -EOPNOTSUPP,
                                 "user events cannot be recorded, as this kernel has no user_events. Boot "
                                 "Linux 6.4 or later, built with CONFIG_USER_EVENTS=y.");
        if (fd < 0)
                return error_set(error, fd,
                                 "user events cannot be recorded, as " TRACEFS
                                 " cannot be read: %m. Run as root, or with CAP_DAC_READ_SEARCH.");
        return 0;
}

int tracefs_open_data(void) {
        return opener_open(&(OpenerRequest){ .kind = OPEN_USER_EVENTS_DATA }, -1);
}

int tracefs_watch_data(uint32_t mask) {
        _cleanup_close_ int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        return fd < 0 || inotify_add_watch(fd, USER_EVENTS_DATA_PATH, mask) < 0 ? negative_errno()
                                                                                : TAKE_FD(fd);
}

static int open_in_events(const char *path, const char *file) {
        char whole[PATH_MAX];
        (void) snprintf(whole, sizeof whole, TRACEFS "/events/%s/%s", path, file);
        return open_file(whole, O_RDONLY);
}

static int list_group(const char *group, int (*visit)(const char *path, void *userdata), void *userdata) {
        _cleanup_close_ int fd = open_in_events(group, ".");
        if (fd < 0)
                return fd == -ENOENT ? 0 : fd; /* a group is there only while it has members */

        _cleanup_(closedirp) DIR *folder = fdopendir(fd);
        if (!folder)
                return negative_errno();
        TAKE_FD(fd);

        for (const struct dirent *entry; (entry = readdir(folder));) {
                char path[sizeof TRACEFS_MULTI_GROUP + NAME_MAX];

                /* The kernel lets a name have slashes, and with them it could stand for another's files. */
                if (entry->d_type != DT_DIR || streq(entry->d_name, ".") || streq(entry->d_name, "..") ||
                    strchr(entry->d_name, '/') || strlen(entry->d_name) > NAME_MAX)
                        continue;
                (void) snprintf(path, sizeof path, "%s%s", group, entry->d_name);
                int r = visit(path, userdata);
                if (r < 0)
                        return r;
        }
        return 0;
}

int tracefs_list(int (*visit)(const char *path, void *userdata), void *userdata) {
        int r = list_group(TRACEFS_PLAIN_GROUP, visit, userdata);
        return r < 0 ? r : list_group(TRACEFS_MULTI_GROUP, visit, userdata);
}

static int read_file(const char *path, const char *file, char **ret_text) {
        _cleanup_(buffer_deinit) Buffer text = { 0 };
        _cleanup_close_ int fd = open_in_events(path, file);

        int r = fd < 0 ? fd : read_all(fd, MAX_FILE_BYTES, &text);
        if (r < 0)
                return r == -ENODEV ? -ENOENT : r;
        if (!buffer_text(&text))
                return -ENOMEM;
        *ret_text = (char *) TAKE_PTR(text.data);
        return 0;
}

int tracefs_read_id(const char *path, uint64_t *ret) {
        _cleanup_free_ char *text = NULL;
        int r = read_file(path, "id", &text);
        return r < 0 ? r : parse_unsigned(text_trim(text), 1, UINT16_MAX, ret);
}

int tracefs_read_format(const char *path, char **ret_text) {
        return read_file(path, "format", ret_text);
}

int tracefs_register(const char *name, const char *fields) {
        _cleanup_(buffer_deinit) Buffer definition = { 0 };
        _cleanup_close_ int fd = tracefs_open_data();
        static uint32_t enabled; /* the kernel insists on a place for the bit */
        if (fd < 0)
                return fd;

        buffer_printf(&definition, "%s %s", name, fields);
        if (!buffer_text(&definition))
                return -ENOMEM;

        Registration registration = { .size = sizeof registration,
                                      .enable_size = sizeof enabled,
                                      .enable_address = (uintptr_t) &enabled,
                                      .definition = (uintptr_t) definition.data };
        Unregistration end_of_bit = { .size = sizeof end_of_bit, .enable_address = (uintptr_t) &enabled };
        if (ioctl(fd, REGISTER, &registration) < 0 || ioctl(fd, UNREGISTER, &end_of_bit) < 0)
                return negative_errno();
        return TAKE_FD(fd);
}
