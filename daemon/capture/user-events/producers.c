#include "daemon/capture/user-events/producers.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>

#include "common/base/io.h"
#include "common/base/paths.h"
#include "common/base/text.h"
#include "opener/request.h"

/* Each holds up the daemon for a few microseconds. */
#define MAX_CENSUS_LINKS 30000
/* Past this, writers are forgotten until they write again, and nobody is a suspect. */
#define MAX_PRODUCERS 1024

/* By the link's text, since a stat could hang on another's file system. */
static int holds_data_file(uint32_t pid, size_t *links_left) {
        char path[PATH_MAX];
        (void) snprintf(path, sizeof path, "/proc/%u/fd", procfs_living_thread(pid, pid));

        _cleanup_(closedirp) DIR *folder = opendir(path);
        if (!folder)
                return errno == ENOENT || errno == ESRCH ? 0 : negative_errno();

        for (const struct dirent *entry; (entry = readdir(folder));) {
                if (entry->d_name[0] == '.')
                        continue;
                if (*links_left == 0)
                        return -E2BIG;
                (*links_left)--;

                ssize_t length = readlinkat(dirfd(folder), entry->d_name, path, sizeof path - 1);
                if (length < 0 && (errno == EACCES || errno == EPERM))
                        return negative_errno();
                path[MAX(length, 0)] = 0;
                if (streq(path_basename(path), path_basename(USER_EVENTS_DATA_PATH)))
                        return 1;
        }
        return 0;
}

void census_take(Census *census, const Targets *targets) {
        size_t links_left = MAX_CENSUS_LINKS;

        census->is_complete = targets_list_processes(targets, &census->in_scope) >= 0;
        census->is_of_whole_host = targets->whole_host;
        ARRAY_FOREACH(pid, &census->in_scope) {
                int r = holds_data_file(*pid, &links_left);
                if (r > 0)
                        r = id_map_put_number(&census->holders, *pid, true);
                census->is_complete &= r >= 0;
                if (r == -E2BIG)
                        return;
        }
}

void census_deinit(Census *census) {
        pid_list_deinit(&census->in_scope);
        id_map_deinit(&census->holders);
}

static bool is_holder(const Census *census, uint32_t pid) {
        if (census->is_complete)
                return id_map_get_number(&census->holders, pid) != 0;
        if (!census->is_of_whole_host && !pid_list_contains(&census->in_scope, pid))
                return false;

        size_t links_left = MAX_CENSUS_LINKS;
        int r = holds_data_file(pid, &links_left);
        return r < 0 ? kill((pid_t) pid, 0) == 0 || errno != ESRCH : r > 0;
}

void producers_deinit(Producers *producers) {
        id_map_deinit(&producers->last_write_by_pid);
        pid_list_deinit(&producers->suspects);
        *producers = (Producers){ 0 };
}

void producers_note_write(Producers *producers, uint32_t pid, int64_t time_ns) {
        if (producers->last_write_by_pid.count >= MAX_PRODUCERS)
                id_map_clear(&producers->last_write_by_pid);
        if (pid != 0)
                (void) id_map_put_number(&producers->last_write_by_pid, pid, (uint64_t) time_ns);
}

void producers_note_exec(Producers *producers, uint32_t pid, int64_t time_ns) {
        if ((int64_t) id_map_get_number(&producers->last_write_by_pid, pid) < time_ns)
                id_map_remove(&producers->last_write_by_pid, pid);
        ARRAY_FOREACH(suspect, &producers->suspects)
                if (*suspect == pid) {
                        producers->suspects.count = 0;
                        return;
                }
}

void producers_suspect(Producers *producers, const Census *census) {
        producers->suspects.count = 0;
        if (!census->is_complete || !census->is_of_whole_host || census->holders.count > MAX_PRODUCERS ||
            ARRAY_RESERVE(&producers->suspects, census->holders.count) < 0)
                return;
        ID_MAP_FOREACH(holder, &census->holders)
                producers->suspects.items[producers->suspects.count++] = (uint32_t) holder->key;
}

bool producers_remain(Producers *producers, const Census *census) {
        ID_MAP_FOREACH(writer, &producers->last_write_by_pid)
                if (is_holder(census, (uint32_t) writer->key))
                        return true;
        ARRAY_FOREACH(suspect, &producers->suspects)
                if (!is_holder(census, *suspect))
                        return false;
        return producers->suspects.count > 0;
}
