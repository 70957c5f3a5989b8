#include "convert/write/reports/wait-site.h"

#include <fnmatch.h>

#include "convert/stream/named-frames.h"
#include "convert/write/reports/tables.h"

#define RUNNABLE_FRAME "[runnable]"

/* From what says least of a program to what says most. A stack with no frame of the program falls back. */
typedef enum Layer {
        LAYER_MARK,
        LAYER_SCHEDULER,
        LAYER_KERNEL,
        LAYER_LIBC,
        LAYER_RUNTIME,
        LAYER_PROGRAM,
} Layer;

#define GLOBS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* The first that matches counts. Functions are for what is linked into the program, and for inputs that name
 * no modules. */
// clang-format off
static const struct {
        Layer layer;
        const char *const *frames, *const *functions;
} layers[] = {
        { LAYER_MARK, GLOBS(LEAF_BLOCKED_TIME, "\\[runnable]", "\\[truncated]", "\\?!\\?"), GLOBS(NULL) },
        { LAYER_SCHEDULER,
          GLOBS("vmlinux!schedule*", "vmlinux!*_schedule*", "vmlinux!perf_trace_*", "vmlinux!__traceiter_*"),
          GLOBS("__schedule", "finish_task_switch*", "context_switch") },
        { LAYER_KERNEL, GLOBS("vmlinux!*"), GLOBS("*_\\[k]") },
        { LAYER_LIBC,
          GLOBS("libc.so*", "libc-[0-9]*", "libc.musl*", "libpthread[.-]*", "librt[.-]*", "ld-linux*", "ld-musl*",
                "ld-[0-9]*", "\\[vdso]!*", "libgcc_s.so*", "lib[at]san.so*", "libjemalloc*", "libmimalloc*",
                "libtcmalloc*"),
          GLOBS("__libc_*", "__GI_*", "__futex*", "__lll_*", "*__pthread_*", "__new_sem_*", "__*syscall*", "_IO_*",
                "pthread_*", "sem_*wait", "syscall", "futex_wait", "*clock_nanosleep", "__nanosleep", "nanosleep",
                "usleep", "sleep", "epoll_*wait", "poll", "ppoll", "select", "pselect", "read", "write", "pread64",
                "pwrite64", "accept", "accept4", "connect", "recv", "recvfrom", "recvmsg", "fsync", "fdatasync",
                "waitpid", "wait4", "_start", "start_thread", "clone", "clone3", "__clone*", "*@plt", "__mem*",
                "memset", "memcpy", "memmove", "malloc", "calloc", "realloc", "_int_*", "sysmalloc") },
        /* C++ and Rust */
        { LAYER_RUNTIME, GLOBS("libstdc++.so*", "libc++.so*", "libgomp.so*", "libstd-*"),
          GLOBS("std::*", "void std::*", "bool std::*", "<std::*", "<&std::*", "core::*", "<core::*", "alloc::*",
                "<alloc::*", "__gthread_*", "__gnu_cxx::*", "parking_lot*::*", "operator new*") },
        /* Go */
        { LAYER_RUNTIME, GLOBS(NULL),
          GLOBS("runtime.*", "runtime/internal/*", "internal/*", "syscall.*", "golang.org/x/sys/*", "sync.*",
                "time.Sleep", "os.*", "net.*", "io.*", "bufio.*", "bytes.*", "strings.*", "slices.*") },
        /* Java and .NET */
        { LAYER_RUNTIME,
          GLOBS("libjvm.so!*", "libjava.so!*", "libjli.so!*", "libnio.so!*", "libnet.so!*", "java.*!*", "jdk.*!*",
                "sun.*!*", "libcoreclr.so!*", "libclrjit.so!*", "libhostfxr.so!*",
                "libhostpolicy.so!*", "libSystem.*", "System.*!*"),
          GLOBS(NULL) },
        /* Python, Ruby, PHP and Node.js */
        { LAYER_RUNTIME,
          GLOBS("python!*", "python[0-9]*", "libpython*", "*.cpython-*", "threading.py!*", "queue.py!*",
                "selectors.py!*", "socket.py!*", "ssl.py!*", "subprocess.py!*", "asyncio/*", "concurrent/futures/*",
                "multiprocessing/*", "<frozen *", "ruby!*", "libruby*", "php!*", "php[0-9]*", "php-fpm*", "node!*", "node:*",
                "libnode.so*", "libuv.so*"),
          GLOBS(NULL) },
};
// clang-format on

void wait_sites_deinit(WaitSites *sites) {
        ARRAY_DEINIT(&sites->layers);
}

static bool any_matches(const char *const *globs, const char *name) {
        while (*globs && fnmatch(*globs, name, 0) != 0)
                globs++;
        return *globs;
}

static Layer layer_of_frame(const Frames *frames, uint32_t frame) {
        FOREACH_ARRAY(known, layers, ELEMENTSOF(layers))
                if (any_matches(known->frames, interner_get_text(&frames->names, frame)) ||
                    any_matches(known->functions, frames_function(frames, frame)))
                        return known->layer;
        return LAYER_PROGRAM;
}

