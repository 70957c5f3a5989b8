"""A spike in a steady load, as an engineer on call meets it: timeline, diff, and a trigger's pin."""

import os
import re
import time
from dataclasses import dataclass
from datetime import datetime

import pytest

from harness import needs
from harness.cgroups import Cgroups
from harness.commands import now, wait_until
from harness.daemon import Daemon
from harness.workloads import Workload

# Minutes of steady load make the same test, only slower.
STEADY_S = int(os.environ.get("NETTRACED_STEADY_SECONDS", "10"))
SPIKE_S = 5
# The subject is CPU time for each second, which other tests must not take away.
FAVOURED = ("nice", "-n", -20)
TRIGGER = {"TriggerFrequency": 499, "TriggerBeforeSec": 4, "TriggerAfterSec": SPIKE_S}


@dataclass(frozen=True)
class Incident:
    daemon: Daemon
    unit: str
    began_s: float
    spike_s: tuple[float, float]
    spike_cpu_ns: int


def seconds(time_text):
    return datetime.fromisoformat(time_text).timestamp()


def keep_steady(workload, for_s):
    """A tenth of a CPU, in bursts that are out of step with the sampling."""
    start = time.monotonic()
    for burst in range(round(for_s / 0.047)):
        time.sleep(max(start + burst * 0.047 - time.monotonic(), 0))
        workload.work(4)


@pytest.fixture(scope="module")
def incident(compiled, new_folder):
    needs.root("sampling")
    unit = f"{Cgroups.unique('shop')}.service"
    with (
        Cgroups() as cgroups,
        Workload(*cgroups.command(path := cgroups.make(unit), *FAVOURED, compiled("shares"))) as steady,
        Workload(*cgroups.command(path, *FAVOURED, compiled("phases"))) as spiking,
        Daemon(new_folder(), Triggers=f"{unit}:cpu>30%/2s", **TRIGGER) as daemon,
    ):
        daemon.tracectl("start", "--unit", unit)
        began_s = time.time()
        keep_steady(steady, STEADY_S)
        spike_start_s = time.time()
        spike_cpu_ns = spiking.work(SPIKE_S * 1000)
        spike_end_s = time.time()
        keep_steady(steady, STEADY_S / 2)
        daemon.tracectl("stop")
        yield Incident(daemon, unit, began_s, (spike_start_s, spike_end_s), spike_cpu_ns)


def test_timeline_shows_when_and_its_command_names_the_function_first(incident):
    timeline = incident.daemon.tracectl.json("timeline", "--buckets", 60)
    peak, slack_s = timeline["peak"], timeline["stepNs"] / 1e9 + 0.5
    assert (seconds(peak["since"]), seconds(peak["until"])) == pytest.approx(incident.spike_s, abs=slack_s)
    assert peak["name"] == "phases"

    chart = incident.daemon.tracectl("timeline", "--buckets", 60).stdout
    command = re.search("To see what changed: tracectl (.*)", chart)[1].split()
    assert incident.daemon.tracectl.json(*command)["functions"][0]["name"] == "phases!phase_a"


def test_timeline_marks_the_triggers_pin_with_the_flag_that_selects_it(incident):
    ask = incident.daemon.tracectl.json
    (pin,) = ask("pin", "--list")["pins"]
    (mark,) = [mark for mark in ask("timeline")["marks"] if mark["kind"] == "trigger"]

    assert (mark["since"], mark["select"]) == (pin["since"], {"flag": "pin", "value": pin["name"]})


def test_two_windows_of_the_steady_load_differ_in_nothing(incident):
    first, middle, last = (f"@{incident.began_s + STEADY_S * share:.3f}" for share in (0.1, 0.5, 0.9))
    found = incident.daemon.tracectl.json("diff", "--base-since", first, "--since", middle, "--until", last)

    assert found["functions"] == []
    assert found["withinNoise"] >= 2  # the third function has only a few samples


