/* busy_minute SERVICES CHUNK HOUR: makes up the first minute of 2026 on a busy host, and stores it with the
 * daemon's own writer, compressor and summaries. HOUR gets the frame that sums up 60 such minutes.
 *
 * The programs share the CPUs by Zipf's law. The busiest SERVICES of them have as many functions as the
 * tests' ASP.NET Core app shows, and the others are small. */
#include <math.h>
#include <stdio.h>

#include "common/base/id-map.h"
#include "daemon/chunks/chunk-summary.h"
#include "daemon/store/compressor.h"

#define CPUS 16
#define FREQUENCY_HZ 99
#define PERIOD_NS 10101010
#define TICKS_A_SECOND (CPUS * FREQUENCY_HZ)
#define START_NS (INT64_C(1767225600) * NS_PER_SEC)
#define MINUTE_NS (60 * NS_PER_SEC)

#define PROGRAMS 50
#define THREADS 16
#define FIRST_PID 1000

/* Each bit of a path's number is a fork in the call tree, and is followed by two or three frames. */
#define PATH_BITS 11
#define SMALL_PATH_BITS 7
#define ROOT_FRAMES 10
#define FUNCTIONS 1400
#define SMALL_FUNCTIONS 200
#define FUNCTION_BYTES 256
#define CALL_SITES 4

typedef struct Tick {
        uint32_t process, thread, path;
} Tick;

typedef struct Host {
        uint32_t service_count;
        LiveProcess processes[PROGRAMS];
        Tick ticks[60 * TICKS_A_SECOND];
        IdMap named_functions;
} Host;

static void require(bool condition) {
        if (!condition)
                abort();
}

/* Below `count`, by Zipf's law: the second is about half as likely as the first. */
static uint32_t pick_by_rank(unsigned short *seed, uint32_t count) {
        return (uint32_t) pow(count + 1, erand48(seed)) - 1;
}

static void make_up(Host *host) {
        unsigned short seed[3] = { 1, 2, 3 };

        for (uint32_t i = 0; i < PROGRAMS; i++) {
                LiveProcess *process = &host->processes[i];
                process->pid = FIRST_PID + i * THREADS;
                (void) snprintf(process->name.text, sizeof process->name.text, "program-%u", i);
                require(asprintf(&process->cgroup, "/system.slice/%s.service", process->name.text) > 0);
        }
        FOREACH_ARRAY(tick, host->ticks, ELEMENTSOF(host->ticks)) {
                tick->process = pick_by_rank(seed, PROGRAMS);
                tick->thread = 1 + (uint32_t) nrand48(seed) % (THREADS - 1);
                uint32_t bits = tick->process < host->service_count ? PATH_BITS : SMALL_PATH_BITS;
                tick->path = pick_by_rank(seed, (1U << bits) - 1) + 1;
        }
}

static NettraceWriter *new_writer(void) {
        static const NettraceKeyValue keys[] = { { NETTRACE_KEY_CPU_COUNT, "16" },
                                                 { NETTRACE_KEY_PERIOD_NS, "10101010" },
                                                 { NETTRACE_KEY_FORMAT, "2" },
                                                 { NETTRACE_KEY_HOST, "busy-host" } };
        NettraceWriter *writer;

        require(nettrace_writer_new(&(NettraceHeader){ .sync_realtime_ns = START_NS,
                                                       .keys = keys,
                                                       .key_count = ELEMENTSOF(keys) },
                                    &writer) >= 0);
        return writer;
}

static int64_t time_of(uint64_t tick) {
        return (int64_t) (tick * NS_PER_SEC / (uint64_t) TICKS_A_SECOND);
}

static const char *thread_name_of(const Tick *tick) {
        static const char *const names[] = { "request-worker", "io-poller", "background", "compactor" };
        return names[tick->thread % ELEMENTSOF(names)];
}

static uint64_t base_of(uint32_t process) {
        return (uint64_t) (0x5500 + process) << 32;
}

static void write_process(NettraceWriter *writer, const LiveProcess *process, uint32_t index) {
        const NettraceOrigin origin = { .pid = process->pid,
                                        .tid = process->pid,
                                        .thread_name = process->name.text };
        const UniversalProcess event = { .name = bytes_of_text(process->name.text),
                                         .cgroup = process->cgroup };
        const UniversalMapping mapping = {
                .id = index + 1, .start = base_of(index), .end = base_of(index + 1), .file_name = event.name
        };

        require(universal_write_process(writer, &origin, &event) >= 0 &&
                universal_write_mapping(writer, &origin, &mapping) >= 0);
}

