/* The root folders of processes that have one other than ours: containers and chroots. Each is held with its
 * mount namespace, so that paths in it still resolve after its last process has gone. */
#pragma once

#include "common/base/id-map.h"

/* Only `references` ever changes, so workers may read the rest. */
typedef struct Root {
        size_t references;
        uint64_t key;
        int fd, namespace_fd;
        char prefix[]; /* where /proc says that it lies: empty but for a chroot */
} Root;

/* Zeroed, it is empty. It holds no references. */
typedef struct Roots {
        IdMap by_key;
        uint64_t own_key;
} Roots;

void roots_deinit(Roots *roots);

/* A new reference to a thread's root; NULL if that is ours, or if the thread is gone. */
Root *roots_open(Roots *roots, uint32_t tid);
void roots_release(Roots *roots, Root *root);

/* /proc gives a chroot's paths from outside it, and perf's records from inside. This gives the latter. */
const char *root_inner_path(const Root *root, const char *path);
