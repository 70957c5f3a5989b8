"""Units, cgroups and containers work as scope and as selection."""

import os
import secrets
from pathlib import Path

import pytest

from harness import folded, needs, processes, traceevent
from harness.cgroups import Cgroups
from harness.commands import now, run, wait_until
from harness.pauses import stopped
from harness.ticks import Ticks
from harness.workloads import Workload


@pytest.fixture
def cgroups(cleanup):
    needs.root("making cgroups")
    return cleanup.enter_context(Cgroups())


@pytest.fixture
def launch_in(cgroups, compiled, cleanup):
    def launch(path, name, *wrapper):
        return cleanup.enter_context(Workload(*cgroups.command(path, *wrapper, compiled(name))))

    return launch


def unit_name(name):
    return f"{Cgroups.unique(name)}.service"


def reported(daemon, *selection):
    return {process["pid"]: process for process in daemon.tracectl.json("report", *selection)["processes"]}


def await_cgroup_in_scope(daemon, present=True):
    def is_seen() -> bool:
        return ("is there now" not in (daemon.status()["note"] or "")) == present

    wait_until(is_seen, "the daemon to see the cgroup change")


@pytest.mark.parametrize("flag", ["--unit", "--cgroup", "--container"])
def test_scope_takes_the_group_and_those_below_it_and_nothing_else(daemon, cgroups, launch_in, flag):
    unit, container = unit_name("web"), secrets.token_hex(32)
    group = cgroups.make(f"{unit}/docker-{container}.scope")
    inside = launch_in(cgroups.make(f"{unit}/docker-{container}.scope/worker"), "shares")
    outside = launch_in(cgroups.make(unit_name("db")), "phases")
    value = {"--unit": unit.removesuffix(".service"), "--cgroup": group, "--container": container[:12]}[flag]

    daemon.tracectl("start", "--frequency", 999, flag, value)
    outside.begin(300)
    ticked_ns = inside.work(500)
    outside.wait()
    daemon.tracectl("stop")

    profile = daemon.tracectl.folded("export")
    assert profile.processes == {"shares"}
    assert profile.total_ns == pytest.approx(ticked_ns, rel=0.1)
    parsing = profile.percent("shares!read_request", "shares!parse_json")
    assert parsing == pytest.approx(60, abs=5)
    assert b"phases" not in run("zstd", "-dc", *daemon.closed_chunks()).stdout_bytes


def test_machines_are_taken_by_their_whole_names_and_a_vm_is_no_container(daemon, cgroups, launch_in):
    web = f"my-web-{secrets.token_hex(6)}"
    escaped = web.replace("-", r"\x2d")
    containers = [
        f"systemd-nspawn@{web}.service/payload",
        f"{web}.scope/payload",
        f"machine-{escaped}.scope/payload/init.scope",
        rf"machine-lxc\x2d4711\x2d{escaped}.scope/libvirt",
    ]
    others = [rf"machine-qemu\x2d1\x2d{escaped}.scope/libvirt/emulator", f"lxc.payload.{web}2"]
    *inside, vm, namesake = (launch_in(cgroups.make(group), "shares") for group in containers + others)
    expected = {workload.pid: web for workload in inside}

    def containers_after_work(*selection):
        since = now()
        for workload in (*inside, vm, namesake):
            workload.work(50)
        found = reported(daemon, "--since", since, *selection)
        return {pid: process["container"] for pid, process in found.items()}

    daemon.tracectl("start", "--frequency", 999, "--container", web)
    assert containers_after_work() == expected
    daemon.tracectl("start", "--frequency", 999, "--cgroup", cgroups.slice, "--replace")
    assert containers_after_work("--container", web) == expected
    assert containers_after_work() == {**expected, vm.pid: None, namesake.pid: f"{web}2"}


