#include "daemon/runtimes/hotspot/turnover.h"

#include "common/base/clock.h"

#define PEAK_PERIOD_NS NS_PER_SEC
/* The first look has no peak to go by, and may fall into a dip of each compiler. */
#define FIRST_DIP 2
/* A compilation gets its id as it joins the queue, and is taken to be done this much later. */
#define COMPILE_NS NS_PER_SEC
#define MAX_UNNUMBERED_LOADERS 256
#define SERIAL_SHIFT 16
/* The first are the JVM's own, which it never unloads. */
#define OWN_LOADERS 3
/* Below what a pointer would give. */
#define MAX_SERIAL (1 << 24)

/* The deficit is how many more methods were compiled than the code cache holds, so it rises as code is freed.
 * It dips for a moment as each is installed, and falls for good with each wrapper of a native method. So it
 * is held against its recent peak. */
static bool has_risen(Turnover *turnover, int64_t deficit, bool may_dip, int64_t now_ns) {
        int64_t *peaks = turnover->deficit_peaks;
        bool is_higher = deficit > MAX(peaks[0], peaks[1]);

        if (!may_dip)
                peaks[0] = peaks[1] = deficit;
        else if (turnover->peaks_ns == 0 || now_ns - turnover->peaks_ns >= PEAK_PERIOD_NS) {
                peaks[1] = turnover->peaks_ns == 0 ? deficit + FIRST_DIP : peaks[0];
                peaks[0] = deficit;
                turnover->peaks_ns = now_ns;
        }
        peaks[0] = MAX(peaks[0], deficit);
        return is_higher;
}

bool turnover_look(Turnover *turnover, JvmMemory *memory, const JvmLayout *layout) {
        enum {
                UNLOADINGS,
                COMPILES,
                HEAPS
        };
        Field fields[HEAPS + MAX_CODE_HEAPS] = { layout->unload_counter, layout->compile_counter };
        uint64_t values[ELEMENTSOF(fields)];

        for (size_t i = 0; i < layout->heap_count; i++)
                fields[HEAPS + i] = layout->heaps[i].method_count;
        if (!memory_read_statics(memory, fields, ELEMENTSOF(fields), values))
                return false;

        int64_t now_ns = memory->clock_ns(CLOCK_MONOTONIC), deficit = (uint32_t) values[COMPILES];
        bool counts_compiles = layout->compile_counter.size > 0;
        for (size_t i = 0; i < layout->heap_count; i++) {
                deficit -= (int64_t) values[HEAPS + i];
                turnover->has_held_methods[i] |= values[HEAPS + i] > 0;
        }

        if (values[UNLOADINGS] != turnover->unloadings || layout->unload_counter.size == 0)
                turnover->unloaded_ns = now_ns;
        if (has_risen(turnover, deficit, counts_compiles, now_ns))
                turnover->freed_ns = now_ns;
        if (!counts_compiles)
                turnover->freed_ns = MAX(turnover->freed_ns, turnover->unloaded_ns);
        turnover->unloadings = values[UNLOADINGS];
        turnover->round = memory->round;
        return true;
}

/* A loader's data ends with the number that the flight recorder knows it by, which counts up. It is 0 for the
 * loader of one hidden class, and a JVM that was built without the recorder has a pointer there. */
static uint64_t read_serial(JvmMemory *memory, const JvmLayout *layout, uint64_t loader) {
        const Field last_word = { layout->loader_bytes.offset - sizeof(uint64_t), sizeof(uint64_t) };
        uint64_t serial = loader != 0 ? memory_read_field(memory, loader, last_word) >> SERIAL_SHIFT : 0;

        return serial < MAX_SERIAL ? serial : 0;
}

/* For a loader that lived until the last look. */
static int64_t date_loader(Turnover *turnover, uint64_t serial) {
        LoaderMark *marks = turnover->marks;

        if (serial == 0)
                return turnover->unloaded_ns;
        FOREACH_ARRAY(mark, marks, turnover->mark_count)
                if (serial <= mark->serial)
                        return mark->since_ns;

        if (turnover->mark_count > 0 && marks[turnover->mark_count - 1].since_ns == turnover->unloaded_ns)
                turnover->mark_count--;
        else if (turnover->mark_count == MAX_LOADER_MARKS)
                memmove(marks, marks + 1, --turnover->mark_count * sizeof *marks);
        marks[turnover->mark_count++] = (LoaderMark){ serial, turnover->unloaded_ns };
        return turnover->unloaded_ns;
}

void turnover_start(Turnover *turnover, JvmMemory *memory, const JvmLayout *layout) {
        uint64_t loader = memory_read_field(memory, 0, layout->newest_loader), serial = 0;

        for (unsigned i = 0; loader != 0 && i < MAX_UNNUMBERED_LOADERS; i++) {
                if ((serial = read_serial(memory, layout, loader)) != 0)
                        break;
                loader = memory_read_field(memory, loader, layout->older_loader);
        }
        if (turnover_look(turnover, memory, layout))
                (void) date_loader(turnover, serial);
}

bool turnover_date_class(Turnover *turnover, JvmMemory *memory, const JvmLayout *layout, uint64_t class,
                         int64_t *ret_ns) {
        uint64_t loader = memory_read_field(memory, class, layout->class_loader),
                 serial = read_serial(memory, layout, loader);

        /* The same class may be loaded again at its address, after others have been there. */
        if (serial > OWN_LOADERS) {
                size_t serial_bytes = sizeof serial - SERIAL_SHIFT / 8;
                evidence_add(memory, class + layout->class_loader.offset, &loader, sizeof loader);
                evidence_add(memory, loader + layout->loader_bytes.offset - serial_bytes, &serial,
                             serial_bytes);
        }
        if (!turnover_look(turnover, memory, layout))
                return false;
        *ret_ns = date_loader(turnover, serial);
        if (*ret_ns > memory->sample_ns)
                turnover->doubted_ns = memory->now_ns;
        return true;
}

static void note_compile(Turnover *turnover, uint32_t id, int64_t now_ns) {
        CompileMark *marks = turnover->compile_marks, *last = &marks[COMPILE_MARKS - 1];

        turnover->newest_compile_id = MAX(turnover->newest_compile_id, id);
        if (now_ns - last->time_ns < COMPILE_NS / 2)
                return;
        memmove(marks, marks + 1, (COMPILE_MARKS - 1) * sizeof *marks);
        *last = (CompileMark){ turnover->newest_compile_id, now_ns };
}

bool turnover_date_code(Turnover *turnover, JvmMemory *memory, const JvmLayout *layout, uint64_t address,
                        uint32_t compile_id, int64_t *ret_ns) {
        const CodeHeap *heap = layout_find_heap(layout, address);
        if (!heap || !turnover_look(turnover, memory, layout))
                return false;

        /* Of the code that runs, only that of methods is ever freed. */
        *ret_ns = turnover->has_held_methods[heap - layout->heaps] ? turnover->freed_ns : 0;
        if (compile_id == 0)
                return true;

        /* A queue can be slower than that. So it is not relied on at an unloading, which frees code at once.
         */
        FOREACH_ARRAY(mark, turnover->compile_marks, COMPILE_MARKS)
                if (compile_id <= mark->id) {
                        int64_t done_ns = MAX(mark->time_ns + COMPILE_NS, turnover->unloaded_ns);
                        *ret_ns = MIN(*ret_ns, done_ns);
                }
        note_compile(turnover, compile_id, memory->clock_ns(CLOCK_MONOTONIC));
        return true;
}
