/* Finds the code that a process has copied out of a file, and mapped over the addresses where it was loaded,
 * as programs do to have it on huge pages. A copy counts only if its bytes are those of the file. */
#pragma once

#include "daemon/base/procfs.h"

typedef struct AddressRange {
        uint64_t start, end;
} AddressRange;

typedef ARRAY(AddressRange) AddressRanges;

typedef struct CodeCopy {
        AddressRange range;
        uint64_t file_offset;
        MappingReport origin; /* what is left of the file, to find it by; it owns the path */
} CodeCopy;

typedef struct CodeSurvey {
        ARRAY(CodeCopy) copies;
        AddressRanges unproven;  /* a file's code belongs there, and may yet be copied in */
        AddressRanges file_code; /* all where a file's code is or belongs */
} CodeSurvey;

void code_survey_deinit(CodeSurvey *survey);

/* Whether it is memory of a kind that code is moved to. */
bool mapping_may_hold_copy(const MappingReport *report);

/* Returns -EWOULDBLOCK if the process or one of its files hangs. */
int code_survey_take(Errands *errands, uint32_t tid, CodeSurvey *ret);

static inline AddressRange address_range_common(AddressRange a, AddressRange b) {
        return (AddressRange){ .start = MAX(a.start, b.start), .end = MIN(a.end, b.end) };
}

static inline bool address_ranges_meet(const AddressRanges *ranges, AddressRange wanted) {
        ARRAY_FOREACH(range, ranges)
                if (range->start < wanted.end && wanted.start < range->end)
                        return true;
        return false;
}
