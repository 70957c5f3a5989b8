#include "daemon/symbols/generated-code.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/opener/client.h"
#include "daemon/perf/perf-stream.h"

/* Some hundreds of records on each CPU. */
#define RING_BYTES (32 * KIB)
#define MAX_RECORD_BYTES 600
/* Changes wait for a sample that is later than they are. */
#define MAX_CHANGES 16384
/* A million functions. */
#define MAX_SIZES_BYTES (16 * MIB)
#define CPU_CHECK_INTERVAL_NS NS_PER_SEC
#define PAGE_BYTES 4096

typedef struct Change {
        int64_t time_ns;
        bool unloads;
        GeneratedFunction function;
} Change;

struct GeneratedCode {
        PerfStream *stream; /* or NULL */
        CpuList cpus;
        int64_t cpus_checked_ns;
        ARRAY(GeneratedFunction) functions; /* sorted and disjoint */
        ARRAY(Change) changes;              /* still to come, the latest first */
        int64_t time_ns, complete_since_ns;
        bool listed, lost;
        uint64_t version;
};

static void forget_functions(GeneratedCode *code) {
        ARRAY_FOREACH(function, &code->functions)
                free(function->name);
        ARRAY_DEINIT(&code->functions);
        code->version++;
}

static void forget_all(GeneratedCode *code) {
        forget_functions(code);
        ARRAY_FOREACH(change, &code->changes)
                free(change->function.name);
        ARRAY_DEINIT(&code->changes);
        code->listed = code->lost = false;
        code->complete_since_ns = clock_now_ns(CLOCK_MONOTONIC);
}

/* The event tells of kernel symbols alone, and of no process. */
static void watch(GeneratedCode *code) {
        const PerfStreamOptions options = { .ring_bytes = RING_BYTES, .max_record_bytes = MAX_RECORD_BYTES };
        const struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
                                                    .config = PERF_COUNT_SW_DUMMY,
                                                    .exclude_kernel = true,
                                                    .ksymbol = true };
        _cleanup_(perf_stream_freep) PerfStream *stream = NULL;

        perf_stream_free(TAKE_PTR(code->stream));
        if (perf_stream_new(&code->cpus, &options, &stream) >= 0 &&
            perf_stream_attach(stream, &attributes, &(PerfTarget){ 0 }) >= 0)
                code->stream = TAKE_PTR(stream);
        forget_all(code);
}

static void follow_cpus(GeneratedCode *code) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (code->cpus.count > 0 && now_ns - code->cpus_checked_ns < CPU_CHECK_INTERVAL_NS)
                return;
        code->cpus_checked_ns = now_ns;

        CpuList online = { 0 };
        if (cpus_list_online(&online) >= 0 && online.count > 0 &&
            (online.count != code->cpus.count ||
             memcmp(online.items, code->cpus.items, online.count * sizeof *online.items) != 0)) {
                ARRAY_DEINIT(&code->cpus);
                code->cpus = TAKE_STRUCT(online);
                watch(code);
        }
        ARRAY_DEINIT(&online);
}

int generated_code_new(GeneratedCode **ret) {
        GeneratedCode *code = calloc(1, sizeof *code);
        if (!code)
                return -ENOMEM;

        follow_cpus(code);
        *ret = code;
        return 0;
}

void generated_code_free(GeneratedCode *code) {
        if (!code)
                return;
        forget_all(code);
        perf_stream_free(code->stream);
        ARRAY_DEINIT(&code->cpus);
        free(code);
}

