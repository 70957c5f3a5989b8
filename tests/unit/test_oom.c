#include <fcntl.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "daemon/process/oom-victim.h"
#include "daemon/records/sieve.h"
#include "daemon/store/store.h"
#include "daemon/triggers/oom-pins.h"
#include "tests/unit/unit.h"

#define MINUTE_NS (60 * NS_PER_SEC)
/* 2026-12-25T00:00:00Z */
#define MIDNIGHT_NS (INT64_C(1798156800) * NS_PER_SEC)
#define HEX_52 "0123456789abcdef0123456789abcdef0123456789abcdef0123"
#define USERS_APPS "/user.slice/user-1000.slice/user@1000.service/app.slice"
#define POD "/kubepods.slice/kubepods-pod11111111_2222_3333_4444_555566667777.slice"

static const TriggerSettings settings = { .before_ns = 5 * MINUTE_NS, .cool_down_ns = 15 * MINUTE_NS };
static char last_message[4096];

typedef struct Fixture {
        char folder[32];
        Store *store;
} Fixture;

static void keep_message(const LogEntry *entry, const char *text) {
        (void) snprintf(last_message, sizeof last_message, "%s", text);
}

static int open_store(void **state) {
        Fixture *fixture = *state = calloc(1, sizeof *fixture);

        log_set_writer(keep_message);
        (void) snprintf(fixture->folder, sizeof fixture->folder, "/tmp/nettraced-oom-XXXXXX");
        return mkdtemp(fixture->folder) ? store_open(fixture->folder, &(Error){ 0 }, &fixture->store) : -1;
}

static int remove_store(void **state) {
        _cleanup_free_ Fixture *fixture = *state;
        _cleanup_close_ int fd = open(fixture->folder, O_PATH | O_CLOEXEC);

        store_free(fixture->store);
        (void) unlinkat(fd, PINS_FILE_NAME, 0);
        (void) unlinkat(fd, "lock", 0);
        return rmdir(fixture->folder);
}

static Pinboard *board_of(void **state) {
        return store_pinboard(((Fixture *) *state)->store);
}

/* At its own cgroup's limit. */
static OomKill kill_in(const char *cgroup) {
        OomKill kill = { .shortage = SHORTAGE_OF_CGROUP,
                         .has_growth = true,
                         .pid = 42,
                         .name = { "shop" },
                         .limited_length = strlen(cgroup),
                         .limit_bytes = 64 * MIB };

        oom_kill_set_cgroup(&kill, cgroup);
        return kill;
}

static void take(Pinboard *board, const char *cgroup, int64_t minute) {
        const OomKill kill = kill_in(cgroup);
        oom_pins_take(board, &settings, &kill, MIDNIGHT_NS + minute * MINUTE_NS);
}

static void assert_pins(const Pinboard *board, const char *expected) {
        _cleanup_(buffer_deinit) Buffer names = { 0 };

        ARRAY_FOREACH(pin, &board->pins)
                buffer_printf(&names, "%s ", pin->name);
        assert_string_equal(buffer_text(&names), expected);
}

static void kill_in_the_cool_down_gets_a_command_with_its_own_window(void **state) {
        take(board_of(state), "/system.slice/shop.service", 10);
        assert_true(
                endswith(last_message,
                         ": tracectl report --tree --memory growth --pin oom-shop.service-20261225T001000Z"));

        take(board_of(state), "/system.slice/shop.service", 24);
        assert_pins(board_of(state), "oom-shop.service-20261225T001000Z ");
        assert_true(endswith(last_message,
                             ": tracectl report --tree --memory growth --since 2026-12-25T00:19:00Z --until "
                             "2026-12-25T00:24:01Z --cgroup /system.slice/shop.service"));
}

static void day_of_crashes_keeps_its_first_and_last_pins_and_those_of_other_units(void **state) {
        for (int minute = 0; minute < 24 * 60; minute++) {
                take(board_of(state), "/system.slice/shop1.service", minute);
                if (minute == 61)
                        take(board_of(state), "/system.slice/shop2.service", minute);
        }
        assert_pins(board_of(state),
                    "oom-shop1.service-20261225T000000Z oom-shop2.service-20261225T010100Z "
                    "oom-shop1.service-20261225T233000Z oom-shop1.service-20261225T234500Z ");
}

static void crash_loop_under_ever_new_names_keeps_ten_pins(void **state) {
        char cgroup[200];

        take(board_of(state), "/system.slice/shop.service", 0);
        for (int minute = 1; minute <= 100; minute++) {
                (void) snprintf(cgroup, sizeof cgroup, "/system.slice/run-u%d.service", minute);
                take(board_of(state), cgroup, minute);
                (void) snprintf(cgroup, sizeof cgroup, "/system.slice/docker-%012d" HEX_52 ".scope", minute);
                take(board_of(state), cgroup, minute);
        }
        assert_int_equal(board_of(state)->pins.count, 1 + 10 + 10);
        assert_non_null(pins_find(&board_of(state)->pins, "oom-shop.service-20261225T000000Z"));
        assert_non_null(pins_find(&board_of(state)->pins, "oom-run-u1.service-20261225T000100Z"));
        assert_non_null(pins_find(&board_of(state)->pins, "oom-run-u100.service-20261225T014000Z"));
}

