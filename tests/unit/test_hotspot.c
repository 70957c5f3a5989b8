#include "common/base/clock.h"
#include "daemon/runtimes/hotspot/machine-code.h"
#include "daemon/runtimes/hotspot/turnover.h"
#include "tests/unit/unit.h"

#define BASE UINT64_C(0x10000)

static uint8_t image[4096];
static bool has_exited;
static int64_t now_ns, read_ns;

static ssize_t read_image(uint32_t tid, void *to, size_t size, const struct iovec *pieces, size_t count) {
        uint8_t *next = to;

        now_ns += read_ns;
        FOREACH_ARRAY(piece, pieces, has_exited ? 0 : count)
                next = mempcpy(next, image + ((uintptr_t) piece->iov_base - BASE), piece->iov_len);
        return has_exited ? -ESRCH : (ssize_t) size;
}

static int64_t read_clock(clockid_t clock) {
        return now_ns;
}

static JvmMemory memory_with(const char *bytes, size_t size) {
        has_exited = false;
        read_ns = 0;
        memcpy(image, bytes, size);
        return (JvmMemory){ .read = read_image,
                            .clock_ns = read_clock,
                            .may_read = true,
                            .allowance_bytes = GIB,
                            .round = 2 };
}

static void begin_round(JvmMemory *memory, int64_t now_ms) {
        memory->now_ns = now_ns = now_ms * NS_PER_MS;
        memory->round++;
}

static uint32_t learn(JvmMemory *memory) {
        uint32_t id;

        evidence_begin(memory);
        (void) evidence_read_field(memory, BASE, (Field){ 0, 1 });
        assert_true(evidence_end(memory, &id));
        return id;
}

static Verdict judge(JvmMemory *memory, uint32_t id, int64_t sample_ms) {
        memory->sample_ns = sample_ms * NS_PER_MS;
        return evidence_judge(memory, id);
}

static void sample_from_around_a_change_gets_neither_name(void **state) {
        JvmMemory memory = memory_with("a", 1);

        begin_round(&memory, 100);
        uint32_t old = learn(&memory);
        assert_int_equal(judge(&memory, old, 50), VERDICT_HOLDS);
        begin_round(&memory, 200);
        assert_int_equal(judge(&memory, old, 150), VERDICT_HOLDS);

        image[0] = 'b';
        begin_round(&memory, 300);
        assert_int_equal(judge(&memory, old, 250), VERDICT_VOID);
        uint32_t new = learn(&memory);
        evidence_replace(&memory, new, old);
        assert_int_equal(judge(&memory, new, 250), VERDICT_TOO_NEW);
        begin_round(&memory, 400);
        assert_int_equal(judge(&memory, new, 350), VERDICT_HOLDS);

        /* Nothing shows any more that it was not replaced in turn. */
        has_exited = true;
        begin_round(&memory, 500);
        assert_int_equal(judge(&memory, new, 450), VERDICT_UNKNOWN);
        memory_forget(&memory);
}

static void what_held_for_a_sample_may_not_name_code_that_is_read_later(void **state) {
        JvmMemory memory = memory_with("a", 1);

        begin_round(&memory, 100);
        uint32_t id = learn(&memory);
        image[0] = 'b';
        begin_round(&memory, 200);
        assert_int_equal(judge(&memory, id, 50), VERDICT_HOLDS);
        assert_int_equal(evidence_confirm(&memory, id, memory.now_ns), VERDICT_VOID);
        memory_forget(&memory);
}

static void main_thread_reads_nothing(void **state) {
        JvmMemory memory = memory_with("a", 1);

        begin_round(&memory, 100);
        uint32_t id = learn(&memory);
        memory.may_read = false;
        memory.read = NULL;
        assert_int_equal(judge(&memory, id, 50), VERDICT_HOLDS);
        assert_false(memory.missed);
        assert_int_equal(judge(&memory, id, 150), VERDICT_UNKNOWN);
        assert_true(memory.missed);
        memory_forget(&memory);
}

