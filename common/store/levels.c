#include "common/store/levels.h"

#include "common/nettrace/payload.h"

/* This many pids and values fit one payload. */
#define MAX_VALUES_IN_EVENT ((size_t) 4000)

// clang-format off
#define NUMBERS(name) { name, NETTRACE_TYPE_ARRAY, NETTRACE_TYPE_VARUINT }
// clang-format on

const LevelType level_types[LEVEL_KIND_COUNT] = {
        [LEVEL_RESIDENT] = { .name = "resident", .unit = UNIT_BYTES, .label = "resident memory" },
        [LEVEL_POOL_QUEUE] = { .name = "threadpool-queue", .unit = UNIT_COUNT, .label = "thread pool queue" },
        [LEVEL_POOL_THREADS] = { .name = "threadpool-threads",
                                 .unit = UNIT_COUNT,
                                 .label = "thread pool threads" },
};

static const NettraceField level_fields[] = {
        TEXT("Name"),    NUMBER("Holder"), NUMBER("Groups"),    NUMBER("LastsNs"),
        NUMBER("AgeNs"), NUMBER("PastNs"), NUMBER("Low"),       NUMBER("High"),
        NUMBER("Mean"),  NUMBER("Rest"),   NUMBERS("PidSteps"), NUMBERS("Values"),
};

const NettraceEventType level_event_type = { .provider = NETTRACED_PROVIDER,
                                             .id = NETTRACED_LEVEL,
                                             .name = "Level",
                                             .fields = level_fields,
                                             .field_count = ELEMENTSOF(level_fields) };

static void append_level(Buffer *payload, const Level *level, const LevelValue *values, size_t count) {
        const LevelPast *past = &level->past;
        const uint64_t numbers[] = { level->holder, level->groups,     level->lasts_ns,
                                     level->age_ns, past->duration_ns, past->low,
                                     past->high,    past->mean,        past->rest };

        payload_append_text(payload, bytes_of_text(level_types[level->kind].name));
        FOREACH_ARRAY(number, numbers, ELEMENTSOF(numbers))
                buffer_append_uleb(payload, *number);
        buffer_append_u16(payload, (uint16_t) count);
        for (size_t i = 0; i < count; i++)
                buffer_append_uleb(payload, values[i].pid - (i > 0 ? values[i - 1].pid : 0));
        buffer_append_u16(payload, (uint16_t) count);
        FOREACH_ARRAY(each, values, count)
                buffer_append_uleb(payload, each->value);
}

void level_append_own(Buffer *payload, LevelKind kind, uint64_t value, uint64_t lasts_ns) {
        append_level(payload, &(Level){ .kind = kind, .holder = LEVEL_OWN_PROCESS, .lasts_ns = lasts_ns },
                     &(LevelValue){ .value = value }, 1);
}

int level_write_holder(NettraceWriter *writer, int64_t time_ns, const LevelHolder *holder) {
        static const NettraceField fields[] = { NUMBER("Id"), TEXT("Name"), TEXT("Program"), TEXT("Cgroup") };
        static const NettraceEventType type = { .provider = NETTRACED_PROVIDER,
                                                .id = NETTRACED_LEVEL_HOLDER,
                                                .name = "LevelHolder",
                                                .fields = fields,
                                                .field_count = ELEMENTSOF(fields) };

        Buffer *payload = nettrace_writer_payload(writer);
        buffer_append_uleb(payload, holder->id);
        payload_append_text(payload, holder->name);
        payload_append_text(payload, holder->program);
        payload_append_text(payload, holder->cgroup);
        return payload_add_event(writer, &type, &(NettraceOrigin){ .timestamp_ns = time_ns }, payload);
}

int level_write(NettraceWriter *writer, int64_t time_ns, const Level *level, const LevelValue *values,
                size_t count) {
        int r = 0;

        for (size_t first = 0; first < count && r >= 0; first += MAX_VALUES_IN_EVENT) {
                Buffer *payload = nettrace_writer_payload(writer);
                append_level(payload, level, values + first, MIN(count - first, MAX_VALUES_IN_EVENT));
                r = payload_add_event(writer, &level_event_type, &(NettraceOrigin){ .timestamp_ns = time_ns },
                                      payload);
        }
        return r;
}

LevelHolder level_read_holder(Cursor *payload) {
        LevelHolder holder;
        holder.id = cursor_uleb(payload);
        holder.name = payload_read_text(payload);
        holder.program = payload_read_text(payload);
        holder.cgroup = payload_read_text(payload);
        return holder;
}

Level level_read(Cursor *payload) {
        Bytes name = payload_read_text(payload);
        Level level = { 0 };
        LevelPast *past = &level.past;
        uint64_t *numbers[] = { &level.holder, &level.groups,      &level.lasts_ns,
                                &level.age_ns, &past->duration_ns, &past->low,
                                &past->high,   &past->mean,        &past->rest };

        while (level.kind < LEVEL_KIND_COUNT && !bytes_equal_text(name, level_types[level.kind].name))
                level.kind++;
        FOREACH_ARRAY(number, numbers, ELEMENTSOF(numbers))
                **number = cursor_uleb(payload);
        return level;
}

static void skip_numbers(Cursor *payload, size_t count) {
        while (count-- > 0 && !payload->failed)
                (void) cursor_uleb(payload);
}

LevelValues level_read_values(Cursor *payload) {
        LevelValues values = { .left = cursor_u16(payload) };

        values.pid_steps = *payload;
        skip_numbers(payload, values.left);
        if (cursor_u16(payload) != values.left)
                cursor_fail(payload);
        values.values = *payload;
        skip_numbers(payload, values.left);
        return payload->failed ? (LevelValues){ 0 } : values;
}

bool level_values_next(LevelValues *values, LevelValue *ret) {
        if (values->left == 0)
                return false;

        values->left--;
        values->pid += (uint32_t) cursor_uleb(&values->pid_steps);
        *ret = (LevelValue){ .pid = values->pid, .value = cursor_uleb(&values->values) };
        return true;
}
