#include "convert/read/profiles/calls.h"

void calls_deinit(Calls *calls) {
        ARRAY_DEINIT(&calls->nodes);
        id_map_deinit(&calls->callees);
}

bool calls_advance(Calls *calls, uint64_t now, int64_t samples) {
        if (now < calls->now)
                return false;
        if (calls->current != 0)
                weight_add(
                        &calls->nodes.items[calls->current - 1].weight,
                        (Weight){ samples >= 0 ? (uint64_t) samples : now > calls->now, now - calls->now });
        calls->now = now;
        return true;
}

int calls_begin(Calls *calls, uint32_t location) {
        uint64_t key = (uint64_t) calls->current << 32 | location,
                 known = id_map_get_number(&calls->callees, key);

        if (known == 0 && (ARRAY_APPEND(&calls->nodes, (CallNode){ calls->current, location }) < 0 ||
                           id_map_put_number(&calls->callees, key, calls->nodes.count) < 0))
                return -ENOMEM;
        calls->current = (uint32_t) (known ?: calls->nodes.count);
        return 0;
}

bool calls_end(Calls *calls, uint32_t location) {
        if (calls->current == 0 || calls->nodes.items[calls->current - 1].location != location)
                return false;
        calls->current = calls->nodes.items[calls->current - 1].caller;
        return true;
}

int calls_finish(const Calls *calls, Profile *profile, uint32_t thread, Error *error) {
        const CallNode *nodes = calls->nodes.items;

        if (calls->current != 0)
                return error_set(error, -EBADMSG, "is damaged: it has a call that never ends");
        for (uint32_t leaf = 1; leaf <= calls->nodes.count; leaf++) {
                Weight weight = nodes[leaf - 1].weight;
                if (weight.samples == 0 && weight.value == 0)
                        continue;

                for (uint32_t node = leaf; node != 0; node = nodes[node - 1].caller)
                        if (ARRAY_APPEND(&profile->stack, nodes[node - 1].location) < 0)
                                return -ENOMEM;
                int r = profile_add(profile, thread, weight, error);
                if (r < 0)
                        return r;
        }
        return 0;
}
