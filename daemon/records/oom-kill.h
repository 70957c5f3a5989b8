/* A process that the kernel has killed for lack of memory. It travels as the payload of a sample, whose
 * kernel frames are the killer's. Plain data. */
#pragma once

#include "daemon/records/record.h"

/* A longer path counts as unknown. */
#define OOM_CGROUP_BYTES 1024

typedef enum Shortage {
        SHORTAGE_UNKNOWN,
        SHORTAGE_OF_HOST,
        SHORTAGE_OF_CGROUP,
} Shortage;

typedef struct OomKill {
        /* Only the record's thread is known so far, and it may be out of scope. */
        bool is_unchecked;
        char cgroup[OOM_CGROUP_BYTES]; /* the victim's; empty if it is not known */
        /* Of that cgroup and those above it, the one nearest to its limit: the length of its path, and the
         * limit. Both are 0 if it is not known. */
        size_t limited_length;
        uint64_t limit_bytes;

        /* The pipeline fills these in. */
        Shortage shortage;
        uint32_t pid;
        Comm name;
        int64_t time_ns;

        bool has_growth; /* it was being recorded; the recorder fills this in */
} OomKill;

static inline bool record_is_oom_kill(const CapturedRecord *record) {
        return record->kind == RECORD_SAMPLE && record->sample.subject.kind == SUBJECT_OOM_KILL;
}

/* It lies in the record. */
OomKill *record_oom_kill(const CapturedRecord *record);

/* Copies both. NULL if memory ran out. */
CapturedRecord *record_new_oom_kill(const OomKill *kill, const uint64_t *killer_frames, size_t frame_count);

/* Leaves it as it is if the path is too long. */
void oom_kill_set_cgroup(OomKill *kill, const char *path);
