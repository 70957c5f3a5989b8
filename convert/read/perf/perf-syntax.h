/* The lines of `perf script`, taken apart. Results point into the line. A record is a header and its frames:
 *
 *     COMM [PID/]TID [CPU] MODE DATE SECONDS: PERIOD EVENT: DETAILS
 *     <tab> ADDRESS SYMBOL+0xOFFSET (DSO)
 *
 * Any column may be missing, and nothing in the text says which. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* What other lines have shown, for a line that can be read in two ways. */
typedef struct PerfColumns {
        bool no_ids;       /* so the number in `worker 1` is part of the name */
        bool no_numbers;   /* a header may be just `COMM EVENT:` */
        bool bare;         /* neither times nor events: only its place tells a header */
        bool flat;         /* bare, and with no call graphs: each line is a record */
        bool unindented;   /* the blanks that start the lines were lost */
        bool collapsed;    /* no two blanks are left in a row */
        bool deltas;       /* --deltatime: each time counts from the line before */
        bool unsure_times; /* they may be those of --deltatime or of --reltime */
} PerfColumns;

typedef struct PerfHeader {
        Bytes comm, event, details;
        uint32_t pid, tid, cpu; /* with one id, both are that */
        int64_t time_ns;
        uint64_t period;
        bool has_id, has_time, has_period;
        bool in_microseconds;
        bool has_lone_id; /* a plain number with no column after it, which only padding tells from a period */
        bool side_band;   /* `event` is a PERF_RECORD_ name */
} PerfHeader;

typedef struct PerfFrame {
        uint64_t address;
        Bytes symbol, dso; /* the symbol without its offset; either may be empty */
} PerfFrame;

typedef struct PerfSwitch {
        uint32_t previous_tid, next_tid;
        bool previous_exits;
} PerfSwitch;

bool perf_parse_header(Bytes line, PerfColumns columns, PerfHeader *ret);
bool perf_parse_frame(Bytes line, PerfFrame *ret);
bool perf_parse_switch(Bytes details, PerfSwitch *ret);

/* Whether it is an address that is padded as perf pads it or has a module after it, as prose never is. */
bool perf_is_surely_frame(Bytes line);

/* Whether such an address and a name follow other columns. */
bool perf_ends_in_frame(Bytes line);

/* Whether it is what perf may print after a record's frames: registers, instructions, branches, source. */
bool perf_is_trailer(Bytes line);

/* Takes the frame off the details of a record that has no call graph. It is empty if there is none. */
Bytes perf_take_frame(PerfHeader *header, bool is_tracepoint);

/* Without modifiers, terms and PMU: `cycles` of `cycles:u` and of `cpu_core/cycles/P`. */
Bytes perf_event_base(Bytes event);

/* Whether its modifiers leave out the program or the kernel, as those of `cycles:u` do. */
bool perf_event_is_narrowed(Bytes event);

/* A hybrid CPU has a PMU for each kind of core: `cpu_core/cycles/P` and `cpu_atom/cycles/P` are both part of
 * `cycles:P`, which is put in `scratch`. Any other name is given back. */
Bytes perf_event_on_all_cores(Bytes event, Buffer *scratch);
