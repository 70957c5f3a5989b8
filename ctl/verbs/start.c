#include "ctl/jobs/state.h"

static int run(Invocation *invocation, Error *error) {
        return state_change(invocation, "Start", invocation->start_parameters, error);
}

const Verb start_verb = {
        .name = "start",
        .synopsis = "[--frequency HZ] [--pid N | --unit NAME | --cgroup PATH | --container ID]... "
                    "[--off-cpu] [--user-event GLOB]... [--dotnet LIST] [--allocations] [--duration SPAN] "
                    "[--replace] [--reset]",
        .summary = "Start recording, or change how it is done",
        .details = "Returns once sampling runs. With no scope, the whole host is recorded. While recording,\n"
                   "only the settings that are named change.",
        .examples = "  sudo tracectl start\n"
                    "  sudo tracectl start --off-cpu --dotnet gc,exceptions --user-event 'shop_*'\n"
                    "  sudo tracectl start --unit nginx --container 3f9a2c --replace\n"
                    "  sudo tracectl start --pid 4242 --frequency 999 --duration 2min\n"
                    "  sudo tracectl start --allocations --unit shop --duration 1min\n",
        .flags = FLAGS_SAMPLING | FLAGS_SCOPE,
        .run = run,
};
