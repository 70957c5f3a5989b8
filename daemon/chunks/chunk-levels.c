#include "daemon/chunks/chunk-levels.h"

typedef struct Share {
        uint32_t holder;
        LevelValue of;
} Share;

void chunk_levels_deinit(ChunkLevels *levels) {
        ID_MAP_FOREACH(entry, &levels->by_subject)
                free(entry->pointer);
        id_map_deinit(&levels->by_subject);
        interner_deinit(&levels->holders);
        ARRAY_DEINIT(&levels->sums);
}

static int tell(const ChunkLevels *levels, LevelOutlets outlets, int64_t time_ns, uint32_t id,
                const LevelValue *values, size_t count) {
        const Holder holder = holder_get(&levels->holders, id);
        const Level level = { .kind = LEVEL_RESIDENT, .holder = id + 1, .groups = holder.groups };

        chunk_summary_set_level(outlets.summary, time_ns, &holder, levels->sums.items[id]);
        chunk_summary_set_level(outlets.hour, time_ns, &holder, levels->sums.items[id]);
        return outlets.writer ? level_write(outlets.writer, time_ns, &level, values, count) : 0;
}

static int put_holder(ChunkLevels *levels, NettraceWriter *writer, int64_t time_ns, const Holder *holder,
                      uint32_t *ret_id) {
        if (ARRAY_RESERVE(&levels->sums, levels->sums.count + 1) < 0)
                return -ENOMEM;

        int r = holder_put(&levels->holders, holder, ret_id);
        if (r <= 0)
                return r;
        levels->sums.items[levels->sums.count++] = 0;
        return writer ? holder_write(writer, time_ns, holder, *ret_id) : 0;
}

static int compare_shares(const void *a, const void *b) {
        const Share *x = *(Share *const *) a, *y = *(Share *const *) b;
        return CMP(x->holder, y->holder) ?: CMP(x->of.pid, y->of.pid);
}

/* Drops the holders that have nothing left. If that fails, nothing has changed. */
static int renumber(ChunkLevels *levels, NettraceWriter *writer, int64_t time_ns) {
        _cleanup_(chunk_levels_deinit) ChunkLevels fresh = { 0 };
        _cleanup_free_ uint32_t *ids = calloc(levels->sums.count + 1, sizeof *ids);
        const Holder nobody = { .name = "", .program = "", .cgroup = "" };

        if (!ids || put_holder(&fresh, writer, time_ns, &nobody, &(uint32_t){ 0 }) < 0)
                return -ENOMEM;
        for (uint32_t id = 0; id < levels->sums.count; id++) {
                const Holder holder = holder_get(&levels->holders, id);
                if (levels->sums.items[id] == 0)
                        continue;
                if (put_holder(&fresh, writer, time_ns, &holder, &ids[id]) < 0)
                        return -ENOMEM;
                fresh.sums.items[ids[id]] = levels->sums.items[id];
        }
        ID_MAP_FOREACH(entry, &levels->by_subject) {
                Share *share = entry->pointer;
                share->holder = ids[share->holder];
        }
        SWAP(fresh.holders, levels->holders);
        SWAP(fresh.sums, levels->sums);
        return 0;
}

int chunk_levels_begin(ChunkLevels *levels, LevelOutlets outlets, int64_t time_ns) {
        size_t count = 0;
        _cleanup_free_ Share **shares = calloc(levels->by_subject.count + 1, sizeof(Share *));
        _cleanup_free_ LevelValue *values = calloc(levels->by_subject.count + 1, sizeof *values);
        if (!shares || !values || renumber(levels, outlets.writer, time_ns) < 0)
                return -ENOMEM;

        ID_MAP_FOREACH(entry, &levels->by_subject)
                shares[count++] = entry->pointer;
        qsort((void *) shares, count, sizeof(Share *), compare_shares);

        int r = tell(levels, outlets, time_ns, 0, &(LevelValue){ 0 }, 1);
        for (size_t i = 0, first = 0; i < count && r >= 0; i++) {
                values[i] = shares[i]->of;
                if (i + 1 < count && shares[i + 1]->holder == shares[i]->holder)
                        continue;
                r = tell(levels, outlets, time_ns, shares[i]->holder, values + first, i + 1 - first);
                first = i + 1;
        }
        return r;
}

static int change(ChunkLevels *levels, LevelOutlets outlets, int64_t time_ns, Share *share, uint64_t bytes) {
        levels->sums.items[share->holder] += bytes - TAKE_GENERIC(share->of.value, bytes);
        return tell(levels, outlets, time_ns, share->holder, &share->of, 1);
}

int chunk_levels_set(ChunkLevels *levels, LevelOutlets outlets, int64_t time_ns, const ResidentLevel *level) {
        if (level->bytes == 0) {
                _cleanup_free_ Share *gone = id_map_remove(&levels->by_subject, level->subject);
                return gone ? change(levels, outlets, time_ns, gone, 0) ?: 1 : 0;
        }

        uint32_t holder;
        int r = put_holder(levels, outlets.writer, time_ns, &level->holder, &holder);
        if (r < 0)
                return r;

        Share *share = id_map_get(&levels->by_subject, level->subject);
        if (!share) {
                share = malloc(sizeof *share);
                if (!share || id_map_put(&levels->by_subject, level->subject, share) < 0) {
                        free(share);
                        return -ENOMEM;
                }
                *share = (Share){ .holder = holder, .of.pid = level->pid };
        }
        if (share->holder == holder && share->of.value == level->bytes)
                return 0;

        int left = share->holder == holder ? 0 : change(levels, outlets, time_ns, share, 0);
        share->holder = holder;
        r = change(levels, outlets, time_ns, share, level->bytes);
        return left ?: r ?: 1;
}
