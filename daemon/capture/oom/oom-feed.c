#include "daemon/capture/oom/oom-feed.h"

int oom_feed_new(const FeedOptions *options, Error *error, Feed **ret) {
        if (!options->extras->memory || (options->sampler->bpf_scope && bpf_oom_feed_new(options, ret) >= 0))
                return 0;

        int r = perf_oom_feed_new(options, ret);
        /* Whoever records a command of their own without rights sees for themselves how it ends. */
        if (r < 0 && !options->sampling->has_pids)
                buffer_printf(
                        options->lacking,
                        "OOM kills are not noticed (%s): that takes BPF, or else root's rights, a mounted "
                        "tracefs and the host's pids. ",
                        strerror(-r));
        return 0;
}
