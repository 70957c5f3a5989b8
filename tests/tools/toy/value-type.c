/* A value type in one file and one row: with each tick comes a sample of a page of litter, at its stack. */

#include "daemon/process/intake.h"

#define LITTER_BYTES 4096

static const ValueType litter = { .name = "litter", .unit = "bytes" };

/* The linker's --wrap gives these names. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
typeof(intake_admit) __real_intake_admit, __wrap_intake_admit;

int __wrap_intake_admit(Intake *intake, CapturedRecord *taken, RecordQueue *out) {
        if (record_is_tick(taken)) {
                CapturedSample sample = taken->sample;
                sample.subject = (SampleSubject){ .kind = SUBJECT_VALUE,
                                                  .value_type = &litter,
                                                  .value = LITTER_BYTES };

                CapturedRecord *record = record_new_sample(&sample);
                if (!record)
                        abort();
                record->pid = taken->pid;
                record->tid = taken->tid;
                record->time_ns = taken->time_ns;
                record->comm = taken->comm;
                if (__real_intake_admit(intake, record, out) < 0)
                        abort();
        }
        return __real_intake_admit(intake, taken, out);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