def test_unit_scope_waits_for_the_unit_and_outlasts_its_restarts(daemon, cgroups, launch_in):
    unit = unit_name("web")
    assert "as soon as it starts" in daemon.tracectl("start", "--frequency", 999, "--unit", unit).stderr
    descriptors = Path(f"/proc/{daemon.pid}/fd")

    def perf_events():
        return run("ls", "-l", descriptors, expect=None).stdout.count("perf_event")

    events_when_idle, ticked_ns = perf_events(), {}
    for _ in range(3):
        group = cgroups.make(unit)
        await_cgroup_in_scope(daemon)
        service = launch_in(group, "shares")
        ticked_ns[service.pid] = service.work(300)
        service.finish()
        cgroups.remove(group)
        await_cgroup_in_scope(daemon, present=False)

    recorded = reported(daemon, "--comm", "shares")
    assert {pid: recorded[pid]["totalNs"] for pid in ticked_ns} == pytest.approx(ticked_ns, rel=0.15)
    assert perf_events() == events_when_idle > 0


def test_process_that_is_moved_into_a_unit_is_recorded_from_then_on(daemon, cgroups, launch):
    unit = unit_name("web")
    group, workload = cgroups.make(unit), launch("shares")

    cgroups.move(workload.pid, cgroups.make("elsewhere"))
    daemon.tracectl("start", "--frequency", 999, "--unit", unit)

    workload.work(300)
    cgroups.move(workload.pid, group)
    ticked_ns = workload.work(300)

    profile = daemon.tracectl.folded("export")
    assert profile.total_ns == pytest.approx(ticked_ns, rel=0.15)
    assert profile.percent("shares!parse_json") == pytest.approx(60, abs=6)


def test_process_in_both_a_pid_and_a_unit_scope_counts_once(daemon, cgroups, launch_in):
    unit = unit_name("web")
    group = cgroups.make(unit)
    both, by_unit = launch_in(group, "shares"), launch_in(group, "phases")
    by_pid = launch_in(cgroups.make("elsewhere"), "shares")
    daemon.tracectl("start", "--frequency", 999, "--unit", unit, "--pid", both.pid, "--pid", by_pid.pid)

    ticked_ns = {workload.pid: workload.work(300) for workload in (both, by_unit, by_pid)}

    recorded_ns = {pid: process["totalNs"] for pid, process in reported(daemon).items()}
    assert recorded_ns == pytest.approx(ticked_ns, rel=0.15)


def test_each_process_is_stored_with_its_cgroup_and_can_be_selected_by_it(
    daemon, cgroups, launch_in, tmp_path
):
    unit, container = unit_name("web"), secrets.token_hex(32)
    service_group, container_group = cgroups.make(unit), cgroups.make(f"cri-containerd-{container}.scope")
    service, contained = launch_in(service_group, "shares"), launch_in(container_group, "phases")
    daemon.record(service.pid, contained.pid)
    service.work(100)
    contained.work(100)
    daemon.tracectl("stop")

    placed = {
        pid: (each["cgroup"], each["unit"], each["container"]) for pid, each in reported(daemon).items()
    }
    assert placed == {
        service.pid: (service_group, unit, None),
        contained.pid: (container_group, f"cri-containerd-{container}.scope", container),
    }
    assert set(reported(daemon, "--unit", unit)) == {service.pid}
    assert set(reported(daemon, "--container", container[:6])) == {contained.pid}
    assert set(reported(daemon, "--cgroup", cgroups.slice)) == {service.pid, contained.pid}
    assert set(reported(daemon, "--unit", unit, "--pid", contained.pid)) == {service.pid, contained.pid}
    assert "shares" in daemon.tracectl("report", "--unit", "absent", expect=1).stderr

    exported = tmp_path / "all.nettrace"
    daemon.tracectl("export", "-o", exported)
    assert set(reported(daemon, exported, "--unit", unit)) == {service.pid}
    assert len(traceevent.samples(exported)) > 0


def test_samples_belong_to_the_unit_that_the_process_was_in_at_the_time(daemon, cgroups, launch_in):
    first, second = unit_name("first"), unit_name("second")
    workload = launch_in(cgroups.make(first), "shares")
    daemon.record(workload.pid)

    ticked_ns = {first: workload.work(200)}
    cgroups.move(workload.pid, cgroups.make(second))
    ticked_ns[second] = workload.work(400)

    recorded_ns = {unit: daemon.tracectl.json("report", "--unit", unit)["totalNs"] for unit in ticked_ns}
    assert recorded_ns == pytest.approx(ticked_ns, rel=0.15)


