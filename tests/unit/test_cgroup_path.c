#include "common/base/cgroup-path.h"
#include "tests/unit/unit.h"

#define ID "3f9a2c00112233445566778899aabbccddeeff00112233445566778899aabbcc"

static void unit_and_container_are_read_from_each_runtimes_paths(void **state) {
        static const struct {
                const char *path, *unit, *container;
        } cases[] = {
                { "/", "", "" },
                { "/system.slice", "", "" },
                { "/system.slice/nginx.service/worker", "nginx.service", "" },
                { "/system.slice/_cpu.service", "cpu.service", "" },
                { "/user.slice/user-1000.slice/user@1000.service/app.slice/x.service", "user@1000.service",
                  "" },
                { "/docker/" ID, "", ID },
                { "/system.slice/docker-" ID ".scope/init.scope", "docker-" ID ".scope", ID },
                { "/kubepods/burstable/pod1234/" ID, "", ID },
                { "/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID,
                  "containerd.service", ID },
                { "/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope", "" },
                { "/system.slice/run-" ID ".mount", "run-" ID ".mount", "" },
                { "/docker/0" ID, "", "" },
                { "/lxc.payload.web/init.scope", "", "web" },
                { "/machine.slice/machine-build.scope/payload", "machine-build.scope", "build" },
                { "/machine.slice/machine-my\\x2dweb.scope/payload/init.scope", "machine-my\\x2dweb.scope",
                  "my-web" },
                { "/machine.slice/systemd-nspawn@my-web.service/payload/system.slice/nginx.service",
                  "systemd-nspawn@my-web.service", "my-web" },
                { "/machine.slice/web.scope/payload", "web.scope", "web" },
                { "/machine.slice/_cpu.scope/payload", "cpu.scope", "cpu" },
                { "/machine.slice/web.scope/payload/docker/" ID, "web.scope", ID },
                { "/docker-" ID ".scope/payload", "docker-" ID ".scope", ID },
                { "/machine.slice/web.scope", "web.scope", "" },
                { "/system.slice/web.service/payload", "web.service", "" },
                { "/machine.slice/machine-lxc\\x2d4711\\x2dmy\\x2dweb.scope/libvirt",
                  "machine-lxc\\x2d4711\\x2dmy\\x2dweb.scope", "my-web" },
                { "/machine/lxc-4711-my-web.libvirt-lxc", "", "my-web" },
                { "/machine.slice/machine-qemu\\x2d1\\x2dweb.scope/libvirt/vcpu0",
                  "machine-qemu\\x2d1\\x2dweb.scope", "" },
                { "/machine/qemu-1-web.libvirt-qemu/emulator", "", "" },
                { "/machine.slice/machine-vmspawned.scope", "machine-vmspawned.scope", "" },
                { "/machine-.scope", "machine-.scope", "" },
        };

        FOREACH_ARRAY(each, cases, ELEMENTSOF(cases))
                if (!bytes_equal_text(cgroup_path_unit(each->path), each->unit) ||
                    !bytes_equal_text(cgroup_path_container(each->path), each->container))
                        fail_msg("%s", each->path);
}

static void pattern_takes_its_group_and_those_below(void **state) {
        static const struct {
                const char *path;
                const char *pattern;
                CgroupPatternKind kind;
                bool matches;
        } cases[] = {
                { "/system.slice/web.service/a", "web", CGROUP_BY_UNIT, true },
                { "/system.slice/web.service", "system.slice", CGROUP_BY_UNIT, true },
                { "/system.slice/web@1.service", "web@*", CGROUP_BY_UNIT, true },
                { "/system.slice/a\\x2db.service", "a\\x2db", CGROUP_BY_UNIT, true },
                { "/system.slice/web2.service", "web", CGROUP_BY_UNIT, false },
                { "/system.slice/web.socket", "web", CGROUP_BY_UNIT, false },
                { "/web", "web", CGROUP_BY_UNIT, false },
                { "/a/b/c", "a/b/", CGROUP_BY_PATH, true },
                { "/a/b", "/sys/fs/cgroup/a", CGROUP_BY_PATH, true },
                { "/", "/", CGROUP_BY_PATH, true },
                { "/a/bc", "/a/b", CGROUP_BY_PATH, false },
                { "/a", "/a/b", CGROUP_BY_PATH, false },
                { "", "/", CGROUP_BY_PATH, false },
                { "/docker/" ID "/sub", "3f9a", CGROUP_BY_CONTAINER, true },
                { "/docker/" ID, "f9a2", CGROUP_BY_CONTAINER, false },
                { "/docker/" ID, ID "0", CGROUP_BY_CONTAINER, false },
                { "/machine-my\\x2dweb.scope/payload/init.scope", "my-web", CGROUP_BY_CONTAINER, true },
                { "/web.scope/payload/docker/" ID, "web", CGROUP_BY_CONTAINER, true },
                { "/lxc.payload.web2", "web", CGROUP_BY_CONTAINER, false },
                { "/systemd-nspawn@web2.service/payload", "web", CGROUP_BY_CONTAINER, false },
                { "/machine-qemu\\x2d1\\x2dweb.scope/libvirt", "qemu", CGROUP_BY_CONTAINER, false },
                { "/docker/" ID, "", CGROUP_BY_CONTAINER, false },
        };

        FOREACH_ARRAY(each, cases, ELEMENTSOF(cases))
                if (cgroup_path_matches(each->path, each->kind, each->pattern) != each->matches)
                        fail_msg("%s against %s", each->path, each->pattern);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(unit_and_container_are_read_from_each_runtimes_paths),
                cmocka_unit_test(pattern_takes_its_group_and_those_below),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}
