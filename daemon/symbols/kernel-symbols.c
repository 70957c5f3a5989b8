#include "daemon/symbols/kernel-symbols.h"

#include <fcntl.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/log.h"
#include "common/nettrace/universal.h"
#include "daemon/symbols/generated-code.h"
#include "daemon/symbols/kernel-modules.h"

#define KERNEL_SPACE_START UINT64_C(0xffff000000000000)
#define UNKNOWN_MODULE_NAME "[kernel]"
/* A reading of /proc/kallsyms takes some tens of milliseconds. After a burst, one a minute is allowed. */
#define READ_INTERVAL_NS (60 * NS_PER_SEC)
#define READ_BURST 5
/* Samples wait for a reading only this long. */
#define READ_PATIENCE_NS (8 * NS_PER_SEC)

typedef struct Reading {
        Kallsyms kallsyms;
        IdMap bpf_sizes;
        int64_t began_ns;
        int result;
} Reading;

struct KernelSymbols {
        Job job;
        Workers *workers;
        bool loading, loaded;
        Reading fresh; /* the worker's, while it is loading */
        Kallsyms kallsyms;
        int64_t listed_ns, read_allowed_ns, read_deadline_ns;
        uint64_t image_start, image_end; /* of the largest run of vmlinux, which never changes */
        KernelModules modules;
        GeneratedCode *generated;
        int64_t time_ns, refreshed_ns;
};

static void run_load(Job *job) {
        Reading *fresh = &((KernelSymbols *) job)->fresh;
        _cleanup_close_ int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);

        fresh->result = fd < 0 ? negative_errno() : kallsyms_read(fd, &fresh->kallsyms);
        if (fresh->result >= 0)
                generated_code_read_sizes(&fresh->bpf_sizes);
}

static void take_reading(KernelSymbols *symbols, Reading *fresh) {
        kallsyms_deinit(&symbols->kallsyms);
        symbols->kallsyms = TAKE_STRUCT(fresh->kallsyms);
        symbols->listed_ns = fresh->began_ns;
        kernel_modules_refresh(&symbols->modules);
        generated_code_take_listing(symbols->generated, &symbols->kallsyms, &fresh->bpf_sizes,
                                    fresh->began_ns);

        ARRAY_FOREACH(range, &symbols->kallsyms.ranges)
                if (streq(range->module, KERNEL_MAPPING_NAME) &&
                    range->end - range->start > symbols->image_end - symbols->image_start) {
                        symbols->image_start = range->start;
                        symbols->image_end = range->end;
                }
}

static void finish_load(Job *job) {
        KernelSymbols *symbols = (KernelSymbols *) job;
        Reading fresh = TAKE_STRUCT(symbols->fresh);

        if (fresh.result >= 0)
                take_reading(symbols, &fresh);
        else if (!symbols->loaded && fresh.result != -ECANCELED)
                log_warning("kernel frames will have no names, as /proc/kallsyms gives none: %s. Run with "
                            "CAP_SYSLOG, and set the sysctl kernel.kptr_restrict to 0 or 1.",
                            strerror(-fresh.result));
        id_map_deinit(&fresh.bpf_sizes);
        symbols->loading = false;
        symbols->loaded = true;
}

int kernel_symbols_new(Workers *workers, KernelSymbols **ret) {
        _cleanup_free_ KernelSymbols *symbols = calloc(1, sizeof *symbols);
        if (!symbols || generated_code_new(&symbols->generated) < 0)
                return -ENOMEM;

        symbols->job = (Job){ .run = run_load, .finish = finish_load };
        symbols->workers = workers;
        symbols->read_allowed_ns = INT64_MIN;
        kernel_modules_init(&symbols->modules);
        *ret = TAKE_PTR(symbols);
        return 0;
}

void kernel_symbols_free(KernelSymbols *symbols) {
        if (!symbols || symbols->loading) /* a worker that outlasted the shutdown still has it */
                return;
        kallsyms_deinit(&symbols->kallsyms);
        kernel_modules_deinit(&symbols->modules);
        generated_code_free(symbols->generated);
        free(symbols);
}

size_t kernel_symbols_buffer_bytes(const KernelSymbols *symbols) {
        return generated_code_buffer_bytes(symbols->generated);
}

/* Samples come in batches, so one look serves many. */
void kernel_symbols_set_time(KernelSymbols *symbols, int64_t time_ns) {
        if (time_ns >= symbols->refreshed_ns) {
                symbols->refreshed_ns = clock_now_ns(CLOCK_MONOTONIC);
                kernel_modules_refresh(&symbols->modules);
                generated_code_refresh(symbols->generated);
        }
        symbols->time_ns = time_ns;
        generated_code_set_time(symbols->generated, time_ns);
}

