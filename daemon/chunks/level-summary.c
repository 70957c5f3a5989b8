#include "daemon/chunks/level-summary.h"

int holder_put(Interner *holders, const Holder *holder, uint32_t *ret_id) {
        _cleanup_(buffer_deinit) Buffer key = { 0 };

        buffer_append_u8(&key, (uint8_t) holder->groups);
        buffer_append(&key, holder->name, strlen(holder->name) + 1);
        buffer_append(&key, holder->program, strlen(holder->program) + 1);
        buffer_append_text(&key, holder->cgroup);
        return key.failed ? -ENOMEM : interner_put(holders, key.data, key.size, ret_id);
}

Holder holder_get(const Interner *holders, uint32_t id) {
        const char *key = interner_get_text(holders, id);
        Holder holder = { .groups = (uint8_t) key[0], .name = key + 1 };

        holder.program = holder.name + strlen(holder.name) + 1;
        holder.cgroup = holder.program + strlen(holder.program) + 1;
        return holder;
}

int holder_write(NettraceWriter *writer, int64_t time_ns, const Holder *holder, uint32_t id) {
        const char *program = streq(holder->program, holder->name) ? "" : holder->program;

        return level_write_holder(writer, time_ns,
                                  &(LevelHolder){ .id = id + 1,
                                                  .name = bytes_of_text(holder->name),
                                                  .program = bytes_of_text(program),
                                                  .cgroup = bytes_of_text(holder->cgroup) });
}

void level_summary_deinit(LevelSummary *summary) {
        interner_deinit(&summary->holders);
        ARRAY_DEINIT(&summary->levels);
}

int level_summary_set(LevelSummary *summary, NettraceWriter *writer, int64_t time_ns, const Holder *holder,
                      uint64_t value) {
        uint32_t id;
        int is_new = holder_put(&summary->holders, holder, &id);
        if (is_new < 0 || (is_new && (ARRAY_APPEND(&summary->levels, (SummedLevel){ 0 }) < 0 ||
                                      holder_write(writer, time_ns, holder, id) < 0)))
                return -ENOMEM;

        SummedLevel *level = &summary->levels.items[id];
        if (!is_new && value == level->value)
                return 0;
        if (!level->has_changed)
                *level = (SummedLevel){ .has_changed = true, .first_ns = time_ns, .low = UINT64_MAX };
        else if (time_ns > level->last_ns) {
                level->integral += (__uint128_t) level->value * (uint64_t) (time_ns - level->last_ns);
                level->low = MIN(level->low, level->value);
                level->high = MAX(level->high, level->value);
        }
        level->last_ns = time_ns;
        level->value = value;
        return 0;
}

static LevelPast past_of(const SummedLevel *level) {
        uint64_t duration_ns = (uint64_t) (level->last_ns - level->first_ns);
        if (duration_ns == 0)
                return (LevelPast){ 0 };

        return (LevelPast){ .duration_ns = duration_ns,
                            .low = level->low,
                            .high = level->high,
                            .mean = (uint64_t) (level->integral / duration_ns),
                            .rest = (uint64_t) (level->integral % duration_ns) };
}

int level_summary_end_slot(LevelSummary *summary, NettraceWriter *writer, int64_t time_ns) {
        for (uint32_t id = 0; id < summary->levels.count; id++) {
                SummedLevel *summed = &summary->levels.items[id];
                if (!TAKE_GENERIC(summed->has_changed, false))
                        continue;

                const Level level = { .kind = LEVEL_RESIDENT,
                                      .holder = id + 1,
                                      .groups = holder_get(&summary->holders, id).groups,
                                      .age_ns = (uint64_t) (time_ns - summed->last_ns),
                                      .past = past_of(summed) };
                int r = level_write(writer, time_ns, &level, &(LevelValue){ .value = summed->value }, 1);
                if (r < 0)
                        return r;
        }
        return 0;
}