static void take_record(PerfRecord *record, void *userdata) {
        GeneratedCode *code = userdata;
        if (record->header.type != PERF_RECORD_KSYMBOL)
                return;

        Cursor *trailer = &record->body;
        Cursor body = cursor_split(trailer, cursor_remaining(trailer) - PERF_STREAM_TRAILER_BYTES);
        Change change = { .function.start = cursor_u64(&body) };
        change.function.end = change.function.start + cursor_u32(&body);
        change.function.is_bpf = cursor_u16(&body) == PERF_RECORD_KSYMBOL_TYPE_BPF;
        change.unloads = cursor_u16(&body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
        change.function.name = strdup(cursor_string(&body));
        cursor_skip(trailer, 2 * sizeof(uint32_t));
        change.time_ns = (int64_t) cursor_u64(trailer);

        if (body.failed || !change.function.name || code->changes.count >= MAX_CHANGES ||
            ARRAY_APPEND(&code->changes, change) < 0) {
                free(change.function.name);
                code->lost = true;
        }
}

static int compare_latest_first(const void *a, const void *b) {
        return CMP(((const Change *) b)->time_ns, ((const Change *) a)->time_ns);
}

void generated_code_refresh(GeneratedCode *code) {
        if (!code->stream)
                return;

        size_t earlier_count = code->changes.count;
        PerfLosses losses = perf_stream_drain(code->stream, take_record, code);
        if (losses.ring_was_full || code->lost)
                forget_all(code);
        else if (code->changes.count > earlier_count)
                ARRAY_SORT(&code->changes, compare_latest_first);
        follow_cpus(code);
}

/* Returns the index at which a function of that range belongs. */
static size_t clear_range(GeneratedCode *code, uint64_t start, uint64_t end) {
        GeneratedFunction *items = code->functions.items;
        size_t first = ARRAY_COUNT_AT_OR_BELOW(&code->functions, start - 1), last = first;

        code->version++;
        if (first > 0 && items[first - 1].end > start) { /* its size was a guess */
                items[first - 1].end = start;
                items[first - 1].serial = code->version;
        }
        while (last < code->functions.count && items[last].start < end)
                free(items[last++].name);
        if (last > first)
                memmove(items + first, items + last, (code->functions.count - last) * sizeof *items);
        code->functions.count -= last - first;
        return first;
}

/* Copies the name. */
static void put(GeneratedCode *code, GeneratedFunction function) {
        size_t index = clear_range(code, function.start, function.end);

        function.serial = code->version;
        if (function.end <= function.start ||
            ARRAY_RESERVE(&code->functions, code->functions.count + 1) < 0 ||
            !(function.name = strdup(function.name)))
                return;

        GeneratedFunction *place = code->functions.items + index;
        memmove(place + 1, place, (code->functions.count++ - index) * sizeof *place);
        *place = function;
}

static void apply(GeneratedCode *code, const Change *change, bool backwards) {
        if (change->unloads == backwards)
                put(code, change->function);
        else
                (void) clear_range(code, change->function.start, change->function.end);
}

void generated_code_set_time(GeneratedCode *code, int64_t time_ns) {
        code->time_ns = time_ns;
        while (code->changes.count > 0 && code->changes.items[code->changes.count - 1].time_ns <= time_ns) {
                Change *change = &code->changes.items[--code->changes.count];
                apply(code, change, false);
                free(change->function.name);
        }
}

bool generated_code_needs_listing(const GeneratedCode *code) {
        return code->stream && !code->listed;
}

void generated_code_read_sizes(IdMap *sizes) {
        _cleanup_(buffer_deinit) Buffer list = { 0 };
        _cleanup_close_ int fd = opener_open(&(OpenerRequest){ .kind = OPEN_BPF_SIZES }, -1);

        if (fd >= 0 && read_all(fd, MAX_SIZES_BYTES, &list) >= 0)
                FOREACH_ARRAY(function, (const BpfFunctionSize *) list.data,
                              list.size / sizeof(BpfFunctionSize))
                        (void) id_map_put_number(sizes, function->address, function->size_bytes);
}

static void put_listed(GeneratedCode *code, const Kallsyms *listing, const KernelRange *range,
                       const IdMap *sizes) {
        const CodeSymbolTable *table = &listing->symbols;

        for (size_t i = ARRAY_COUNT_AT_OR_BELOW(&table->symbols, range->start - 1);
             i < table->symbols.count && table->symbols.items[i].start < range->end; i++) {
                /* Seccomp filters lie between the programs and are not listed, so a guess is kept short. */
                const CodeSymbol *symbol = &table->symbols.items[i];
                uint64_t guess = MIN(symbol->size, PAGE_BYTES - symbol->start % PAGE_BYTES);
                put(code, (GeneratedFunction){ .start = symbol->start,
                                               .end = symbol->start +
                                                      (id_map_get_number(sizes, symbol->start) ?: guess),
                                               .is_bpf = streq(range->module, BPF_MODULE_NAME),
                                               .name = (char *) symbol_table_name(table, symbol) });
        }
}

void generated_code_take_listing(GeneratedCode *code, const Kallsyms *listing, const IdMap *sizes,
                                 int64_t began_ns) {
        generated_code_refresh(code);
        if (!generated_code_needs_listing(code) || began_ns < MAX(code->complete_since_ns, code->time_ns))
                return;

        /* What the records have told has exact sizes, so it goes on top of the listing. */
        __typeof__(code->functions) known = TAKE_STRUCT(code->functions);
        ARRAY_FOREACH(range, &listing->ranges)
                if (kernel_range_is_generated(range))
                        put_listed(code, listing, range, sizes);

        /* The listing is from later than our time: undo what has happened since. */
        ARRAY_FOREACH(change, &code->changes)
                apply(code, change, true);
        ARRAY_FOREACH(function, &known) {
                put(code, *function);
                free(function->name);
        }
        ARRAY_DEINIT(&known);
        code->listed = true;
}

const GeneratedFunction *generated_code_find(const GeneratedCode *code, uint64_t address) {
        size_t count = ARRAY_COUNT_AT_OR_BELOW(&code->functions, address);
        if (count == 0 || code->time_ns < code->complete_since_ns)
                return NULL;
        return address < code->functions.items[count - 1].end ? &code->functions.items[count - 1] : NULL;
}

size_t generated_code_buffer_bytes(const GeneratedCode *code) {
        return code->stream ? perf_stream_buffer_bytes(code->stream) : 0;
}

uint64_t generated_code_version(const GeneratedCode *code) {
        return code->version;
}