static bool is_in_image(const KernelSymbols *symbols, uint64_t address) {
        return address >= symbols->image_start && address < symbols->image_end;
}

static bool find_generated(const KernelSymbols *symbols, uint64_t address, KernelName *ret) {
        const GeneratedFunction *function = generated_code_find(symbols->generated, address);
        if (!function)
                return false;

        *ret = (KernelName){
                .range = { .start = function->start, .end = function->end, .module = BPF_MODULE_NAME },
                .start = function->start,
                .end = function->end,
                .function = function->name,
                .serial = function->serial
        };
        if (!function->is_bpf)
                memcpy(ret->range.module, UNKNOWN_MODULE_NAME, sizeof UNKNOWN_MODULE_NAME);
        return true;
}

/* A module's names hold only if this very load of it was there for the listing, for the sample, and since. */
static bool find_listed(const KernelSymbols *symbols, uint64_t address, KernelName *ret) {
        const Kallsyms *kallsyms = &symbols->kallsyms;
        const KernelRange *range = kallsyms_find_range(kallsyms, address);
        if (!range || kernel_range_is_generated(range))
                return false;

        bool in_module = !streq(range->module, KERNEL_MAPPING_NAME);
        int64_t seen_ns = in_module ? kernel_modules_seen_ns(&symbols->modules, range->module) : 0;
        if (seen_ns > MIN(symbols->listed_ns, symbols->time_ns))
                return false;

        const CodeSymbol *symbol = symbol_table_find(&kallsyms->symbols, address);
        *ret = (KernelName){ .range = *range, .serial = (uint64_t) seen_ns };
        if (symbol) {
                ret->start = symbol->start;
                ret->end = symbol->start + symbol->size;
                ret->function = symbol_table_name(&kallsyms->symbols, symbol);
        }
        return true;
}

static bool find_known(const KernelSymbols *symbols, uint64_t address, KernelName *ret) {
        return find_generated(symbols, address, ret) || find_listed(symbols, address, ret);
}

static bool wants_reading(const KernelSymbols *symbols, const uint64_t *frames, size_t frame_count) {
        if (!symbols->loaded)
                return true;
        if (symbols->kallsyms.ranges.count == 0 || symbols->refreshed_ns < symbols->read_allowed_ns ||
            (symbols->modules.grown_ns <= symbols->listed_ns &&
             !generated_code_needs_listing(symbols->generated)))
                return false;

        KernelName name;
        FOREACH_ARRAY(frame, frames, frame_count)
                if (!is_in_image(symbols, *frame) && !find_known(symbols, *frame, &name))
                        return true;
        return false;
}

int kernel_symbols_prepare(KernelSymbols *symbols, const uint64_t *frames, size_t frame_count) {
        if (frame_count == 0)
                return 0;

        if (!symbols->loading && wants_reading(symbols, frames, frame_count)) {
                int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
                symbols->read_allowed_ns =
                        MAX(symbols->read_allowed_ns, now_ns - READ_BURST * READ_INTERVAL_NS) +
                        READ_INTERVAL_NS;
                symbols->fresh = (Reading){ .began_ns = now_ns, .result = -ECANCELED };
                symbols->loading = true;
                symbols->read_deadline_ns = now_ns + READ_PATIENCE_NS;
                workers_submit(symbols->workers, &symbols->job);
        }
        return symbols->loading && clock_now_ns(CLOCK_MONOTONIC) < symbols->read_deadline_ns ? -EAGAIN : 0;
}

bool kernel_symbols_find(const KernelSymbols *symbols, uint64_t address, KernelName *ret) {
        if (find_known(symbols, address, ret))
                return true;

        /* An unknown address gets a range of its own, or a reader would take the last name that it had. */
        if (symbols->kallsyms.ranges.count == 0)
                *ret = (KernelName){ .range = { .start = KERNEL_SPACE_START,
                                                .end = UINT64_MAX,
                                                .module = KERNEL_MAPPING_NAME } };
        else
                *ret = (KernelName){
                        .range = { .start = address, .end = address + 1, .module = UNKNOWN_MODULE_NAME },
                        .serial = hash_u64(generated_code_version(symbols->generated),
                                           (uint64_t) symbols->modules.changed_ns)
                };
        return address >= KERNEL_SPACE_START && address < UINT64_MAX;
}

bool kernel_symbols_is_lasting(const KernelSymbols *symbols, uint64_t address) {
        return is_in_image(symbols, address);
}
