#include "daemon/records/oom-kill.h"

OomKill *record_oom_kill(const CapturedRecord *record) {
        return (OomKill *) (void *) record->sample.subject.payload.data;
}

CapturedRecord *record_new_oom_kill(const OomKill *kill, const uint64_t *killer_frames, size_t frame_count) {
        return record_new_sample(&(CapturedSample){
                .subject = { .kind = SUBJECT_OOM_KILL, .payload = { (const uint8_t *) kill, sizeof *kill } },
                .kernel_frames = killer_frames,
                .kernel_frame_count = frame_count });
}

void oom_kill_set_cgroup(OomKill *kill, const char *path) {
        if (strlen(path) < sizeof kill->cgroup)
                memcpy(kill->cgroup, path, strlen(path) + 1);
}
