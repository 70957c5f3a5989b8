#include "convert/read/perf-data/fields.h"

#include "common/unwind/frame-rule.h"

#define WORD_BYTES sizeof(uint64_t)
#define BRANCH_BYTES (3 * WORD_BYTES)
#define BRANCH_HAS_COUNTERS (1U << 19)
#define SAMPLE_ID_FIELDS                                                                                 \
        (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | \
         PERF_SAMPLE_IDENTIFIER)

/* Each of these fields takes one word. */
static uint64_t bytes_of(uint64_t fields) {
        return (uint64_t) __builtin_popcountll(fields) * WORD_BYTES;
}

static uint64_t read_if(Cursor *body, uint64_t present) {
        return present ? cursor_u64(body) : 0;
}

static Cursor split_items(Cursor *body, uint64_t count, uint64_t item_bytes) {
        return cursor_split(body, MIN(count, UINT16_MAX) * item_bytes);
}

/* perf sees to it that the id has the same place in the records of all events. */
static uint64_t read_id(uint64_t type, const PerfDataRecord *record) {
        Cursor body = record->body;
        bool has_identifier = type & PERF_SAMPLE_IDENTIFIER;

        if (!has_identifier && !(type & PERF_SAMPLE_ID))
                return 0;
        if (record->head.type != PERF_RECORD_SAMPLE)
                cursor_seek(&body,
                            body.size - WORD_BYTES -
                                    (has_identifier
                                             ? 0
                                             : bytes_of(type & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU))));
        else if (!has_identifier)
                cursor_skip(&body, bytes_of(type & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                                    PERF_SAMPLE_ADDR)));
        return cursor_u64(&body);
}

static void read_origin_fields(Cursor *body, uint64_t type, PerfOrigin *origin) {
        uint64_t ids = read_if(body, type & PERF_SAMPLE_TID);

        origin->pid = (uint32_t) ids;
        origin->tid = ids >> 32 == PERF_NO_ID ? origin->pid : (uint32_t) (ids >> 32);
        origin->time_ns = read_if(body, type & PERF_SAMPLE_TIME);
        cursor_skip(body, bytes_of(type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
        origin->cpu = (uint32_t) read_if(body, type & PERF_SAMPLE_CPU);
        if (origin->time_ns == UINT64_MAX)
                origin->time_ns = 0;
        if (origin->time_ns >= PERF_MAX_TIME_NS)
                cursor_fail(body);
}

/* Leaves `body` after them, for a sample. */
static void read_origin(const PerfDataHeader *header, const PerfDataRecord *record, Cursor *body,
                        PerfOrigin *ret, uint64_t *ret_address) {
        bool is_sample = record->head.type == PERF_RECORD_SAMPLE;
        const PerfAttribute *first = perf_header_find_attribute(header, 0);

        *ret = (PerfOrigin){ 0 };
        if (!first || (!is_sample && !first->kernel.sample_id_all))
                return;
        ret->attribute = perf_header_find_attribute(header, read_id(first->kernel.sample_type, record));
        if (!ret->attribute)
                return;

        uint64_t type = ret->attribute->kernel.sample_type;
        if (is_sample) {
                cursor_skip(body, bytes_of(type & PERF_SAMPLE_IDENTIFIER));
                *ret_address = read_if(body, type & PERF_SAMPLE_IP);
        } else {
                type &= SAMPLE_ID_FIELDS;
                cursor_seek(body, body->size - bytes_of(type));
        }
        read_origin_fields(body, type, ret);
}

bool perf_fields_read_origin(const PerfDataHeader *header, const PerfDataRecord *record, PerfOrigin *ret) {
        Cursor body = record->body;
        uint64_t address;

        read_origin(header, record, &body, ret, &address);
        return !body.failed;
}

static Cursor split_counters(Cursor *body, uint64_t format) {
        uint64_t times = bytes_of(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)),
                 each = WORD_BYTES + bytes_of(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));

        if (!(format & PERF_FORMAT_GROUP))
                return cursor_split(body, times + each);

        uint64_t count = cursor_u64(body);
        cursor_skip(body, times);
        return split_items(body, count, each);
}

bool perf_fields_next_counter(PerfDataSample *sample, uint64_t *ret_id, uint64_t *ret_count) {
        uint64_t format = sample->origin.attribute->kernel.read_format;
        Cursor *counters = &sample->counters;

        *ret_count = cursor_u64(counters);
        if (!(format & PERF_FORMAT_GROUP))
                cursor_skip(counters, bytes_of(format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                         PERF_FORMAT_TOTAL_TIME_RUNNING)));
        *ret_id = read_if(counters, format & PERF_FORMAT_ID);
        cursor_skip(counters, bytes_of(format & PERF_FORMAT_LOST));
        return !counters->failed;
}

