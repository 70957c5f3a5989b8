#include "daemon/base/kernel-version.h"
#include "tests/unit/unit.h"

static void bpf_is_refused_only_on_kernels_without_the_fix(void **state) {
        static const struct {
                const char *release, *version, *signature;
                bool unsafe;
        } cases[] = {
                { "5.15.0-91-generic", "#101-Ubuntu SMP", "Ubuntu 5.15.0-91.101-generic 5.15.131\n", false },
                { "5.19.0-50-generic", "#50-Ubuntu SMP", "Ubuntu 5.19.0-50.50-generic 5.19.17\n", true },
                { "6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", NULL, true },
                { "6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-1 (2023-07-14)", NULL, false },
                { "6.1.0-1036-oem", "#36-Ubuntu SMP", "Ubuntu 6.1.0-1036.36-oem 6.1.74\n", false },
                { "6.1.35", "#1 SMP", NULL, true },
                { "6.1.36", "#1 SMP", NULL, false },
                { "6.2.16", "#1 SMP", NULL, true },
                { "6.3.9-arch1", "#1 SMP", NULL, true },
                { "6.3.10", "#1 SMP", NULL, false },
                { "6.4.0", "#1 SMP", NULL, false },
                { "7.1", "#1 SMP", NULL, false },
        };

        FOREACH_ARRAY(each, cases, ELEMENTSOF(cases))
                if (kernel_version_has_unsafe_user_reads(kernel_version_parse(
                            each->release, each->version, each->signature)) != each->unsafe)
                        fail_msg("%s", each->release);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(bpf_is_refused_only_on_kernels_without_the_fix),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}
