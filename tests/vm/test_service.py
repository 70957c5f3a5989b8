"""The package, installed under systemd as PID 1. A guest lives through these tests in their order."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import allocator_user, dotnet, emitter, needs, sanitizers, workloads
from harness.commands import run, wait_until
from harness.emitter import Emitter
from harness.kernels import DEBIAN_KERNELS
from harness.service import (
    AS_MEMBER,
    AS_USER,
    CONTAINER_ID,
    ContainedSpinner,
    Service,
    build_package,
    next_version,
)
from harness.systemd_vm import SystemdVm
from harness.vm import SECOND_CPU_SWITCH

pytestmark = pytest.mark.vm

STORE = "/var/lib/nettraced"
CONFIG = "/etc/nettraced/nettraced.conf"
DAC_OVERRIDE, SYS_ADMIN = 1 << 1, 1 << 21
UNITS = ("nettraced", "nettraced-opener", "nettraced-convert@example")
WAIT_S = 240
RUN_TO_ITS_END = "systemd-run --quiet -p Type=oneshot"  # --wait would need D-Bus
# The tests on our own kernel run the units on a newer one in any case.
OLDEST_KERNEL, *NEWER_KERNELS = DEBIAN_KERNELS
KERNELS = [OLDEST_KERNEL, *(pytest.param(kernel, marks=pytest.mark.matrix) for kernel in NEWER_KERNELS)]


@pytest.fixture(scope="module")
def package(new_folder) -> Path:
    if sanitizers.enabled():
        pytest.skip("the sanitizers cannot run under the units' filters; use the release build")
    return build_package(new_folder())


@contextmanager
def installed_on(kernel: str, package: Path) -> Iterator[Service]:
    with SystemdVm(kernel) as vm:
        for name in ("shares", "syscalls"):
            workloads.compile_to(vm.share, name)
        # The level of Debian's kernels, at which every perf event takes CAP_SYS_ADMIN.
        vm.run('cp "$SHARE"/{shares,syscalls} /opt/; echo 3 >/proc/sys/kernel/perf_event_paranoid')
        vm.run(f"mkdir -p {CONFIG}.d")
        vm.install(package)
        vm.run("systemctl is-active nettraced || { journalctl --lines=30 >&2; false; }")
        yield Service(vm)


@pytest.fixture(scope="module", params=KERNELS)
def service(request, package) -> Iterator[Service]:
    with installed_on(request.param, package) as service:
        yield service


@pytest.fixture(scope="module")
def own_kernel(package) -> Iterator[Service]:
    """For user events, and for what does not depend on the kernel."""
    with installed_on("own", package) as service:
        yield service


def await_induced_collection(service: Service, spinner: ContainedSpinner) -> None:
    def is_recorded():
        service.refill_savings()
        spinner.ask(1, "generate")
        listing = service.vm.run(f"tracectl gcstats --json --pid {spinner.pid}", expect=None)
        return listing.returncode == 0 and "Induced" in {
            row["reason"] for row in listing.json()["collections"]
        }

    wait_until(is_recorded, "the app's collections", WAIT_S)


def test_host_is_recorded_with_bpf_once_the_package_is_installed(service):
    status = service.status()
    assert (status["recording"], status["backend"], status["pids"]) == (True, "bpf", [])

    checks = service.vm.run("tracectl doctor --json").json()["checks"]
    assert {check["name"] for check in checks if check["result"] != "ok"} == {"user_events"}, checks


@pytest.mark.any_kernel
def test_journal_has_the_fields_of_the_start(service):
    entry = service.journal("_SYSTEMD_UNIT=nettraced.service", "NETTRACED_EVENT=recording")[0]
    assert (entry["NETTRACED_BACKEND"], entry["NETTRACED_FREQUENCY"], entry["PRIORITY"]) == ("bpf", "99", "6")


def test_daemon_is_confined_and_only_the_opener_has_the_dangerous_capabilities(service):
    pid = service.property("MainPID")
    daemon, opener = service.process(pid), service.process(service.property("MainPID", "nettraced-opener"))

    assert int(daemon["CapBnd"], 16) & (SYS_ADMIN | DAC_OVERRIDE) == 0
    assert int(opener["CapEff"], 16) & (SYS_ADMIN | DAC_OVERRIDE) == SYS_ADMIN | DAC_OVERRIDE
    assert len({"0", daemon["Uid"].split()[0], opener["Uid"].split()[0]}) == 3
    assert {(each["NoNewPrivs"], each["Seccomp"]) for each in (daemon, opener)} == {("1", "2")}
    assert len(set(service.vm.run(f"readlink /proc/{{1,{pid}}}/ns/net").stdout.split())) == 2
    limits = service.vm.run("cat /sys/fs/cgroup/system.slice/nettraced.service/{memory,cpu}.max").stdout
    assert "max" not in limits
    service.vm.run(
        f"{AS_MEMBER} test -w /run/nettraced/opener -o -w /run/nettraced/convert -o -r {STORE}", expect=1
    )


def test_other_users_and_containers_get_their_names(service):
    service.refill_savings()
    service.vm.run(f"""
        install -d -m 700 -o 1000 /home/user; install -m 700 -o 1000 /opt/syscalls /home/user/
        echo 500 | {AS_USER} /home/user/syscalls
        echo 500 | contain /app/inner
    """)
    calls = ("syscalls!draw_random_bytes", "vmlinux!entry_SYSCALL_64_after_hwframe")
    assert service.export("--comm syscalls").inclusive_ns(*calls) > 0
    contained = service.export(f"--container {CONTAINER_ID[:12]}")
    assert contained.inclusive_ns("inner!read_request", "inner!parse_json") > 0


@pytest.mark.any_kernel
def test_stranger_may_not_export(service):
    assert "group" in service.vm.run(f"{AS_USER} tracectl export -o -", expect=1).stderr


def test_another_users_dotnet_app_gets_its_names_and_events(service):
    def is_named():
        service.refill_savings()
        spinner.ask(500)
        return dotnet.HOT_LOOP in service.export(f"--pid {spinner.pid}").frames

    service.refill_savings()
    service.vm.run("tracectl start --dotnet gc")
    with ContainedSpinner(service.vm) as spinner:
        wait_until(is_named, "the app's names", WAIT_S)
        await_induced_collection(service, spinner)
    service.vm.run("tracectl start --reset")


def test_allocator_in_a_container_is_probed_by_the_confined_service(service):
    allocator_user.build(service.vm.share)
    service.refill_savings()
    with allocator_user.GuestUser(service.vm, "contain") as user:
        boost = f"tracectl start --json --allocations --duration 10min --container {CONTAINER_ID[:12]}"
        assert service.vm.run(boost).json()["allocationsNote"] is None
        user.ask(allocator_user.ALLOCATE)
        assert allocator_user.by_function(user.export("live")) == {"keep": 1}
        service.vm.run("tracectl start")
    service.vm.run(f"systemctl stop docker-{CONTAINER_ID}.scope || :")


def test_line_helper_works_under_the_unit(service):
    def has_inlined_frame():
        service.refill_savings()
        service.vm.run(f"echo 300 | {AS_USER} /opt/lined")
        return "lined!spin_steps" in service.export("--comm lined").frames

    source = workloads.SOURCES / "shares.c"
    run("gcc", "-O2", "-g", "-pthread", "-o", service.vm.share / "lined", source)
    service.vm.run('cp "$SHARE/lined" /opt/')
    wait_until(has_inlined_frame, "an inlined frame", WAIT_S)


def test_start_after_stop_records_again_and_can_add_waits(service):
    service.vm.run("tracectl stop; cp /opt/shares /opt/unseen; echo 200 | unseen; tracectl start --off-cpu")
    service.work("seen")
    service.vm.run(f"{AS_USER} sleep 1")

    assert "unseen" not in service.export().processes
    assert "libc.so.6!clock_nanosleep" in {
        frame.partition("@")[0] for frame in service.export("--time blocked --comm sleep").frames
    }
    service.vm.run("tracectl start --reset")


def test_cpu_that_is_plugged_in_is_sampled(service):
    switch = SECOND_CPU_SWITCH
    assert service.vm.run(f"cat {switch}").stdout == "0\n"

    def clocks():
        return service.vm.run(f"ls -l /proc/{pid}/fd", expect=None).stdout.count("perf_event")

    pid = service.property("MainPID")
    before = clocks()
    service.vm.run(f"echo 1 >{switch}")
    wait_until(lambda: clocks() > before, "the new CPU", WAIT_S)
    service.work("plugged", "taskset -c 1")
    service.vm.run(f"echo 0 >{switch}")


def test_export_that_is_killed_for_memory_leaves_the_recording_alone(service):
    pid = service.property("MainPID")
    # The export blocks on a pipe that is full.
    found = service.vm.run(f"""
        mkfifo /run/full; exec 5<>/run/full; head -c 65536 /dev/zero >&5
        ({AS_MEMBER} tracectl export -o - >&5 2>/run/export.err || echo $? >/run/export.code) &
        shopt -s nullglob
        while sleep 0.2; do
            for group in /sys/fs/cgroup/system.slice/*/nettraced-convert@*.service; do
                pid=$(cat "$group/cgroup.procs") || continue
                ! grep -qs pipe_write "/proc/$pid/wchan" || break 2
            done
        done
        echo "$pid $group $(<"$group/memory.max") $(cut -d' ' -f19 "/proc/$pid/stat")"
    """)
    converter_pid, group, memory_limit, nice = found.stdout.split()
    converter = service.process(converter_pid)
    assert (int(converter["CapBnd"], 16), converter["Seccomp"], nice) == (0, "2", "10")
    assert converter["Uid"].split()[0] == service.vm.run("id -u nettraced-convert").stdout.strip()
    assert memory_limit != "max"

    ended = service.vm.run(f"""
        echo 0 >'{group}/memory.max'
        until [[ -s /run/export.code ]]; do sleep 0.2; done
        cat /run/export.code /run/export.err
    """)
    assert ended.stdout.startswith("1\n")
    assert "if memory ran out" in ended.stdout
    assert f"Killed process {converter_pid} " in service.vm.run("dmesg").stdout
    assert service.journal("NETTRACED_EVENT=export-failed")
    service.work("afterwards")
    assert service.property("MainPID") == pid


@pytest.fixture(scope="module")
def hungry(service) -> dict[str, str]:
    """The workload's command in each language."""
    workloads.compile_to(service.vm.share, "hungry", sanitize=False)
    service.vm.run(f'cp "$SHARE/hungry" {workloads.SOURCES}/hungry.py /opt/')
    return {"c": "/opt/hungry", "python": "/usr/bin/python3 -IS /opt/hungry.py"}


@pytest.mark.parametrize("language", ["c", "python"])
def test_journals_command_names_the_leak_of_a_service_that_is_killed_at_its_limit(service, hungry, language):
    def growth_of(function, selection):
        report = service.vm.run(f"tracectl report --memory growth --inclusive --json {selection}").json()
        (row,) = [row for row in report["functions"] if row["name"].endswith(f"!{function}")]
        return row["inclusive"], report["total"]

    service.refill_savings()
    service.vm.run(f"""
        systemd-run --quiet --unit=busy-{language} {hungry[language]} churn
        {RUN_TO_ITS_END} --unit=leaky-{language} -p MemoryMax=24M {hungry[language]} leak || :
        systemctl stop busy-{language}; systemctl reset-failed
    """)
    entry = service.await_oom_kill(f"leaky-{language}")
    command = entry["NETTRACED_COMMAND"]
    assert entry["MESSAGE"].endswith(f": {command}")

    shown = service.vm.run(f"{AS_MEMBER} {command}").stdout
    assert "remember_session" in shown
    assert "render_page" not in shown
    leaked, total = growth_of("remember_session", f"--pin {entry['NETTRACED_PIN']}")
    assert leaked > total * 0.7  # the rest is the program's start
    # Without a unit, the neighbour would come first.
    assert growth_of("render_page", f"--unit busy-{language} --last 1h")[0] > leaked


def test_daemon_outlives_the_hosts_shortage_and_its_command_shows_the_culprit_not_the_victim(service, hungry):
    pid = service.property("MainPID")
    service.refill_savings()
    service.vm.run(f"""
        systemd-run --quiet --unit=busy {hungry["c"]} churn
        systemd-run --quiet --unit=innocent -p OOMScoreAdjust=1000 sleep infinity
        # It holds half of the host's memory until the timeline has that, and then takes the rest.
        mkfifo /run/hold
        until tracectl timeline --memory --unit greedy 2>/dev/null | grep -E ' [34][0-9]{{2}}\\.[0-9] MiB'; do
            sleep 0.5
        done >/run/hold &
        {RUN_TO_ITS_END} --unit=greedy -p StandardInput=file:/run/hold {hungry["c"]} hold 400 || :
        systemctl stop busy; systemctl reset-failed
    """)
    entry = service.await_oom_kill("innocent")
    assert "as the host ran out of memory" in entry["MESSAGE"]

    timeline = service.vm.run(f"{entry['NETTRACED_COMMAND']} --json").json()
    assert timeline["series"][0]["name"] == "greedy.service"
    assert "OOM kill of sleep" in [mark["label"] for mark in timeline["marks"] if mark["kind"] == "oom"]
    assert service.property("MainPID") == pid
    assert service.vm.run(f"cat /proc/{pid}/oom_score_adj").stdout == "-900\n"


@pytest.mark.any_kernel
def test_confined_perf_back_end_notices_a_kill(service, hungry):
    service.vm.run(f"""
        echo Backend=perf >{CONFIG}.d/perf.conf; tracectl reload
        {RUN_TO_ITS_END} --unit=gulper -p MemoryMax=8M {hungry["c"]} gulp gulper || :
        systemctl reset-failed
    """)
    backend = service.status()["backend"]
    service.vm.run(f"rm {CONFIG}.d/perf.conf; tracectl reload")

    assert backend == "perf"
    assert service.await_oom_kill("gulper")["NETTRACED_PIN"].startswith("oom-gulper.service-")


@pytest.mark.any_kernel
def test_triggers_on_the_hosts_cpu_and_pressure_log_their_export_commands(service):
    rules, drop_in = ["cpu-pressure>30%/2s", "cpu>50%/2s"], f"{CONFIG}.d/triggers.conf"
    service.vm.run(f"""
        printf '%s\\n' '[Recorder]' 'Triggers={" ".join(rules)}' TriggerFrequency=0 >{drop_in}
        systemctl reload nettraced
        echo 3000 | shares & echo 3000 | shares; wait
        rm {drop_in}; systemctl reload nettraced
    """)

    entries = service.journal("NETTRACED_EVENT=trigger")
    assert sorted(entry["NETTRACED_TRIGGER"] for entry in entries) == rules
    for entry in entries:
        assert entry["MESSAGE"].endswith(f"tracectl export --pin {entry['NETTRACED_PIN']}")


@pytest.mark.any_kernel
def test_push_unit_sends_a_chunk_with_its_credentials(service):
    shutil.copy(needs.program("busybox"), service.vm.share)
    sent = service.vm.run("""
        cp "$SHARE/busybox" /opt/
        echo 'PUSH_FLAGS=--url http://127.0.0.1:4040' >/etc/nettraced/push.conf
        (umask 077; echo sesame >/etc/nettraced/push.credentials)
        timeout 120 busybox nc -l -p 4040 -e /bin/bash -c 'sed "/^.$/q" >/run/request' &
        systemctl start nettraced-push; wait $! || journalctl --unit nettraced-push >&2
        systemctl stop nettraced-push; rm /etc/nettraced/push.*; cat /run/request
    """)
    assert sent.stdout.startswith("POST /ingest?name=nettraced%7Bhost%3D")
    assert "Authorization: Bearer sesame" in sent.stdout.splitlines()


@pytest.mark.any_kernel
def test_upgrade_restarts_the_service_and_keeps_the_store_and_the_config(service, package):
    recorded_ns = service.work("old_version")
    pids = {service.property("MainPID", unit) for unit in UNITS[:2]}
    service.vm.run(f"echo '# edited' >>{CONFIG}")

    service.vm.install(next_version(package, service.vm.share))
    assert not {service.property("MainPID", unit) for unit in UNITS[:2]} & {"0", *pids}
    assert service.recorded_ns("old_version") == recorded_ns
    assert service.vm.run(f"tail -n 1 {CONFIG}").stdout == "# edited\n"
    assert service.status()["recording"]


def test_watchdog_restarts_a_frozen_daemon(service):
    assert service.property("WatchdogUSec") == "1min"
    service.vm.run("""
        mkdir /run/systemd/system/nettraced.service.d
        printf '[Service]\\nWatchdogSec=15s\\n' >/run/systemd/system/nettraced.service.d/impatient.conf
        systemctl daemon-reload; systemctl restart nettraced
    """)
    pid = service.property("MainPID")
    service.vm.run(f"kill -STOP {pid}")

    service.await_new_process(pid)
    assert service.journal("UNIT=nettraced.service", "UNIT_RESULT=watchdog")
    service.work("revived")


def test_history_and_settings_are_there_after_a_reboot(service):
    service.vm.run("tracectl start --frequency 97")
    recorded_ns = service.work("first_boot")

    service.vm.reboot("systemctl reboot")
    assert service.property("SubState") == "running", "before any client has woken it"
    assert service.status()["frequency"] == 97
    assert service.recorded_ns("first_boot") == recorded_ns


@pytest.mark.any_kernel
def test_power_cut_loses_no_closed_chunk(service):
    service.vm.run(
        f"printf '[Recorder]\\nChunkSec=2\\n' >{CONFIG}.d/short.conf; systemctl reload nettraced; sync"
    )
    recorded_ns = service.work("last_words")
    closed = service.vm.run(f"""
        cd {STORE}; shopt -s nullglob; before=$(ls -- *.nettrace.zst)
        while [[ $(ls -- *.nettrace.zst) == "$before" ]]; do sleep 0.1; done
        echo unsynced >/root/witness; ls -- *.nettrace.zst
    """)

    service.vm.cut_power()
    assert service.vm.run("cat /root/witness", expect=None).stdout == "", "the cut loses what was not synced"
    assert service.recorded_ns("last_words") == recorded_ns
    # The newest may have been finished a second time, since its name was synced after we saw it.
    assert set(closed.stdout.split()[:-1]) <= set(service.vm.run(f"ls {STORE}").stdout.split())
    service.vm.run("tracectl verify")


@pytest.mark.any_kernel
def test_removal_stops_every_unit_and_keeps_the_store_until_a_purge(service):
    service.work("removed")
    service.vm.run("cp /usr/bin/tracectl /root/; apt remove --yes nettraced")

    assert service.vm.run("systemctl list-units --plain --no-legend 'nettraced*'").stdout == ""
    kept = service.vm.run(f"/root/tracectl convert {STORE} --comm removed --format folded -o -")
    assert "removed!parse_json" in kept.stdout
    service.vm.run(f"dpkg --purge nettraced; test ! -e {STORE} -a ! -e {CONFIG}")


def test_user_event_that_is_registered_late_is_recorded(own_kernel):
    vm = own_kernel.vm
    emitter.install(vm)
    vm.run("tracectl start --user-event 'late*'")
    with Emitter(vm) as program:
        program.ask("register 0 latecomer u32 number", "enabled")
        # The bit is set a moment before the daemon has finished attaching.
        own_kernel.status()
        program.ask("write 3 2a000000")
        checks = vm.run("tracectl doctor --json").json()["checks"]

    lines = vm.run(f"{AS_MEMBER} tracectl events --last 1h --json --name '*latecomer'").stdout.splitlines()
    assert [json.loads(line)["fields"] for line in lines] == [{"number": 42}] * 3
    assert {check["result"] for check in checks} == {"ok"}, checks


def test_another_users_dotnet_app_sends_its_events_through_the_kernel(own_kernel):
    vm = own_kernel.vm
    own_kernel.refill_savings()
    vm.run("tracectl start --dotnet gc")
    with ContainedSpinner(vm) as spinner:
        await_induced_collection(own_kernel, spinner)
        assert "user_events_data" in vm.run(f"ls -l /proc/{spinner.pid}/fd").stdout


def test_systemd_rates_each_unit_at_3_or_less(own_kernel):
    service = own_kernel
    report = service.vm.run(f"systemd-analyze security {' '.join(f'{unit}.service' for unit in UNITS)}")
    levels = [float(level) for level in re.findall(r"Overall exposure level for \S+: (\S+)", report.stdout)]
    assert len(levels) == len(UNITS)
    assert max(levels) <= 3.0


def test_unit_scope_works_with_the_perf_back_end_and_after_a_reload(own_kernel):
    service = own_kernel
    drop_in = f"{CONFIG}.d/scope.conf"
    service.vm.run(
        f"printf '[Recorder]\\nBackend=perf\\nUnits=late.scope\\n' >{drop_in}; systemctl reload nettraced"
    )
    assert service.status()["backend"] == "perf"
    service.work("scoped", "systemd-run --quiet --scope --unit=late")
    service.vm.run(f"rm {drop_in}; systemctl reload nettraced")
    assert service.status()["backend"] == "bpf"


def test_unit_that_fails_pins_the_minutes_before(own_kernel):
    own_kernel.refill_savings()
    vm = own_kernel.vm
    vm.run("""
        cp /opt/shares /opt/doomed
        printf '[Unit]\\nOnFailure=nettraced-pin@%%n.service\\n[Service]\\nType=oneshot\\nExecStart=%s\\n' \\
            '/bin/bash -c "echo 500 | /opt/doomed; false"' >/run/systemd/system/doomed.service
        ! systemctl start doomed
    """)
    wait_until(lambda: vm.run("tracectl pin --list --json").json()["pins"], "the pin", WAIT_S)

    [pin] = vm.run("tracectl pin --list --json").json()["pins"]
    assert pin["name"].startswith("failed-doomed.service-")
    assert "doomed!parse_json" in vm.run(f"tracectl export --pin {pin['name']} --format folded -o -").stdout


def test_package_brings_speedscope_for_view(own_kernel):
    page = own_kernel.vm.run("cat /usr/share/nettraced/view/speedscope/index.html").stdout
    assert "<title>speedscope</title>" in page


def test_recording_outlasts_an_opener_that_hangs_and_then_dies(own_kernel):
    service = own_kernel
    pid, opener_pid = service.property("MainPID"), service.property("MainPID", "nettraced-opener")

    refusal = service.vm.run(f"kill -STOP {opener_pid}; tracectl start --frequency 23", expect=1)
    assert "nettraced-opener does not answer" in refusal.stderr
    service.work("meanwhile")

    service.vm.run(f"kill -KILL {opener_pid}")
    service.await_new_process(opener_pid, "nettraced-opener")
    service.work("orphaned")
    service.vm.run("tracectl start --frequency 23; tracectl start --reset")
    assert service.property("MainPID") == pid


def test_caller_gets_an_error_while_a_bad_config_keeps_the_daemon_from_starting(own_kernel):
    vm, drop_in = own_kernel.vm, f"{CONFIG}.d/bad.conf"
    vm.run(f"printf '[Recorder]\\nFrequency=often\\n' >{drop_in}; systemctl restart nettraced", expect=1)
    assert "journalctl" in vm.run("tracectl status", expect=1).stderr

    vm.run(f"rm {drop_in}")
    own_kernel.await_new_process("0")