static void new_container_of_the_same_pod_cools_down_with_it(void **state) {
        take(board_of(state), POD "/cri-containerd-aaaaaaaaaaaa" HEX_52 ".scope", 0);
        take(board_of(state), POD "/cri-containerd-bbbbbbbbbbbb" HEX_52 ".scope", 1);
        assert_pins(board_of(state), "oom-shop-555566667777-20261225T000000Z ");
}

static void users_units_take_neither_the_pins_nor_the_room_of_the_hosts(void **state) {
        char cgroup[200];

        take(board_of(state), USERS_APPS "/shop.service", 0);
        take(board_of(state), "/system.slice/shop.service", 1);
        assert_pins(board_of(state),
                    "oom-user@1000.service-shop.service-20261225T000000Z oom-shop.service-20261225T000100Z ");

        for (int letter = 'a'; letter <= 'z'; letter++) {
                (void) snprintf(cgroup, sizeof cgroup, USERS_APPS "/%c.scope", letter);
                take(board_of(state), cgroup, 2);
        }
        assert_int_equal(board_of(state)->pins.count, 1 + 10);
}

static void lesser_pin_starts_no_cool_down(void **state) {
        const Pin forged = { .name = "oom-shop.service-20261225T000000Z",
                             .until_ns = MIDNIGHT_NS,
                             .is_automatic = true,
                             .is_lesser = true };

        board_of(state)->spare_bytes = MIB;
        assert_int_equal(pinboard_add(board_of(state), &forged, &(Error){ 0 }), 0);
        take(board_of(state), "/system.slice/shop.service", 1);
        assert_non_null(pins_find(&board_of(state)->pins, "oom-shop.service-20261225T000100Z"));
}

static void names_that_read_alike_once_they_are_made_safe_stay_apart(void **state) {
        take(board_of(state), "/a b", 0);
        take(board_of(state), "/a;b", 0);
        take(board_of(state), "/a_b", 0);
        assert_int_equal(board_of(state)->pins.count, 3);
}

static void victim_is_taken_for_the_culprit_only_under_a_limit_of_its_own_service(void **state) {
        static const struct {
                Shortage shortage;
                const char *cgroup, *limited, *command;
        } cases[] = {
                { SHORTAGE_OF_HOST, "/system.slice/a.service", "/system.slice/a.service",
                  "timeline --memory --by unit" },
                { SHORTAGE_UNKNOWN, "/system.slice/a.service", "", "timeline --memory --by unit" },
                { SHORTAGE_OF_HOST, "/", "", "timeline --memory --by program" },
                { SHORTAGE_OF_CGROUP, "/", "", "timeline --memory --by program" },
                { SHORTAGE_OF_CGROUP, "/b.slice/a.service", "/b.slice",
                  "timeline --memory --by unit --cgroup /b.slice" },
                { SHORTAGE_OF_CGROUP, "/a.service/worker", "/a.service",
                  "report --tree --memory growth --cgroup /a.service" },
                { SHORTAGE_OF_CGROUP, "/a.service/worker", "",
                  "report --tree --memory growth --cgroup /a.service" },
                { SHORTAGE_OF_CGROUP, "/my job", "", "report --tree --memory growth --cgroup '/my job'" },
                { SHORTAGE_OF_CGROUP, "/kubepods/pod1a/aaaaaaaaaaaa" HEX_52, "/kubepods/pod1a",
                  "report --tree --memory growth --cgroup /kubepods/pod1a" },
                { SHORTAGE_OF_CGROUP, "/kubepods/pod1a/aaaaaaaaaaaa" HEX_52, "/kubepods",
                  "timeline --memory --by container --cgroup /kubepods" },
        };
        static const char window[] = " --since 1970-01-01T00:00:00Z --until 1970-01-01T00:00:01Z";

        FOREACH_ARRAY(each, cases, ELEMENTSOF(cases)) {
                _cleanup_(buffer_deinit) Buffer command = { 0 };
                OomKill kill = kill_in(each->cgroup);
                char rest[256];

                kill.shortage = each->shortage;
                kill.limited_length = strlen(each->limited);
                const OomIncident incident = oom_incident_of(&kill, NULL);
                oom_incident_command(&incident, NULL, 0, NS_PER_SEC, &command);

                const char *text = buffer_text(&command) + strlen("tracectl "), *at = strstr(text, window);
                assert_non_null(at);
                (void) snprintf(rest, sizeof rest, "%.*s%s", (int) (at - text), text, at + strlen(window));
                assert_string_equal(rest, each->command);
        }
}

