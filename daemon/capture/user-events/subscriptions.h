/* The tracepoints that are being recorded. It takes up each as it turns up, opens it on all that the scope
 * holds, and lets go of it when its producers are gone. The rings and the decoder are only lent to it. */
#pragma once

#include "daemon/capture/user-events/lookout.h"
#include "daemon/capture/user-events/rings.h"
#include "daemon/capture/user-events/targets.h"
#include "daemon/capture/user-events/tracepoint.h"

/* Letting go of one holds up the daemon for an RCU grace period. */
#define MAX_TRACEPOINTS 128

typedef struct Subscription Subscription;

typedef struct Subscriptions {
        TextList globs;
        EventDecoder *decoder; /* or NULL */
        EventRings *rings;
        size_t max_perf_events;
        Targets targets;
        Subscription *items[MAX_TRACEPOINTS];
        size_t count;
        uint64_t last_tag;
        Lookout lookout;
        int closes_fd; /* like the lookout's, it is -1 or turns readable when it is time to tend */
        int64_t closed_ns, next_census_ns;
        ARRAY(ThreadChange) execs; /* since it was last tended */
        Translator translator;
        Error failure;
} Subscriptions;

void subscriptions_init(Subscriptions *set, EventRings *rings, EventDecoder *decoder, bool whole_host);
void subscriptions_deinit(Subscriptions *set);

int subscriptions_watch_for(Subscriptions *set, const TextList *globs, Error *error);
/* These two explain themselves in `failure`. A look goes on after one. */
int subscriptions_add_decoders(Subscriptions *set);
int subscriptions_look(Subscriptions *set);

/* As a feed's. A cgroup's failure is left in the note, and does not keep its samples from being taken. */
int subscriptions_add_process(Subscriptions *set, uint32_t pid, Error *error);
int subscriptions_add_cgroup(Subscriptions *set, uint64_t id, int dir_fd);
void subscriptions_remove_cgroup(Subscriptions *set, uint64_t id);
void subscriptions_observe(Subscriptions *set, const CapturedRecord *record);
const char *subscriptions_note(const Subscriptions *set);

/* Does what is due; to be called after the rings were read. Returns how many tracepoints it has taken up or
 * taken back, which their producers saw disabled until now. */
size_t subscriptions_tend(Subscriptions *set, int64_t now_ns);
/* When that is next wanted, or INT64_MAX. */
int64_t subscriptions_next_ns(const Subscriptions *set);

/* `tag` is the one that came with the write. It returns what a decoder does. */
int subscriptions_decode(Subscriptions *set, uint64_t tag, const RawEvent *raw, DecodedEvent *ret);
