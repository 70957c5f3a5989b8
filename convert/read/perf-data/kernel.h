/* Names for a recording's kernel frames: from /proc/kallsyms if the recorded kernel is the one that runs,
 * else from perf's copy of that file. BPF programs are named by the recording itself. */
#pragma once

#include "common/elf/kallsyms.h"
#include "convert/read/bytes/reader.h"
#include "convert/read/perf-data/evidence.h"
#include "convert/stream/range-map.h"

typedef struct KernelCode {
        uint64_t start, end;
        uint32_t module;           /* a text */
        uint32_t function;         /* a text, if it is one generated function */
        uint32_t build;            /* a text: the id of a module, if it is known */
        bool is_judged, is_loaded; /* this very module, at this place */
} KernelCode;

/* Zero it, then set the first two members. */
typedef struct PerfKernel {
        ReadContext *context;
        const Evidence *evidence;

        PerfBuildId build;
        uint64_t start, end;     /* of the image's code */
        uint64_t marker_address; /* of _text, or of _stext */
        bool marks_stext;
        ARRAY(KernelCode) others;
        RangeMap other_by_address; /* index + 1 */

        bool is_read, is_running;
        Kallsyms kallsyms;
        uint64_t shift;  /* a recorded address plus this is one in `kallsyms` */
        uint32_t advice; /* a text: metadata */
        IdMap locations; /* by address, plus one */
} PerfKernel;

void perf_kernel_deinit(PerfKernel *kernel);

/* `module` is the name under which its frames are shown. The build id may be empty. */
int perf_kernel_add_mapping(PerfKernel *kernel, const char *path, Bytes module, const PerfBuildId *build,
                            const Mapping *place);
/* An empty name removes it. */
int perf_kernel_add_function(PerfKernel *kernel, uint64_t start, uint64_t size, bool is_bpf,
                             const char *name);

/* Returns 1 if the recorded kernel is of the build that runs here, or 0. */
int perf_kernel_is_ours(PerfKernel *kernel);

int perf_kernel_locate(PerfKernel *kernel, uint64_t address, uint32_t *ret_location);
