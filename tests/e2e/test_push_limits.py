"""push gets all of a busy host's time past the server's limits, once. The chunks are made up."""

import subprocess
from collections import Counter
from itertools import islice, product

import pytest

from convert.traces import APP_BASE, MS, Trace, app_trace
from harness import debian, pprof, varlink
from harness.commands import run, wait_until
from harness.daemon import Daemon
from harness.ingest_server import HANG, TAKE_AND_HANG, IngestServer, Limits
from harness.paths import ROOT


@pytest.fixture
def push(new_folder, tmp_path):
    """Pushes that trace as a daemon's only chunk. Gives the messages, and the samples that are kept."""

    def push_trace(trace, server, expect=0):
        daemon = Daemon(new_folder())
        daemon.store.mkdir(mode=0o700)
        trace.save_chunk(daemon.store)
        with daemon, server:
            flags = ("--url", server.url, "--cursor", tmp_path / "cursor", "--once")
            messages = daemon.tracectl("push", *flags, expect=expect).stderr

        samples = []
        for upload in server.kept():
            (tmp_path / "body").write_bytes(upload.body)
            samples += pprof.read(tmp_path / "body").samples
        return messages, samples

    return push_trace


def trace_of(stacks):
    trace = app_trace()
    for stack in stacks:
        trace.calls(0, *stack)
    return trace


def short_stacks(count):
    return list(islice(product([f"f{index}" for index in range(30)], repeat=3), count))


def long_names(count):
    return [("main", f"f{index}_{'x' * 5000}") for index in range(count)]


@pytest.mark.parametrize(
    ("stacks", "limits", "refusal"),
    [
        pytest.param(short_stacks(17_000), Limits(), None, id="many stacks"),
        pytest.param(long_names(500), Limits(), None, id="over the burst"),
        pytest.param(
            short_stacks(5000), Limits(stacks=4500), "stacktrace_samples", id="fewer stacks allowed"
        ),
        pytest.param(long_names(200), Limits(burst_bytes=600_000), "429: pushing", id="smaller burst"),
        pytest.param(long_names(200), Limits(profile_bytes=600_000), "size exceeds", id="smaller size"),
    ],
)
def test_every_stack_arrives_once(push, stacks, limits, refusal):
    messages, samples = push(trace_of(stacks), IngestServer(limits=limits))

    expected = Counter((tuple(f"app!{name}" for name in stack), MS) for stack in stacks)
    assert Counter((sample.stack, sample.weight) for sample in samples) == expected
    assert refusal in messages if refusal else messages == ""


def test_part_that_was_taken_is_not_sent_again(push):
    server = IngestServer()
    server.script += [200, 503]
    messages, samples = push(trace_of(long_names(500)), server)

    assert (len(samples), server.taken) == (500, server.kept())
    assert "status 503: as the script says" in messages


@pytest.mark.parametrize("last_answer", [HANG, TAKE_AND_HANG])
def test_push_that_is_killed_after_halving_goes_on_with_the_same_parts(new_folder, tmp_path, last_answer):
    daemon, server = Daemon(new_folder()), IngestServer()
    daemon.store.mkdir(mode=0o700)
    trace_of(long_names(500)).save_chunk(daemon.store)
    server.script += [413, 200, 200, last_answer]
    with daemon, server:
        flags = ("push", "--url", server.url, "--cursor", tmp_path / "cursor", "--once")
        with subprocess.Popen([daemon.tracectl.program, "--socket", daemon.socket, *flags]) as first:
            try:
                wait_until(lambda: not server.script, "the third part")
            finally:
                first.kill()
        daemon.tracectl(*flags)

    stacks = []
    for upload in server.kept():
        (tmp_path / "body").write_bytes(upload.body)
        stacks += [sample.stack[-1] for sample in pprof.read(tmp_path / "body").samples]
    assert sorted(stacks) == sorted(f"app!{leaf}" for _, leaf in long_names(500))
    # So it does not matter which of two with one time the server keeps.
    assert {upload.body for upload in server.taken} == {upload.body for upload in server.kept()}


def test_stacks_that_differ_only_in_address_or_pid_are_one(push):
    trace = Trace()
    for pid in (1, 2, 3):
        trace.process("worker", pid)
        trace.mapping(pid, pid * APP_BASE, pid * APP_BASE + 0x1000, "/bin/app", pid)
        trace.symbol(pid, pid * APP_BASE, pid * APP_BASE + 0x1000, "loop", pid)
        for offset in range(100):
            trace.sample(0, pid * APP_BASE + offset, pid=pid)

    assert push(trace, IngestServer())[1] == [
        pprof.Sample(300, 300 * MS, {"process": "worker"}, ("app!loop",))
    ]


def test_deep_stack_keeps_its_leaf_and_a_long_label_loses_no_profile(push):
    trace = Trace()
    trace.process("\x1b" * 3000)
    trace.calls(0, "main", *["descend"] * 1500, "leaf")

    (sample,) = push(trace, IngestServer())[1]
    assert sample.stack == ("[truncated]", *["app!descend"] * 998, "app!leaf")


def test_stack_that_can_never_pass_holds_up_no_other(push):
    trace = trace_of([("main", "small"), [name for _, name in long_names(500)]])
    trace.process("other", 200)
    trace.calls(1, "main", pid=200)
    messages, samples = push(trace, IngestServer(), expect=1)

    assert "is left out" in messages
    assert ("app!main",) in [sample.stack for sample in samples]


def test_follower_with_an_odd_name_does_not_spoil_the_metrics(new_daemon):
    daemon = new_daemon()
    for name in ('a\x1b[2J\u202e"', "b\x1b", "b\\x1b"):
        varlink.call(daemon.socket, "io.nettraced.Recorder.NextChunk", {"follower": name})
    text = daemon.tracectl("metrics").stdout

    run(debian.program("prometheus", "usr/bin/promtool"), "check", "metrics", stdin=text.encode())
    assert [line for line in text.splitlines() if line.startswith("nettraced_push_pending")] == [
        r'nettraced_push_pending_chunks{follower="a\\x1b[2J\\xe2\\x80\\xae\""} 0',
        r'nettraced_push_pending_chunks{follower="b\\x1b"} 0',
    ]


def test_unit_finds_its_credentials_before_systemd_251():
    unit = (ROOT / "units/nettraced-push.service.in").read_text()
    assert "%d" not in unit
    assert "--credentials ${CREDENTIALS_DIRECTORY}/credentials" in unit
