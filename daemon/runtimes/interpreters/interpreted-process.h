/* The source of every interpreter: it keeps the process's entry in the BPF map, learns its functions, and
 * supplies their frames. These are the members of its Runtime. */
#pragma once

#include "daemon/runtimes/interpreters/function-table.h"

typedef struct InterpretedProcess {
        RuntimeSource source;
        struct interpreter entry;
        Buffer advice;  /* if its frames can never be had */
        bool has_ended; /* it runs another program now */
        int64_t entered_ns;
        FunctionTable functions;
        int64_t lines_since_ns;
        size_t line_table_bytes; /* that were searched since then */
        /* The last location. */
        SourceLine line;
        Buffer function, file, module;
} InterpretedProcess;

void interpreted_process_open(RuntimeSource *source, const Clue *clue);
void interpreted_process_detach(RuntimeSource *source);
void interpreted_process_deinit(RuntimeSource *source);
void interpreted_process_sampled(RuntimeSource *source, const CapturedRecord *sample);
void interpreted_process_observe(RuntimeSource *source, const CapturedRecord *record);
bool interpreted_process_find_rule(RuntimeSource *source, const RuleQuery *query, FrameRule *ret);
void interpreted_process_supply_frames(RuntimeSource *source, FrameSupply *supply);
SourceLocation interpreted_process_locate(RuntimeSource *source, const CapturedFrame *frame);
