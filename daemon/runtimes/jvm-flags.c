#include "daemon/runtimes/jvm-flags.h"

#include <fcntl.h>

#include "common/base/io.h"

#define FLAG "PreserveFramePointer"
/* The kernel allows this for arguments and environment together. */
#define MAX_ARGUMENT_BYTES (6 * MIB)

typedef struct FlagsJob {
        Job job;
        RuntimeSource *source;
        Target target;
        bool is_set;
} FlagsJob;

/* The last mention counts. */
static void find_flag(const char *text, size_t size, bool *is_set) {
        for (const char *end = text + size, *found = text;
             found < end && (found = memmem(found + 1, (size_t) (end - found - 1), FLAG, strlen(FLAG)));)
                *is_set = found[-1] == '+';
}

static void run(Job *job) {
        static const char *const variables[] = { "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS" };
        FlagsJob *work = (FlagsJob *) job;

        FOREACH_ARRAY(name, variables, ELEMENTSOF(variables)) {
                _cleanup_free_ char *value = NULL;
                if (target_getenv(&work->target, *name, &value) >= 0)
                        find_flag(value, strlen(value), &work->is_set);
        }

        _cleanup_(buffer_deinit) Buffer arguments = { 0 };
        _cleanup_close_ int fd = open(proc_path(work->target.tid, "cmdline").text, O_RDONLY | O_CLOEXEC);
        if (fd >= 0 && read_all(fd, MAX_ARGUMENT_BYTES, &arguments) >= 0 && arguments.size > 0)
                find_flag((const char *) arguments.data, arguments.size, &work->is_set);
}

static void finish(Job *job) {
        FlagsJob *work = (FlagsJob *) job;

        work->source->keeps_frame_pointers = work->is_set;
        if (!work->is_set)
                work->source->stacks_advice = "start java with -XX:+" FLAG;
        source_unref(work->source);
        free(work);
}

void jvm_flags_read(RuntimeSource *source) {
        FlagsJob *work = malloc(sizeof *work);
        if (!work)
                return;

        *work = (FlagsJob){ .job = { .run = run, .finish = finish, .lane = source_lane(source) },
                            .source = source_ref(source),
                            .target = source->target };
        workers_submit(source->host->workers, &work->job);
}
