#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "daemon/capture/user-events/producers.h"
#include "tests/unit/unit.h"

/* Two children that have a file of that name open. A census looks no closer, so any kernel will do. */
typedef struct Holders {
        char folder[32], path[64];
        pid_t inside, outside;
} Holders;

static pid_t start_idle_child(void) {
        pid_t pid = fork();
        if (pid == 0)
                _exit(pause());
        return pid;
}

static int start_holders(void **state) {
        static Holders holders = { .folder = "/tmp/census-XXXXXX" };

        if (!mkdtemp(holders.folder))
                return -1;
        (void) snprintf(holders.path, sizeof holders.path, "%s/user_events_data", holders.folder);
        _cleanup_close_ int fd = open(holders.path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        holders.inside = start_idle_child();
        holders.outside = start_idle_child();
        *state = &holders;
        return fd < 0 || holders.inside < 0 || holders.outside < 0 ? -1 : 0;
}

static void end_child(pid_t pid) {
        if (pid > 0 && kill(pid, SIGKILL) == 0)
                (void) waitpid(pid, NULL, 0);
}

static int end_holders(void **state) {
        const Holders *holders = *state;

        end_child(holders->inside);
        end_child(holders->outside);
        return unlink(holders->path) ?: rmdir(holders->folder);
}

static int visit_nothing(const PerfTarget *target, void *userdata) {
        return 0;
}

static void take_census_of(pid_t pid, Census *census) {
        _cleanup_(targets_deinit) Targets targets = { 0 };

        assert_int_equal(targets_add_process(&targets, (uint32_t) pid, visit_nothing, NULL), 1);
        census_take(census, &targets);
}

static void census_looks_at_no_process_out_of_scope(void **state) {
        const Holders *holders = *state;
        _cleanup_(census_deinit) Census census = { 0 };
        _cleanup_(producers_deinit) Producers producers = { 0 };

        take_census_of(holders->inside, &census);
        assert_int_equal(census.holders.count, 1);
        assert_true(id_map_get_number(&census.holders, (uint64_t) holders->inside));

        census.is_complete = false; /* so that each writer is asked anew */
        producers_note_write(&producers, (uint32_t) holders->outside, 1);
        assert_false(producers_remain(&producers, &census));
        producers_note_write(&producers, (uint32_t) holders->inside, 1);
        assert_true(producers_remain(&producers, &census));
}

static void quiet_holder_in_a_narrow_scope_keeps_no_strangers_tracepoint(void **state) {
        const Holders *holders = *state;
        _cleanup_(census_deinit) Census census = { 0 };
        _cleanup_(producers_deinit) Producers producers = { 0 };

        take_census_of(holders->inside, &census);
        producers_suspect(&producers, &census);
        assert_false(producers_remain(&producers, &census));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(census_looks_at_no_process_out_of_scope),
                cmocka_unit_test(quiet_holder_in_a_narrow_scope_keeps_no_strangers_tracepoint),
        };
        return cmocka_run_group_tests(tests, start_holders, end_holders);
}
