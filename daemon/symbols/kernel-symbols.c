#include "daemon/symbols/kernel-symbols.h"

#include "common/base/log.h"
#include "common/nettrace/universal.h"

#define KERNEL_SPACE_START UINT64_C(0xffff000000000000)

struct KernelSymbols {
        Job job;
        Workers *workers;
        bool loading, loaded;
        Kallsyms current;
        /* The worker's, while it is loading. */
        Kallsyms fresh;
        int load_result;
};

static void run_load(Job *job) {
        KernelSymbols *symbols = (KernelSymbols *) job;
        FILE *file = fopen("/proc/kallsyms", "re");

        symbols->load_result = file ? kallsyms_read(file, &symbols->fresh) : negative_errno();
        if (file)
                (void) fclose(file);
}

static void finish_load(Job *job) {
        KernelSymbols *symbols = (KernelSymbols *) job;

        if (symbols->load_result >= 0) {
                kallsyms_deinit(&symbols->current);
                symbols->current = TAKE_STRUCT(symbols->fresh);
        } else if (!symbols->loaded)
                log_warning("kernel frames will have no names, as /proc/kallsyms gives none: %s. Run with "
                            "CAP_SYSLOG, "
                            "and set the sysctl kernel.kptr_restrict to 0 or 1.",
                            strerror(-symbols->load_result));
        symbols->loading = false;
        symbols->loaded = true;
}

int kernel_symbols_new(Workers *workers, KernelSymbols **ret) {
        KernelSymbols *symbols = malloc(sizeof *symbols);
        if (!symbols)
                return -ENOMEM;

        *symbols = (KernelSymbols){ .job = { run_load, finish_load }, .workers = workers };
        *ret = symbols;
        return 0;
}

void kernel_symbols_free(KernelSymbols *symbols) {
        if (!symbols || symbols->loading) /* a worker that outlasted the shutdown still has it */
                return;
        kallsyms_deinit(&symbols->current);
        free(symbols);
}

int kernel_symbols_prepare(KernelSymbols *symbols, const uint64_t *frames, size_t frame_count) {
        if (frame_count == 0)
                return 0;

        if (!symbols->loaded && !symbols->loading) {
                symbols->loading = true;
                workers_submit(symbols->workers, &symbols->job);
        }
        return symbols->loading ? -EAGAIN : 0;
}

bool kernel_symbols_find(const KernelSymbols *symbols, uint64_t address, KernelName *ret) {
        const Kallsyms *kallsyms = &symbols->current;
        if (kallsyms->ranges.count == 0) {
                *ret = (KernelName){ .range = { KERNEL_SPACE_START, UINT64_MAX, KERNEL_MAPPING_NAME } };
                return address >= KERNEL_SPACE_START;
        }

        const KernelRange *range = kallsyms_find_range(kallsyms, address);
        if (!range)
                return false;

        const Symbol *symbol = symbol_table_find(&kallsyms->symbols, address);
        *ret = (KernelName){ .range = *range };
        if (symbol) {
                ret->start = symbol->start;
                ret->end = symbol->start + symbol->size;
                ret->function = symbol_table_name(&kallsyms->symbols, symbol);
        }
        return true;
}