static void slow_memory_is_given_up_on(void **state) {
        JvmMemory memory = memory_with("a", 1);
        unsigned reads = 0;

        read_ns = 70 * NS_PER_MS;
        while (memory_read_field(&memory, BASE, (Field){ 0, 1 }) == 'a')
                reads++;
        assert_true(memory.missed);
        assert_in_range(reads, 1, 8);
}

static const JvmLayout COUNTING = { .unload_counter = { BASE, 1 },
                                    .compile_counter = { BASE + 1, 1 },
                                    .heaps = { { .end = 1, .method_count = { BASE + 2, 1 } } },
                                    .heap_count = 1,
                                    .class_loader = { 0, 8 },
                                    .loader_bytes = { 8, 1 } };

static void freed_code_is_noticed_though_as_much_has_taken_its_place(void **state) {
        static const struct {
                int64_t now_ms;
                uint8_t compiled, held;
                int64_t freed_ms;
        } looks[] = {
                { 100, 9, 15, 0 },      /* five are wrappers of native methods, and one is not yet counted */
                { 1100, 10, 15, 0 },    /* now it is */
                { 1200, 10, 16, 0 },    /* another is installed */
                { 1300, 11, 16, 0 },    /* and counted */
                { 1400, 12, 16, 1400 }, /* one is replaced */
                { 2600, 12, 20, 1400 }, /* more wrappers */
                { 3700, 12, 20, 1400 }, /* which are forgotten */
                { 3800, 13, 20, 3800 }, /* one is replaced */
        };
        JvmMemory memory = memory_with("", 1);
        Turnover turnover = { 0 };

        FOREACH_ARRAY(look, looks, ELEMENTSOF(looks)) {
                image[1] = look->compiled;
                image[2] = look->held;
                begin_round(&memory, look->now_ms);
                assert_true(turnover_look(&turnover, &memory, &COUNTING));
                assert_int_equal(turnover.freed_ns, look->freed_ms * NS_PER_MS);
        }
}

static void freeing_casts_doubt_only_on_code_that_may_be_new(void **state) {
        static const struct {
                int64_t now_ms;
                uint8_t unloaded, compiled;
                uint32_t id;
                int64_t since_ms;
        } codes[] = {
                { 1000, 0, 1, 50, 0 },     { 1500, 0, 9, 40, 1500 }, { 5000, 0, 10, 41, 2000 },
                { 5001, 0, 10, 51, 5000 }, { 5002, 0, 10, 0, 5000 }, { 6000, 1, 11, 42, 6000 },
        };
        JvmMemory memory = memory_with("\0\0\1", 3);
        Turnover turnover = { 0 };

        FOREACH_ARRAY(code, codes, ELEMENTSOF(codes)) {
                int64_t since_ns;

                image[0] = code->unloaded;
                image[1] = code->compiled;
                begin_round(&memory, code->now_ms);
                assert_true(turnover_date_code(&turnover, &memory, &COUNTING, 0, code->id, &since_ns));
                assert_int_equal(since_ns, code->since_ms * NS_PER_MS);
        }
}

static void unloading_casts_no_doubt_on_a_loader_that_is_older(void **state) {
        static const struct {
                int64_t now_ms;
                uint8_t unloaded;
                uint64_t serial;
                int64_t since_ms;
        } classes[] = {
                { 100, 0, 3, 0 },   { 200, 1, 2, 0 },   { 300, 1, 5, 200 }, { 400, 2, 3, 0 },
                { 500, 2, 4, 200 }, { 600, 2, 6, 400 }, { 700, 3, 0, 700 }, { 800, 3, 0x7f001234, 700 },
                { 900, 4, 7, 900 },
        };
        JvmMemory memory = memory_with("", 1);
        Turnover turnover = { 0 };

        FOREACH_ARRAY(class, classes, ELEMENTSOF(classes)) {
                const uint64_t class_and_loader[] = { BASE + 16, class->serial << 16 };
                int64_t since_ns;

                image[0] = class->unloaded;
                memcpy(image + 8, class_and_loader, sizeof class_and_loader);
                begin_round(&memory, class->now_ms);
                assert_true(turnover_date_class(&turnover, &memory, &COUNTING, BASE + 8, &since_ns));
                assert_int_equal(since_ns, class->since_ms * NS_PER_MS);
        }
        memory_forget(&memory);
}

