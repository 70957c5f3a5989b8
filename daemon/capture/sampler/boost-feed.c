#include "daemon/capture/sampler/boost-feed.h"

#include <poll.h>

#include "daemon/capture/sampler/cgroup-watch.h"
#include "daemon/capture/sampler/family-walk.h"

typedef struct BoostFeed {
        Feed base;
        Sampler *sampler;
        CgroupWatch *cgroups; /* or NULL */
} BoostFeed;

static void boost_feed_free(Feed *base) {
        cgroup_watch_free(((BoostFeed *) base)->cgroups);
        free(base);
}
DEFINE_CLEANUP(Feed *, boost_feed_free)

static int boost_process(uint32_t pid, void *userdata, Error *error) {
        Sampler *sampler = userdata;
        return sampler->boost_process(sampler, pid, error);
}

static int on_cgroup_added(uint64_t id, int dir_fd, void *userdata, Error *error) {
        Sampler *sampler = userdata;
        return sampler->boost_cgroup(sampler, id, dir_fd);
}

static void on_cgroup_removed(uint64_t id, void *userdata) {
        Sampler *sampler = userdata;
        sampler->unboost_cgroup(sampler, id);
}

/* Until a new cgroup is found here, it is sampled at the usual rate. */
static void prepare_flush(Feed *base, bool for_reader) {
        CgroupWatch *cgroups = ((BoostFeed *) base)->cgroups;

        if (cgroups && poll(&(struct pollfd){ .fd = cgroup_watch_fd(cgroups), .events = POLLIN }, 1, 0) > 0)
                (void) cgroup_watch_scan(cgroups, &(Error){ 0 });
}

int boost_feed_new(const FeedOptions *options, Error *error, Feed **ret) {
        const Scope *scope = options->sampling->boost.scope;
        if (!scope)
                return 0;

        BoostFeed *feed = malloc(sizeof *feed);
        if (!feed)
                return -ENOMEM;
        *feed = (BoostFeed){ .base = { .fd = -1, .free = boost_feed_free, .prepare_flush = prepare_flush },
                             .sampler = options->sampler };
        _cleanup_(boost_feed_freep) Feed *base = &feed->base;
        _cleanup_(pid_list_deinit) PidList found = { 0 };

        int r = family_walk(&scope->pids, boost_process, feed->sampler, error, &found);
        if (r >= 0 && scope_has_cgroups(scope))
                r = cgroup_watch_new(scope,
                                     &(CgroupHandlers){ .on_added = on_cgroup_added,
                                                        .on_removed = on_cgroup_removed,
                                                        .userdata = feed->sampler },
                                     error, &feed->cgroups)
                            ?: cgroup_watch_scan(feed->cgroups, error);
        if (r < 0)
                return r;
        *ret = TAKE_PTR(base);
        return 0;
}
