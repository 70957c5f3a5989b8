/* The root folders of processes that have one other than ours: containers and chroots. Each is held with its
 * mount namespace, so that paths in it still resolve after its last process has gone. */
#pragma once

#include "common/base/id-map.h"
#include "daemon/base/errands.h"

/* Only `references` ever changes, so workers may read the rest. */
typedef struct Root {
        size_t references;
        uint64_t key, mount_id;
        int fd, namespace_fd;
        char prefix[]; /* where /proc says that it lies: empty but for a chroot */
} Root;

/* Zeroed but for `errands`, it is empty. It holds no references. */
typedef struct Roots {
        Errands *errands;
        IdMap by_key;
        uint64_t own_key;
        uint64_t own_mount_ids[2]; /* of our root and of our program */
        uint32_t last_tid;
        uint64_t last_key;
        int64_t last_read_ns;
} Roots;

void roots_deinit(Roots *roots);

/* A new reference to a thread's root; NULL if that is ours, or if the thread is gone. */
Root *roots_open(Roots *roots, uint32_t tid);
void roots_release(Roots *roots, Root *root);

/* Whether holding a file of this mount can keep nobody from unmounting it: it is the root of a namespace, or
 * we run from it. `root` may be NULL. */
bool roots_mount_is_permanent(const Roots *roots, const Root *root, uint64_t mount_id);

/* /proc gives a chroot's paths from outside it, and perf's records from inside. This gives the latter. */
const char *root_inner_path(const Root *root, const char *path);