static void class_that_is_loaded_again_at_its_address_is_another(void **state) {
        const uint64_t class_and_loader[] = { 0, BASE + 16, 9 << 16 };
        JvmMemory memory = memory_with((const char *) class_and_loader, sizeof class_and_loader);
        uint32_t id;

        begin_round(&memory, 100);
        evidence_begin(&memory);
        assert_true(turnover_date_class(&(Turnover){ 0 }, &memory, &COUNTING, BASE + 8, &(int64_t){ 0 }));
        assert_true(evidence_end(&memory, &id));
        image[16]++; /* the flight recorder's marks */
        begin_round(&memory, 200);
        assert_int_equal(judge(&memory, id, 150), VERDICT_HOLDS);
        image[18]++;
        begin_round(&memory, 300);
        assert_int_equal(judge(&memory, id, 250), VERDICT_VOID);
        memory_forget(&memory);
}

static void field_with_no_name_is_not_the_size_of_its_type(void **state) {
        const struct {
                JvmFacts exports;
                struct {
                        uint64_t type, field, offset;
                } rows[3];
                char type[32], field[8];
        } tables = {
                .exports = { .Structs = BASE + offsetof(__typeof__(tables), rows),
                             .StructEntryArrayStride = sizeof *tables.rows,
                             .StructEntryFieldNameOffset = 8,
                             .StructEntryAddressOffset = 16,
                             .StructEntryOffsetOffset = 16 },
                .rows = { { BASE + offsetof(__typeof__(tables), type), 0, MIB },
                          { BASE + offsetof(__typeof__(tables), type),
                            BASE + offsetof(__typeof__(tables), field), 4 } },
                .type = "InterpreterCodelet",
                .field = "_size",
        };
#define X(name) .name = offsetof(JvmFacts, name),
        const JvmFacts facts = { JVM_EXPORTS(X) };
#undef X
        JvmMemory memory = memory_with((const char *) &tables, sizeof tables);
        JvmLayout layout = { 0 };

        assert_int_equal(layout_read(&memory, &facts, BASE, &layout), -EAGAIN);
        assert_int_equal(layout.codelet_size.offset, 4);
        assert_int_equal(layout.codelet_bytes.offset, 0);
}

typedef struct Expected {
        unsigned pc;
        int32_t return_offset, fp_offset;
        ExitBase base;
} Expected;

static void assert_exit(Exit exit, const Expected *expected) {
        assert_int_equal(exit.base, expected->base);
        assert_int_equal(exit.return_offset, expected->return_offset);
        assert_int_equal(exit.fp_offset, expected->fp_offset);
}

static void each_instruction_of_a_method_leads_to_its_caller(void **state) {
        static const char code[] = "\x48\x83\xec\x18"     /*  0: sub rsp, 24 */
                                   "\x48\x89\x6c\x24\x10" /*  4: mov [rsp + 16], rbp */
                                   "\x75\x06"             /*  9: jne 17 */
                                   "\x48\x83\xc4\x10"     /* 11: add rsp, 16 */
                                   "\x5d"                 /* 15: pop rbp */
                                   "\xc3"                 /* 16: ret */
                                   "\x50"                 /* 17: push rax */
                                   "\xff\xd0"             /* 18: call rax */
                                   "\x58"                 /* 20: pop rax */
                                   "\xeb\xf4";            /* 21: jmp 11 */
        static const Expected expected[] = {
                { 0, 0, FP_IS_UNCHANGED, EXIT_BY_SP },
                { 4, 24, FP_IS_UNCHANGED, EXIT_BY_SP },
                { 9, 24, 16, EXIT_BY_SP },
                { 15, 8, 0, EXIT_BY_SP },
                { 16, 0, FP_IS_UNCHANGED, EXIT_BY_SP },
                { 17, 24, 16, EXIT_BY_SP },
                { 20, 32, 24, EXIT_BY_SP },
                { 21, 24, 16, EXIT_BY_SP },
        };
        JvmMemory memory = memory_with(code, sizeof code);

        FOREACH_ARRAY(each, expected, ELEMENTSOF(expected))
                assert_exit(code_find_method_exit(&memory, (CodeRange){ BASE, BASE + sizeof code },
                                                  BASE + each->pc, BASE + 9, 32),
                            each);
}

