/* The records that flow from the kernel to the chunk, in the same form from both back ends. A record owns all
 * that it points to, unless it borrows, and a queue owns its records. */
#pragma once

#include "common/base/value-types.h"
#include "common/unwind/user-context.h"
#include "daemon/base/procfs.h"
#include "daemon/records/address-space.h"
#include "daemon/records/event-type.h"

typedef enum RecordKind {
        RECORD_SAMPLE,
        RECORD_MAPPING,
        RECORD_FORK, /* of a process, or of a thread if pid == parent_pid */
        RECORD_EXEC,
        RECORD_RENAME,
        RECORD_EXIT,
        RECORD_SNAPSHOT,     /* a whole process, read from /proc */
        RECORD_PLACEMENT,    /* where a process is now, read from /proc */
        RECORD_WAITS_LISTED, /* each open wait has a record up to this time; of no process */
} RecordKind;

typedef enum SubjectKind {
        SUBJECT_CPU,  /* a tick, whose value is of VALUE_CPU */
        SUBJECT_WAIT, /* of VALUE_BLOCKED */
        SUBJECT_EVENT,
        SUBJECT_VALUE,    /* of any type that is not time */
        SUBJECT_OOM_KILL, /* see oom-kill.h */
} SubjectKind;

/* Why a thread's stack was taken. */
typedef struct SampleSubject {
        SubjectKind kind;
        bool is_runnable; /* the wait was for a CPU */
        union {
                uint64_t period_ns; /* the CPU time that a tick stands for */
                uint64_t wait_ns;   /* its last nanosecond is the sample's time */
                uint64_t value;
        };
        const ValueType *value_type; /* of SUBJECT_VALUE; static */
        EventType *event_type;       /* a record holds a reference */
        Bytes payload;               /* the event's: at most NETTRACE_MAX_PAYLOAD_BYTES */
} SampleSubject;

typedef struct CapturedSample {
        SampleSubject subject;
        const uint64_t *kernel_frames; /* leaf first */
        size_t kernel_frame_count;
        uint64_t cgroup_id; /* only good for noticing a change; 0 if the kernel does not tell */
        UserContext user;
        Bytes interpreted; /* a struct interpreted and what follows it; or empty */
        bool is_unwound; /* `user.chain` is a runtime's own walk: return addresses, to be taken as they are */
} CapturedSample;

typedef struct CapturedRecord {
        RecordKind kind;
        uint32_t pid, tid, cpu;
        int64_t time_ns;
        uint64_t arrival;  /* orders records of the same time */
        size_t size_bytes; /* with what it borrows */
        bool borrows;
        Comm comm; /* of an exec or a rename, and of a sample if the back end knows it */
        union {
                CapturedSample sample;
                struct {
                        MappingReport report;
                        MappingSource *source; /* set on arrival */
                } mapping;
                struct {
                        uint32_t parent_pid, parent_tid;
                } fork;
                struct {
                        ProcessFacts facts;
                        LiveAddressSpace address_space;
                } snapshot;
                struct {
                        char *cgroup;
                        uint32_t namespace_pid; /* 0 if it was not read */
                } placement;
        };
        uint64_t data[];
} CapturedRecord;

static inline bool record_is_tick(const CapturedRecord *record) {
        return record->kind == RECORD_SAMPLE && record->sample.subject.kind == SUBJECT_CPU;
}

static inline bool record_is_wait(const CapturedRecord *record) {
        return record->kind == RECORD_SAMPLE && record->sample.subject.kind == SUBJECT_WAIT;
}

/* Zeroed, but for `data`. */
CapturedRecord *record_new(RecordKind kind, size_t data_bytes);
void record_free(CapturedRecord *record);
DEFINE_CLEANUP(CapturedRecord *, record_free)

/* Copies the sample, with its frames, stacks and payload. */
CapturedRecord *record_new_sample(const CapturedSample *sample);

/* Points at the sample's frames and stacks, which must last until the record is freed or given a copy. */
CapturedRecord *record_borrow_sample(const CapturedSample *sample);

/* First in, first out. A zeroed queue is empty. */
typedef struct RecordQueue {
        ARRAY(CapturedRecord *) records;
        size_t head;
        size_t size_bytes;
        size_t borrowed_bytes; /* the size of those that borrow */
        uint64_t arrivals;
} RecordQueue;

void record_queue_deinit(RecordQueue *queue);

/* Takes the record, even on failure. NULL gives -ENOMEM. */
int record_queue_push(RecordQueue *queue, CapturedRecord *record);
void record_queue_sort_by_time(RecordQueue *queue);
/* The same, and quick, if only the last `count` records can be out of place, and not by far. */
void record_queue_sort_last(RecordQueue *queue, size_t count);

/* Gives each record that borrows a copy of its own. One that finds no memory is left without its stack. */
void record_queue_stop_borrowing(RecordQueue *queue);

/* The first record, if it is older than `before_ns`. */
CapturedRecord *record_queue_peek(const RecordQueue *queue, int64_t before_ns);
CapturedRecord *record_queue_pop(RecordQueue *queue);
