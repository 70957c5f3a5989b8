#include "daemon/daemon.h"

#include <signal.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "daemon/control/listener.h"
#include "daemon/control/server.h"
#include "daemon/opener/setup.h"
#include "daemon/recorder/saved-settings.h"
#include "daemon/triggers/triggers.h"

static void prepare_process(void) {
        clock_use_kernel_time();
        memory_prepare_allocator();

        /* Each mapped file takes a descriptor. */
        struct rlimit limit;
        if (getrlimit(RLIMIT_NOFILE, &limit) >= 0)
                (void) setrlimit(RLIMIT_NOFILE,
                                 &(struct rlimit){ .rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max });

        /* A core file would hold other processes' stacks. */
        (void) setrlimit(RLIMIT_CORE, &(struct rlimit){ .rlim_cur = 0, .rlim_max = 0 });

        sigset_t handled;
        sigemptyset(&handled);
        sigaddset(&handled, SIGTERM);
        sigaddset(&handled, SIGINT);
        sigaddset(&handled, SIGHUP);
        sigaddset(&handled, SIGCHLD);
        (void) sigprocmask(SIG_BLOCK, &handled, NULL);
        (void) signal(SIGCHLD, SIG_DFL);
        (void) signal(SIGPIPE, SIG_IGN);
        (void) signal(SIGXFSZ, SIG_IGN);
}

static int on_hang_up(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
        (void) recorder_reload(userdata, &(Error){ 0 });
        return 0;
}

/* Opening the store may hang, and no loop takes signals yet. It is safe to end at any point. */
static int open_recorder(sd_event *event, const Config *config, const char *store_path, Error *error,
                         Recorder **ret) {
        sigset_t ending;

        sigemptyset(&ending);
        sigaddset(&ending, SIGTERM);
        sigaddset(&ending, SIGINT);
        (void) sigprocmask(SIG_UNBLOCK, &ending, NULL);
        int r = recorder_new(event, config, store_path, error, ret);
        (void) sigprocmask(SIG_BLOCK, &ending, NULL);
        return r;
}

/* A signal with no handler ends it. */
static int open_event_loop(sd_event **event) {
        int r = sd_event_new(event);
        if (r < 0)
                return r;
        r = sd_event_add_signal(*event, NULL, SIGTERM, NULL, NULL);
        if (r < 0)
                return r;
        return sd_event_add_signal(*event, NULL, SIGINT, NULL, NULL);
}

static int autostart(Recorder *recorder, const char *store_path, Error *error) {
        const Settings *settings = recorder_settings(recorder);
        if (!settings->autostart) {
                log_info("waiting for `tracectl start`");
                return 0;
        }

        int r = recorder_start(recorder, settings, START_WITH_WHAT_WORKS, error);
        return r < 0 ? saved_settings_add_remedy(store_path, settings, r, error) : 0;
}

int daemon_run(const Config *config, const char *socket_path, const char *store_path, Error *error) {
        _cleanup_(sd_event_unrefp) sd_event *event = NULL;
        _cleanup_(recorder_freep) Recorder *recorder = NULL;
        _cleanup_(listener_close) Listener listener = { .fd = -1 };
        _cleanup_(server_freep) Server *server = NULL;
        _cleanup_(triggers_freep) Triggers *triggers = NULL;

        prepare_process();
        int r = open_event_loop(&event);
        if (r < 0)
                return r;
        r = opener_set_up(event, socket_path, store_path, error);
        if (r < 0)
                return r;
        r = open_recorder(event, config, store_path, error, &recorder);
        if (r < 0)
                return r;
        r = sd_event_add_signal(event, NULL, SIGHUP, on_hang_up, recorder);
        if (r < 0)
                return r;
        r = sd_event_set_watchdog(event, true);
        if (r < 0)
                return r;
        r = triggers_new(event, recorder, &triggers);
        if (r < 0)
                return r;
        r = listener_open(socket_path, error, &listener);
        if (r < 0)
                return r;
        r = server_new(event, listener.fd, recorder, &server);
        if (r < 0)
                return r;
        r = autostart(recorder, store_path, error);
        if (r < 0)
                return r;

        (void) sd_notify(false, "READY=1");
        while (r >= 0 && sd_event_get_state(event) != SD_EVENT_FINISHED) {
                recorder_end_turn(recorder);
                r = sd_event_run(event, UINT64_MAX);
        }
        (void) sd_notify(false, "STOPPING=1");
        return MIN(r, 0);
}