static void each_instruction_of_a_stub_leads_to_its_caller(void **state) {
        static const char code[] = "\x55"         /*  0: push rbp */
                                   "\x48\x8b\xec" /*  1: mov rbp, rsp */
                                   "\x74\x03"     /*  4: je 9 */
                                   "\x90"         /*  6: nop */
                                   "\xeb\xfb"     /*  7: jmp 4 */
                                   "\xc9"         /*  9: leave */
                                   "\xc3";        /* 10: ret */
        static const Expected expected[] = {
                { 0, 0, FP_IS_UNCHANGED, EXIT_BY_SP },
                { 1, 8, FP_IS_UNCHANGED, EXIT_BY_SP },
                { 4, 8, 0, EXIT_BY_FP },
                { 6, 8, 0, EXIT_BY_FP },
                { 10, 0, FP_IS_UNCHANGED, EXIT_BY_SP },
        };
        JvmMemory memory = memory_with(code, sizeof code);

        FOREACH_ARRAY(each, expected, ELEMENTSOF(expected))
                assert_exit(code_find_stub_exit(&memory, (CodeRange){ BASE, BASE + sizeof code },
                                                BASE + each->pc),
                            each);
}

static void only_the_code_of_its_own_loop_belongs_to_a_poll(void **state) {
        static const char code[] = "\x90"     /*  0: the outer loop, which has no poll */
                                   "\x74\x03" /*  1: the inner one; je 6 */
                                   "\x90"     /*  3: on the way out of it */
                                   "\xeb\x04" /*  4: jmp 10 */
                                   "\x85\x02" /*  6: the poll */
                                   "\x75\xf7" /*  8: jne 1 */
                                   "\x75\xf4" /* 10: jne 0 */
                                   "\xc3";
        static const uint64_t poll = BASE + 6;
        static const unsigned inside[] = { 1, 6, 8 }, outside[] = { 0, 3, 4, 10, 12 };
        const CodeRange range = { BASE, BASE + sizeof code };
        JvmMemory memory = memory_with(code, sizeof code);

        FOREACH_ARRAY(pc, inside, ELEMENTSOF(inside))
                assert_int_equal(code_find_loop_poll(&memory, range, BASE + *pc, &poll, 1), 0);
        FOREACH_ARRAY(pc, outside, ELEMENTSOF(outside))
                assert_int_equal(code_find_loop_poll(&memory, range, BASE + *pc, &poll, 1), 1);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(sample_from_around_a_change_gets_neither_name),
                cmocka_unit_test(what_held_for_a_sample_may_not_name_code_that_is_read_later),
                cmocka_unit_test(main_thread_reads_nothing),
                cmocka_unit_test(slow_memory_is_given_up_on),
                cmocka_unit_test(freed_code_is_noticed_though_as_much_has_taken_its_place),
                cmocka_unit_test(freeing_casts_doubt_only_on_code_that_may_be_new),
                cmocka_unit_test(unloading_casts_no_doubt_on_a_loader_that_is_older),
                cmocka_unit_test(class_that_is_loaded_again_at_its_address_is_another),
                cmocka_unit_test(field_with_no_name_is_not_the_size_of_its_type),
                cmocka_unit_test(each_instruction_of_a_method_leads_to_its_caller),
                cmocka_unit_test(each_instruction_of_a_stub_leads_to_its_caller),
                cmocka_unit_test(only_the_code_of_its_own_loop_belongs_to_a_poll),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}