def test_stacks_of_a_diff_come_through_the_daemon(incident):
    window = "--since", f"@{incident.spike_s[0]:.3f}", "--until", f"@{incident.spike_s[1]:.3f}"
    lines = incident.daemon.tracectl("diff", *window, "--format", "folded").stdout.splitlines()
    rows = [(stack, int(base), int(now)) for stack, base, now in (line.rsplit(" ", 2) for line in lines)]

    assert sum(now for *_, now in rows) == incident.daemon.tracectl.json("report", *window)["totalNs"]
    assert sum(now for stack, _, now in rows if stack.startswith("phases;")) > 0
    assert sum(base for stack, base, _ in rows if stack.startswith("shares;")) > 0


def test_trigger_fired_once_and_boosted_and_its_command_gives_the_spike_with_its_lead_up(incident):
    daemon = incident.daemon
    (command,) = re.findall("fired at .* To see it: tracectl (.*)", daemon.log)
    (pin,) = daemon.tracectl.json("pin", "--list")["pins"]
    assert "at 499 Hz with the bpf back end, with a boost" in daemon.log
    assert seconds(pin["since"]) == pytest.approx(incident.spike_s[0] - 4, abs=2)

    daemon.config.write_text("MaxRetentionSec=1ms\n")
    daemon.tracectl("reload")
    try:
        wait_until(lambda: seconds(daemon.status()["oldest"]) > incident.began_s + 1, "retention")
        profile = daemon.tracectl.folded(*command.split())
    finally:
        daemon.config.write_text("")
    assert profile.inclusive_ns("phases!phase_a") == pytest.approx(incident.spike_cpu_ns, rel=0.15)
    assert profile.inclusive_ns("shares!main") > 0


@pytest.mark.parametrize(
    "rule", ["cpu>90", "cpu>150%/5s", "disk>5%/5s", "cpu>%/5s", ":cpu>5%/5s", "cpu>5%/soon"]
)
def test_bad_rule_is_refused_with_a_good_one(new_daemon, rule):
    daemon = new_daemon()
    daemon.config.write_text(f"Triggers={rule}\n")
    assert "such as cpu>90%/10s" in daemon.tracectl("reload", expect=1).stderr


def test_long_timeline_comes_from_summaries_that_agree_with_the_samples(new_daemon, launch, tracectl):
    daemon, workloads = new_daemon(ChunkSec="300ms"), [launch("shares"), launch("phases")]
    daemon.record(*(workload.pid for workload in workloads))
    since = now()
    workloads[0].work(400)
    daemon.tracectl("start", "--pid", workloads[1].pid, "--frequency", 1999, "--duration", "1h")
    workloads[1].work(300)
    workloads[0].work(100)
    daemon.tracectl("stop")
    expected = {
        p["name"]: p["totalNs"] for p in daemon.tracectl.json("report", "--since", since)["processes"]
    }

    # An old chunk makes the buckets wide. With the samples destroyed, only summaries can answer.
    chunks = daemon.closed_chunks()
    (daemon.store / "20200101T000000.000Z--20200101T000001.000Z.nettrace.zst").touch()
    for chunk in chunks:
        with chunk.open("r+b") as file:
            file.write(b"\xff" * 64)
    timeline = tracectl.json("timeline", daemon.store)
    assert {series["name"]: series["totalNs"] for series in timeline["series"]} == expected


def test_default_base_of_a_new_process_starts_with_that_process(new_daemon, launch):
    daemon, old = new_daemon(), launch("shares")
    daemon.record(old.pid)
    old.work(1500)
    launched_s = time.time()
    new = launch("shares")
    daemon.record(old.pid, new.pid)
    new.work(1000)
    since = now()
    new.work(200)

    base = daemon.tracectl.json("diff", "--pid", new.pid, "--since", since)["base"]
    assert seconds(base["since"]) >= launched_s
    assert base["samples"] == daemon.tracectl.json("report", "--pid", new.pid, "--until", since)["samples"]


def test_daemon_gives_no_cpu_time_for_an_event(incident):
    assert (
        "Leave out --event" in incident.daemon.tracectl("report", "--event", "cache-misses", expect=1).stderr
    )
