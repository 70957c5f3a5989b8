#include "daemon/capture/sampler/family-walk.h"

#include "common/base/id-map.h"
#include "daemon/base/procfs.h"

/* What starts during one walk is found by the next. After that, all inherit from their parents. */
#define MAX_WALKS 3

/* A parent joins before its children are listed, so none slips between. Returns how much was new. */
static int walk_once(const PidList *roots, JoinProcess *join, void *userdata, Error *error, PidList *found) {
        int added = 0;

        found->count = 0;
        if (pid_list_extend(found, roots) < 0)
                return -ENOMEM;

        _cleanup_(id_map_deinit) IdMap visited = { 0 };
        for (size_t i = 0; i < found->count; i++) {
                uint32_t pid = found->items[i];
                if (id_map_get_number(&visited, pid))
                        continue;

                int r = join(pid, userdata, error);
                if (r < 0)
                        return r;
                added += r;
                if (id_map_put_number(&visited, pid, true) < 0 || procfs_list_children(pid, found) == -ENOMEM)
                        return -ENOMEM;
        }
        return added;
}

int family_walk(const PidList *roots, JoinProcess *join, void *userdata, Error *error, PidList *found) {
        int r = 1;

        for (int walk = 0; walk < MAX_WALKS && r > 0; walk++)
                r = walk_once(roots, join, userdata, error, found);
        return MIN(r, 0);
}
