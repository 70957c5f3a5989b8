/* The runtimes of the processes in scope: the frames that they supply, and rules and names for code that no
 * ELF file holds. Only records of processes in scope come here. No call blocks on a process or on a file of
 * its choosing. Times are monotonic. */
#pragma once

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/nettrace/stack-codec.h"
#include "common/unwind/walk.h"
#include "daemon/base/memory-budget.h"
#include "daemon/base/workers.h"
#include "daemon/records/record.h"
#include "daemon/runtimes/runtime-events.h"
#include "daemon/settings/scope.h"

/* How late a runtime's names may be when all is well: .NET sends its events every 100 ms. */
#define RUNTIME_NAMES_DELAY_NS (150 * NS_PER_MS)

typedef struct Runtimes Runtimes;

/* The names of one process, from its start or exec to its end or next exec. A forked one also has
 * those that its parent had at the fork. */
typedef struct JitCode JitCode;

typedef struct RuntimesOptions {
        bool attach_dotnet;
        const TextList *dotnet_events; /* only lent, for runtimes_open_events() */
        bool samples_allocations;
        struct AllocationBoost *allocations; /* then; it need not outlast the last dispatch */
        MemoryBudget *budget;                /* these two must outlive the workers */
        Errands *errands;
        const int *interpreters_fd; /* the BPF map, or NULL; only lent */
} RuntimesOptions;

/* Whether the mapping is memory that a runtime fills with code. */
bool is_generated_code(const char *mapping_path);

/* A RuntimeDetector that asks each row of the table. */
const BinaryRuntime *runtimes_detect(ElfFile *file, Buffer *facts);

/* Adds to the list each runtime whose events the options ask for. The caller frees it, on failure too. */
int runtimes_open_events(const RuntimesOptions *options, Error *error, RuntimeEvents **list);

/* The workers and `events`, which may be NULL, must outlive it. Freeing it detaches from every process. */
int runtimes_new(Workers *workers, const RuntimesOptions *options, RuntimeEvents *events, Runtimes **ret);
void runtimes_free(Runtimes *runtimes);

bool runtimes_are_present(const Runtimes *runtimes);
/* Whether samples should be collected and unwound at each dispatch, while their code can still be read. */
bool runtimes_want_haste(const Runtimes *runtimes);

/* Readable when runtimes_dispatch() has work. After that call, a sample that had to wait may go on. */
int runtimes_fd(const Runtimes *runtimes);
void runtimes_dispatch(Runtimes *runtimes);

/* Sees every record in order of time as it arrives, while its process can still be looked at. */
void runtimes_observe(Runtimes *runtimes, const CapturedRecord *record);

/* Attaches the runtime of a binary that the sample's walk has reached. The process must have run that program
 * ever since, as far as records have arrived. It is not read if it has left `cgroups`, which is NULL if it is
 * in scope by its pid. Returns whether it is attached now. */
bool runtimes_attach(Runtimes *runtimes, const CapturedRecord *sample, const LiveMapping *mapping,
                     const Scope *cgroups);

/* The process or program that had this pid has given its last sample; it was last heard of at that time. */
void runtimes_forget(Runtimes *runtimes, uint32_t pid, int64_t last_seen_ns);

/* Ends the process's sessions and stops reading its files, if it has moved out of the scope's cgroups.
 * Returns whether it did. A later snapshot begins anew. */
bool runtimes_let_go_if_moved(Runtimes *runtimes, uint32_t pid, const Scope *scope);

/* Borrowed until runtimes_forget(); NULL for a process with no such code. */
JitCode *runtimes_find(Runtimes *runtimes, uint32_t pid, int64_t time_ns);

JitCode *jit_code_ref(JitCode *code);
void jit_code_unref(JitCode *code);

/* Shows it a sample's frames, leaf first; perhaps more than once. */
void jit_code_observe_stack(JitCode *code, const CapturedFrame *frames, size_t count, int64_t time_ns);