/* The kernel's modules have names of their own, but lie in its half of the addresses. */
static Layer layer_of_call(const WaitSites *sites, const Catalog *catalog, const Call *call) {
        Layer layer = sites->layers.items[call->frame];
        bool in_kernel =
                call->location != NO_LOCATION && catalog_location(catalog, call->location)->address >> 63;
        return in_kernel ? MIN(layer, LAYER_KERNEL) : layer;
}

int wait_site_find(WaitSites *sites, const Profile *profile, size_t *ret_index) {
        const Frames *frames = profile->frames;
        Layer best = LAYER_MARK;

        size_t count = interner_count(&frames->names);
        if (ARRAY_RESERVE(&sites->layers, count) < 0)
                return -ENOMEM;
        for (; sites->layers.count < count; sites->layers.count++)
                sites->layers.items[sites->layers.count] =
                        (uint8_t) layer_of_frame(frames, (uint32_t) sites->layers.count);

        /* Whatever the kernel calls is the kernel's. */
        Layer most = LAYER_PROGRAM;
        *ret_index = 0;
        for (size_t i = 0; i < frames->stack.count; i++) {
                Layer layer = layer_of_call(sites, profile->writer->catalog, &frames->stack.items[i]);
                if (layer == LAYER_KERNEL)
                        most = LAYER_KERNEL;
                layer = MIN(layer, most);
                if (layer >= best && layer != LAYER_MARK) {
                        best = layer;
                        *ret_index = i;
                }
        }
        return 0;
}

/* What the site called, or that it only waited for a CPU. Returns the frame + 1, or 0. */
static uint32_t find_cause(const WaitSites *sites, const Frames *frames, size_t site) {
        const Call *calls = frames->stack.items;
        size_t depth = frames->stack.count;

        for (size_t i = depth; i-- > site + 1 && sites->layers.items[calls[i].frame] == LAYER_MARK;)
                if (streq(frames_function(frames, calls[i].frame), RUNNABLE_FRAME))
                        return calls[i].frame + 1;
        for (size_t i = site + 1; i < depth; i++)
                if (sites->layers.items[calls[i].frame] > LAYER_SCHEDULER &&
                    !streq(frames_function(frames, calls[i].frame), "?"))
                        return calls[i].frame + 1;
        return 0;
}

static bool add_wait(const Frames *frames, const Row *row, cJSON *array) {
        uint32_t cause = row->key.within;
        cJSON *object = cJSON_CreateObject();

        return json_add(array, NULL, object) && json_add_text(object, "name", row->name) &&
               json_add_text(object, "in",
                             cause != 0 ? interner_get_text(&frames->names, cause - 1) : NULL) &&
               json_add_integer(object, "value", (int64_t) row->inclusive.value) &&
               json_add_integer(object, "samples", (int64_t) row->inclusive.samples);
}

/* Takes a leaf that is no code off the stack. Returns its frame + 1, or 0. */
static uint32_t take_type_leaf(const Profile *profile) {
        Frames *frames = profile->frames;
        const Call *leaf = &frames->stack.items[frames->stack.count - 1];

        if (frames->stack.count < 2 || leaf->location == NO_LOCATION ||
            !catalog_function_at(profile->writer->catalog, leaf->location)->is_bare)
                return 0;
        frames->stack.count--;
        return leaf->frame + 1;
}

/* What a site's rows are told apart by. */
typedef enum Detail {
        DETAIL_NONE,
        DETAIL_CAUSE,
        DETAIL_TYPE,
} Detail;

static int add_sites(const Profile *profile, Detail detail, cJSON *object) {
        _cleanup_(wait_sites_deinit) WaitSites sites = { 0 };
        _cleanup_(rows_deinit) Rows rows = { 0 };
        const Frames *frames = profile->frames;

        ARRAY_FOREACH(stack, &profile->tally->rows) {
                size_t site;
                if (profile_name_stack(profile, stack) < 0)
                        return -ENOMEM;

                uint32_t type = detail == DETAIL_TYPE ? take_type_leaf(profile) : 0;
                if (wait_site_find(&sites, profile, &site) < 0 ||
                    !rows_count(&rows, profile,
                                (RowKey){ .frame = frames->stack.items[site].frame,
                                          .within = detail == DETAIL_CAUSE ? find_cause(&sites, frames, site)
                                                                           : type },
                                stack, true))
                        return -ENOMEM;
        }
        ARRAY_SORT(&rows.list, row_compare_inclusive);

        cJSON *array = cJSON_AddArrayToObject(object, "rows");
        size_t count = profile_limit(profile, rows.list.count);
        FOREACH_ARRAY(row, rows.list.items, count)
                if (!add_wait(frames, row, array))
                        return -ENOMEM;
        return json_add_integer(object, "count", (int64_t) rows.list.count) ? 0 : -ENOMEM;
}

int wait_sites_to_json(const Profile *profile, cJSON *result) {
        return add_sites(profile, DETAIL_CAUSE, cJSON_AddObjectToObject(result, "waits"));
}

int event_sites_to_json(const Profile *profile, cJSON *result) {
        return add_sites(profile, DETAIL_TYPE, cJSON_AddObjectToObject(result, "sites"));
}

int growth_sites_to_json(const Profile *profile, cJSON *result) {
        return add_sites(profile, DETAIL_NONE, cJSON_AddObjectToObject(result, "sites"));
}