static Cursor split_branches(Cursor *body, uint64_t branch_type) {
        uint64_t count = cursor_u64(body);

        cursor_skip(body, bytes_of(branch_type & PERF_SAMPLE_BRANCH_HW_INDEX));
        Cursor branches = split_items(body, count, BRANCH_BYTES);
        (void) split_items(body, count, bytes_of(branch_type & BRANCH_HAS_COUNTERS));
        return branches;
}

static void read_stack(Cursor *body, PerfDataSample *sample) {
        Cursor room = cursor_split(body, cursor_u64(body));
        uint64_t copied_bytes = read_if(body, room.size);

        sample->fills_stack_copy = copied_bytes > 0 && copied_bytes >= room.size;
        sample->stack = cursor_split(&room, MIN(copied_bytes, room.size));
}

static uint64_t read_cgroup(Cursor *body, const struct perf_event_attr *event) {
        uint64_t type = event->sample_type;

        cursor_skip(body, bytes_of(type & (PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC |
                                           PERF_SAMPLE_TRANSACTION)));
        if (read_if(body, type & PERF_SAMPLE_REGS_INTR) != PERF_SAMPLE_REGS_ABI_NONE)
                cursor_skip(body, bytes_of(event->sample_regs_intr));
        cursor_skip(body, bytes_of(type & PERF_SAMPLE_PHYS_ADDR));
        return cursor_u64(body);
}

bool perf_fields_read_sample(const PerfDataHeader *header, const PerfDataRecord *record,
                             PerfDataSample *ret) {
        Cursor body = record->body, none = cursor_make(NULL, 0, 0);

        *ret = (PerfDataSample){ .mode = record->head.misc & PERF_RECORD_MISC_CPUMODE_MASK,
                                 .counters = none,
                                 .chain = none,
                                 .raw = none,
                                 .branches = none,
                                 .registers = none,
                                 .stack = none };
        read_origin(header, record, &body, &ret->origin, &ret->address);
        if (!ret->origin.attribute)
                return false;

        const struct perf_event_attr *event = &ret->origin.attribute->kernel;
        uint64_t type = event->sample_type;
        ret->period = type & PERF_SAMPLE_PERIOD ? cursor_u64(&body) : event->freq ? 0 : event->sample_period;
        if (type & PERF_SAMPLE_READ)
                ret->counters = split_counters(&body, event->read_format);
        if (type & PERF_SAMPLE_CALLCHAIN)
                ret->chain = split_items(&body, cursor_u64(&body), WORD_BYTES);
        if (type & PERF_SAMPLE_RAW)
                ret->raw = cursor_split(&body, cursor_u32(&body));
        if (type & PERF_SAMPLE_BRANCH_STACK)
                ret->branches = split_branches(&body, event->branch_sample_type);
        ret->register_abi = read_if(&body, type & PERF_SAMPLE_REGS_USER);
        if (ret->register_abi != PERF_SAMPLE_REGS_ABI_NONE)
                ret->registers = cursor_split(&body, bytes_of(event->sample_regs_user));
        if (type & PERF_SAMPLE_STACK_USER)
                read_stack(&body, ret);
        if (type & PERF_SAMPLE_CGROUP)
                ret->cgroup = read_cgroup(&body, event);
        return !body.failed;
}

/* MAX_REGISTERS for one that unwinding has no use for. */
static unsigned dwarf_number(Architecture architecture, unsigned bit) {
        /* ax, bx, cx, dx, si, di, bp, sp and ip; then flags and segments; from bit 16, r8 to r15. */
        static const uint8_t first_of_x86[] = { 0, 3, 2, 1, 4, 5, 6, 7, 16 };

        if (architecture == ARCHITECTURE_AARCH64)
                return MIN(bit, (unsigned) MAX_REGISTERS);
        return bit < ELEMENTSOF(first_of_x86) ? first_of_x86[bit]
               : bit >= 16 && bit < 24        ? bit - 8
                                              : MAX_REGISTERS;
}

void perf_fields_read_context(const PerfDataSample *sample, Architecture architecture, UserContext *ret) {
        Cursor values = sample->registers;
        const Abi abi = abi_of(architecture);

        *ret = (UserContext){ 0 };
        if (architecture == ARCHITECTURE_OTHER)
                return;
        for (uint64_t mask = sample->origin.attribute->kernel.sample_regs_user; mask != 0; mask &= mask - 1) {
                unsigned number = dwarf_number(architecture, (unsigned) __builtin_ctzll(mask));
                uint64_t value = cursor_u64(&values);
                if (number < MAX_REGISTERS)
                        ret->registers[number] = value;
        }
        if (sample->register_abi == PERF_SAMPLE_REGS_ABI_64 && ret->registers[abi.sp] != 0)
                ret->architecture = architecture;
        ret->stacks[0] = (StackCopy){ .address = ret->registers[abi.sp],
                                      .data = sample->stack.data,
                                      .size = (uint32_t) sample->stack.size };
}