/* Returns -EAGAIN while names that held at this time are on their way, and are worth holding up all samples
 * for. The descriptor becomes readable, or a worker finishes, when that wait is over. */
int jit_code_prepare(JitCode *code, int64_t time_ns);

/* Like that, for names that may come with no new sample, such as a map that is written on request. Call it
 * before a flush. */
int runtimes_refresh(Runtimes *runtimes, int64_t time_ns);

/* Valid until the next dispatch, preparation or finished job. */
typedef struct JitSymbol {
        uint64_t start, end;
        uint64_t serial; /* tells apart the symbols of one JitCode */
        const char *name;
        size_t name_size;
        Bytes module, return_type, tier; /* as in a SymbolName */
        int64_t since_ns;
} JitSymbol;

/* The symbol that held at that time. */
bool jit_code_find(const JitCode *code, uint64_t address, int64_t time_ns, JitSymbol *ret);

/* For an address in that symbol, and valid as long. The line may be 0 where the file is known. */
bool jit_code_find_line(const JitCode *code, const JitSymbol *symbol, uint64_t address, int64_t time_ns,
                        SourceLine *ret);

/* For a frame that one of its runtimes has supplied. Valid until the next call. */
SourceLocation jit_code_locate(const JitCode *code, const CapturedFrame *frame);

/* A frame in generated code, on x86-64. */
typedef struct RuleQuery {
        uint64_t address, sp, fp;
        const Frame *frame; /* it was interrupted if its instruction pointer is `address` */
        int64_t time_ns;
        const UserContext *context;
        const LiveAddressSpace *space;
} RuleQuery;

/* How to unwind it, if the runtime has told. */
bool jit_code_find_rule(const JitCode *code, const RuleQuery *query, FrameRule *ret);

/* A process has at most one runtime that supplies frames. */
typedef struct Supplier {
        const BinaryRuntime *runtime; /* NULL for none */
        uint64_t bias;                /* of its binary */
        unsigned noted_register;      /* for NativeFrame */
        const char *advice;           /* why its frames can't be had at all; or NULL */
} Supplier;

/* `code` may be NULL. */
Supplier jit_code_supplier(const JitCode *code);
bool runtimes_supplies_frames(const BinaryRuntime *runtime);

#define MAX_SUPPLIED_DEPTH 1024

/* The frames that the native ones of a sample are running. Both are leaf first. */
typedef struct FrameSupply {
        const CapturedSample *sample;
        int64_t time_ns;
        const NativeFrame *natives;
        size_t native_count; /* the runtime may lower it */
        /* Of the native stack at first. If the runtime's own frames are not all there, it says so here. */
        bool is_whole;
        TruncationCause cause;

        size_t count;
        CapturedFrame frames[MAX_SUPPLIED_DEPTH];
        /* The native frame that runs each, or `native_count` for one beyond them. They never decrease. */
        uint16_t places[MAX_SUPPLIED_DEPTH];
} FrameSupply;

void jit_code_supply_frames(const JitCode *code, FrameSupply *supply);

/* Whether each of its functions is known to set up a frame record before it makes a call. */
bool jit_code_keeps_frame_pointers(const JitCode *code);

bool jit_code_has_interpreter(const JitCode *code);

/* For a mapping's metadata: which of its functions are an interpreter's own; or NULL. `binary` may be NULL.
 */
const char *jit_code_own_functions(const JitCode *code, const char *path, const Binary *binary);

/* Changes whenever names or lines have come or gone. */
uint64_t jit_code_version(const JitCode *code);

/* Whether, by what is known now, an address may have another name at a later time. */
bool jit_code_changes_after(const JitCode *code, int64_t time_ns);

/* A better name for the process than the kernel's, or NULL. */
const char *jit_code_process_name(const JitCode *code);

/* A sentence on what would name the addresses that have no name. */
const char *jit_code_advice(const JitCode *code);

/* One on what would make its stacks whole. */
const char *jit_code_stacks_advice(const JitCode *code);
