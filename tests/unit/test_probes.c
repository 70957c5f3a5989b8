/* Where probes may go, on which kernels, and when the guard acts. */
#include <dlfcn.h>
#include <fcntl.h>

#include "bpf/allocator-calls.h"
#include "common/elf/elf-tables.h"
#include "daemon/capture/allocations/probe-links.h"
#include "daemon/capture/allocations/probe-meter.h"
#include "opener/request.h"
#include "tests/unit/unit.h"

#define STEP_NS (50 * NS_PER_MS)

static int open_c_library(void) {
        Dl_info info;

        assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &info));
        return open(info.dli_fname, O_RDONLY | O_CLOEXEC);
}

static ProbeSymbol find_symbol(int fd, const char *name) {
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        assert_int_equal(elf_file_open(fd, &file), 0);

        _cleanup_(elf_symbols_deinit) ElfSymbols symbols = elf_dynamic_symbols(file, true);
        ProbeSymbol found = { .section = (uint32_t) elf_ndxscn(
                                      elf_file_find_section_of_type(file, SHT_DYNSYM)) };
        for (GElf_Sym symbol;; found.index++) {
                assert_true(elf_symbols_get(&symbols, found.index, &symbol));
                if (bytes_equal_text(elf_symbols_name(&symbols, &symbol), name))
                        return found;
        }
}

static void opener_probes_only_an_allocators_functions_in_one_process(void **state) {
        _cleanup_close_ int fd = open_c_library();
        const OpenerRequest plain = { .kind = OPEN_ENTRY_PROBE,
                                      .pid = getpid(),
                                      .symbol = find_symbol(fd, "valloc") };
        OpenerRequest others[] = { plain, plain, plain, plain, plain, plain, plain };

        others[0].pid = 0;
        others[1].pid = -1;
        others[2].symbol = find_symbol(fd, "read");
        others[3].symbol = find_symbol(fd, "malloc_trim");
        others[4].symbol.section = 1;
        others[5].symbol.index = UINT32_MAX;
        others[6] = (OpenerRequest){ .kind = OPEN_RETURN_PROBE,
                                     .pid = getpid(),
                                     .symbol = find_symbol(fd, "free") };
        _cleanup_close_ int event_fd = opener_request_perform(&plain, fd);
        assert_int_not_equal(event_fd, -EPROTO);
        assert_int_equal(opener_request_perform(&plain, -1), -EPROTO);
        FOREACH_ARRAY(other, others, ELEMENTSOF(others))
                assert_int_equal(opener_request_perform(other, fd), -EPROTO);
}

static void c_library_has_one_site_for_each_address_and_free_first(void **state) {
        _cleanup_close_ int fd = open_c_library();
        AllocatorFile file;

        assert_int_equal(allocator_file_read(fd, &file), 0);
        assert_int_equal(file.traits, 0);
        assert_in_range(file.site_count, 8, 11); /* by glibc's version */
        assert_int_equal(probe_site_cookie(&file.sites[0]) & ~CALL_IS_EMULATED, CALL_FREE);
        assert_int_equal(probe_site_cookie(&file.sites[1]) & ~CALL_IS_EMULATED,
                         CALL_MALLOC | CALL_RETURN_IS_PROBED);
        FOREACH_ARRAY(site, file.sites, file.site_count)
                FOREACH_ARRAY(other, file.sites, file.site_count)
                        assert_true(site == other || site->place.file_offset != other->place.file_offset);
}

static void names_match_whole_but_for_a_prefix_and_a_version(void **state) {
        int row = allocator_function_find(bytes_of_text("malloc"));

        assert_true(row >= 0);
        assert_int_equal(allocator_function_find(bytes_of_text("_rjem_malloc")), row);
        assert_int_equal(allocator_function_find(bytes_of_text("malloc@@GLIBC_2.2.5")), row);
        assert_int_equal(allocator_function_find(bytes_of_text("runtime.malloc")), -ENOENT);
        assert_int_equal(allocator_function_find(bytes_of_text("je_")), -ENOENT);
        assert_int_equal(allocator_function_find((Bytes){ 0 }), -ENOENT);
}

#ifdef __x86_64__
static void kernels_that_filter_the_return_call_are_known(void **state) {
        const KernelVersion unsafe[] = { { 6, 11, 0 }, { 6, 11, 99 }, { 6, 12, 13 }, { 6, 13, 2 } };
        const KernelVersion safe[] = {
                { 5, 15, 0 }, { 6, 10, 14 }, { 6, 12, 14 }, { 6, 13, 3 }, { 7, 11, 0 }
        };

        FOREACH_ARRAY(version, unsafe, ELEMENTSOF(unsafe))
                assert_true(kernel_version_has_unsafe_return_probes(*version));
        FOREACH_ARRAY(version, safe, ELEMENTSOF(safe))
                assert_false(kernel_version_has_unsafe_return_probes(*version));
}
#endif

/* 0 if it does not act in an hour. */
static int steps_until_it_acts(ProbeMeter *meter, int64_t cost_ms) {
        for (int step = 1; step <= 3600 * NS_PER_SEC / STEP_NS; step++)
                if (probe_meter_add(meter, cost_ms * NS_PER_MS, STEP_NS, 0.2))
                        return step;
        return 0;
}

static void meter_allows_the_share_and_a_credit_that_is_not_saved_up(void **state) {
        ProbeMeter meter = { 0 };

        assert_int_equal(steps_until_it_acts(&meter, 9), 0);
        assert_int_equal(steps_until_it_acts(&meter, 50), 3);
        assert_int_equal(steps_until_it_acts(&(ProbeMeter){ 0 }, 13), 34);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(opener_probes_only_an_allocators_functions_in_one_process),
                cmocka_unit_test(c_library_has_one_site_for_each_address_and_free_first),
                cmocka_unit_test(names_match_whole_but_for_a_prefix_and_a_version),
#ifdef __x86_64__
                cmocka_unit_test(kernels_that_filter_the_return_call_are_known),
#endif
                cmocka_unit_test(meter_allows_the_share_and_a_credit_that_is_not_saved_up),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}