/* `node` is a place in the program's call tree. */
static uint64_t write_frame(Host *host, NettraceWriter *writer, const NettraceOrigin *origin,
                            uint32_t process, uint32_t node) {
        uint64_t hash = (uint64_t) (node * PROGRAMS + process + 1) * UINT64_C(0x9e3779b97f4a7c15);
        uint32_t function = (uint32_t) ((hash ^ hash >> 31) * UINT64_C(0xbf58476d1ce4e5b9) >> 32) %
                            (process < host->service_count ? FUNCTIONS : SMALL_FUNCTIONS);
        uint64_t start = base_of(process) + (uint64_t) function * FUNCTION_BYTES;

        if (id_map_get_number(&host->named_functions, start) == 0) {
                char name[64];
                (void) snprintf(name, sizeof name, "company::component_%u::Handler%u::process_step",
                                function % 40, function);
                const UniversalSymbol symbol = { .id = start,
                                                 .mapping_id = process + 1,
                                                 .start = start,
                                                 .end = start + FUNCTION_BYTES,
                                                 .name.function = bytes_of_text(name) };
                require(id_map_put_number(&host->named_functions, start, true) >= 0 &&
                        universal_write_symbol(writer, origin, &symbol) >= 0);
        }
        return start + (hash >> 56) % CALL_SITES;
}

static void write_tick(Host *host, NettraceWriter *writer, uint32_t number) {
        const Tick *tick = &host->ticks[number];
        uint32_t pid = host->processes[tick->process].pid;
        NettraceOrigin origin = { .timestamp_ns = time_of(number),
                                  .pid = pid,
                                  .tid = pid + tick->thread,
                                  .thread_name = thread_name_of(tick),
                                  .cpu = number % CPUS };
        uint64_t frames[ROOT_FRAMES + 3 * PATH_BITS];
        size_t count = 0;

        for (uint32_t path = tick->path; path > 0; path >>= 1)
                for (uint32_t step = 0; step < 2 + path % 2; step++)
                        frames[count++] =
                                write_frame(host, writer, &origin, tick->process, path * ROOT_FRAMES + step);
        for (uint32_t step = 0; step < ROOT_FRAMES; step++)
                frames[count++] = write_frame(host, writer, &origin, tick->process, step);
        origin.frames = frames;
        origin.frame_count = count;
        require(universal_write_cpu(writer, &origin, 1) >= 0);
}

/* A second at a time, as the daemon does. */
static void append_chunk(Host *host, Buffer *file) {
        _cleanup_(nettrace_writer_freep) NettraceWriter *writer = new_writer();
        Compressor *compressor;

        require(compressor_new(&compressor) >= 0);
        compressor_reset(compressor, EFFORT_QUICK);
        for (uint32_t i = 0; i < PROGRAMS; i++)
                write_process(writer, &host->processes[i], i);
        for (uint32_t second = 0; second < 60; second++) {
                _cleanup_(buffer_deinit) Buffer blocks = { 0 };
                bool is_last = second == 59;

                for (uint32_t tick = 0; tick < TICKS_A_SECOND; tick++)
                        write_tick(host, writer, second * TICKS_A_SECOND + tick);
                require((is_last ? nettrace_writer_finish(writer, MINUTE_NS, &blocks)
                                 : nettrace_writer_flush(writer, &blocks)) >= 0 &&
                        compressor_pack(compressor, (Bytes){ blocks.data, blocks.size }, is_last, file) >= 0);
        }
        compressor_free(compressor);
}

static void append_summary(const Host *host, int64_t minutes, Buffer *file) {
        ChunkSummary *summary = chunk_summary_new(
                new_writer(),
                (SummaryOptions){ .is_of_hour = minutes > 1, .period_ns = PERIOD_NS, .offset_ns = START_NS });

        for (uint64_t number = 0; number < (uint64_t) minutes * ELEMENTSOF(host->ticks); number++) {
                const Tick *tick = &host->ticks[number % ELEMENTSOF(host->ticks)];
                const SampleSubject subject = { .kind = SUBJECT_CPU, .period_ns = PERIOD_NS };
                chunk_summary_add_sample(summary,
                                         &(UnwoundSample){ .time_ns = time_of(number),
                                                           .thread_name = thread_name_of(tick),
                                                           .process = &host->processes[tick->process],
                                                           .subject = &subject });
        }
        chunk_summary_finish(summary, minutes * MINUTE_NS, file);
        chunk_summary_free(summary);
}

static void save(const Buffer *content, const char *path) {
        FILE *file = fopen(path, "we");
        require(file && !content->failed && fwrite(content->data, content->size, 1, file) == 1 &&
                fclose(file) == 0);
}

int main(int argc, char **argv) {
        _cleanup_(buffer_deinit) Buffer chunk = { 0 }, hour = { 0 };
        static Host host;
        if (argc != 4)
                return EXIT_FAILURE;

        host.service_count = (uint32_t) strtoul(argv[1], NULL, 10);
        make_up(&host);
        append_chunk(&host, &chunk);
        append_summary(&host, 1, &chunk);
        append_summary(&host, 60, &hour);
        save(&chunk, argv[2]);
        save(&hour, argv[3]);
        return EXIT_SUCCESS;
}