static uint32_t identify(ProcessTable *table, const Scope *scope, uint32_t tid, const char *cgroup) {
        OomKill kill = { .is_unchecked = true };
        LiveProcess *process;

        oom_kill_set_cgroup(&kill, cgroup);
        _cleanup_(record_freep) CapturedRecord *record = record_new_oom_kill(&kill, NULL, 0);
        record->pid = record->tid = tid;
        assert_int_equal(oom_victim_identify(table, scope, NULL, record, &process), 0);
        return process ? process->pid : 0;
}

static void bare_thread_id_counts_only_if_its_process_is_still_in_scope(void **state) {
        _cleanup_(process_table_deinit) ProcessTable table = { 0 };
        _cleanup_(scope_deinit) Scope scope = { 0 };

        assert_int_equal(text_list_add(&scope.cgroups[CGROUP_BY_UNIT], "shop"), 0);
        assert_int_equal(
                process_table_apply(
                        &table,
                        &(CapturedRecord){ .kind = RECORD_FORK, .pid = 7, .tid = 8, .fork = { 7, 7 } }),
                0);

        assert_int_equal(identify(&table, &scope, 9, ""), 0);
        assert_int_equal(identify(&table, &scope, 8, "/other.service"), 0);
        assert_int_equal(identify(&table, &scope, 8, "/shop.service"), 7);
        assert_int_equal(identify(&table, &(Scope){ 0 }, 9, ""), 9);
}

static void victim_that_was_never_heard_of_counts_by_its_cgroup_or_its_exit(void **state) {
        _cleanup_(process_table_deinit) ProcessTable table = { 0 };
        _cleanup_(scope_deinit) Scope scope = { 0 };
        _cleanup_(record_queue_deinit) RecordQueue later = { 0 };
        _cleanup_(record_freep) CapturedRecord *record =
                record_new_oom_kill(&(OomKill){ .is_unchecked = true }, NULL, 0);
        CapturedRecord *end = record_new(RECORD_EXIT, 0);
        LiveProcess *process;

        assert_int_equal(text_list_add(&scope.cgroups[CGROUP_BY_UNIT], "shop"), 0);
        assert_int_equal(identify(&table, &scope, 9, "/shop.service/worker"), 9);

        end->pid = 7;
        end->tid = record->tid = record->pid = 8;
        assert_int_equal(record_queue_push(&later, end), 0);
        oom_victim_check_by_exit(record, &later);
        assert_int_equal(oom_victim_identify(&table, &scope, NULL, record, &process), 0);
        assert_int_equal(record_oom_kill(record)->pid, 7);
}

static void kill_is_kept_when_all_else_gives_way_to_max_cpu(void **state) {
        _cleanup_(record_queue_deinit) RecordQueue queue = { 0 };
        Losses losses = { 0 };

        assert_int_equal(record_queue_push(&queue, record_new_oom_kill(&(OomKill){ 0 }, NULL, 0)), 0);
        assert_int_equal(record_queue_push(&queue, record_new_sample(&(CapturedSample){ 0 })), 0);
        sieve_drop_all(&(RecordSink){ .queue = &queue, .losses = &losses });

        assert_int_equal(queue.records.count - queue.head, 1);
        assert_true(record_is_oom_kill(record_queue_peek(&queue, INT64_MAX)));
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test_setup_teardown(kill_in_the_cool_down_gets_a_command_with_its_own_window,
                                                open_store, remove_store),
                cmocka_unit_test_setup_teardown(
                        day_of_crashes_keeps_its_first_and_last_pins_and_those_of_other_units, open_store,
                        remove_store),
                cmocka_unit_test_setup_teardown(crash_loop_under_ever_new_names_keeps_ten_pins, open_store,
                                                remove_store),
                cmocka_unit_test_setup_teardown(new_container_of_the_same_pod_cools_down_with_it, open_store,
                                                remove_store),
                cmocka_unit_test_setup_teardown(users_units_take_neither_the_pins_nor_the_room_of_the_hosts,
                                                open_store, remove_store),
                cmocka_unit_test_setup_teardown(lesser_pin_starts_no_cool_down, open_store, remove_store),
                cmocka_unit_test_setup_teardown(names_that_read_alike_once_they_are_made_safe_stay_apart,
                                                open_store, remove_store),
                cmocka_unit_test(victim_is_taken_for_the_culprit_only_under_a_limit_of_its_own_service),
                cmocka_unit_test(bare_thread_id_counts_only_if_its_process_is_still_in_scope),
                cmocka_unit_test(victim_that_was_never_heard_of_counts_by_its_cgroup_or_its_exit),
                cmocka_unit_test(kill_is_kept_when_all_else_gives_way_to_max_cpu),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}