def test_process_in_its_own_namespaces_is_named_and_selected_by_its_host_pid(daemon, cgroups, launch_in):
    container = secrets.token_hex(32)
    group = cgroups.make(f"libpod-{container}.scope")
    daemon.tracectl("start", "--frequency", 999, "--container", container)
    namespaces = ("--user", "--map-root-user", "--mount", "--pid", "--cgroup", "--fork", "--mount-proc")
    wrapper = launch_in(group, "shares", "unshare", *namespaces)
    [host_pid] = processes.children(wrapper.pid)
    assert processes.status(host_pid)["NSpid"].split() == [str(host_pid), "1"]

    wrapper.work(500)

    profile = daemon.tracectl.folded("export", "--pid", host_pid)
    parsing = profile.percent("shares!read_request", "shares!parse_json")
    assert parsing == pytest.approx(60, abs=5)
    assert reported(daemon)[host_pid]["container"] == container


def test_daemon_in_a_pid_namespace_records_by_the_pids_that_it_sees(backend, compiled, tracectl, tmp_path):
    profile = tmp_path / "inside.folded"
    record = [tracectl.program, "record", "--backend", backend, "--frequency", 999, "-o", profile]
    command = ["unshare", "--pid", "--fork", "--mount-proc", *record, "--", compiled("shares")]
    with Ticks(os.getpid()) as ticks:
        run(*command, stdin=b"1000\n")

    parsing_ns = folded.parse(profile.read_text()).inclusive_ns("shares!parse_json")
    assert parsing_ns == pytest.approx(0.6 * max(ticks.ns_by_pid.values()), rel=0.15)


def test_scope_that_drops_a_unit_needs_replace(daemon, cgroups):
    first, second = unit_name("first"), unit_name("second")
    daemon.tracectl("start", "--unit", first)

    refusal = daemon.tracectl("start", "--unit", second, expect=1)
    assert first in refusal.stderr
    assert "--replace" in refusal.stderr
    assert daemon.tracectl.json("start", "--unit", first, "--unit", second)["units"] == [first, second]
    assert daemon.tracectl.json("start", "--cgroup", cgroups.slice, "--replace")["units"] == []


def test_unit_scope_outlasts_a_restart_and_a_pid_scope_on_top_does_not(daemon, launch):
    unit = unit_name("web")
    daemon.tracectl("start", "--unit", unit)
    daemon.tracectl("start", "--pid", launch("shares").pid, "--replace")
    daemon.terminate()
    saved = (daemon.store / "started.conf").read_text()
    assert f"Units={unit}\n" in saved, "a restart now would record the whole host"
    daemon.launch()

    status = daemon.status()
    assert (status["recording"], status["units"], status["pids"]) == (True, [unit], [])


def test_process_that_changed_while_outside_the_scope_gets_its_new_names(daemon, cgroups, compiled, cleanup):
    unit = unit_name("web")
    inside, outside = cgroups.make(unit), cgroups.make("elsewhere")
    script = 'echo ready; read ms; exec "$0"'
    workload = cleanup.enter_context(
        Workload(*cgroups.command(inside, "sh", "-c", script, compiled("shares")))
    )
    daemon.tracectl("start", "--frequency", 999, "--unit", unit)

    cgroups.move(workload.pid, outside)
    workload.work(0)
    cgroups.move(workload.pid, inside)
    daemon.status()
    workload.work(300)

    profile = daemon.tracectl.folded("export", "--comm", "shares")
    assert profile.percent("shares!parse_json") == pytest.approx(60, abs=10)


def test_only_groups_in_scope_that_come_and_go_unseen_are_counted(daemon, cgroups):
    seen, brief = unit_name("seen"), unit_name("brief")
    seen_path = cgroups.make(seen)
    daemon.tracectl("start", "--unit", seen, "--unit", brief)
    with stopped(daemon.pid):
        cgroups.remove(seen_path)
        for name in (brief, unit_name("other"), brief):
            cgroups.remove(cgroups.make(name))
    await_cgroup_in_scope(daemon, present=False)

    losses = {row["reason"]: row["otherRecords"] for row in daemon.tracectl.json("stop")["losses"]}
    assert losses["unsampled"] == 2
