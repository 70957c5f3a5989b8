"""A Rack application under Debian's puma has the profile that rbspy finds."""

import http.client
import math
import os
import re
import signal
import socket
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import needs, processes, ruby
from harness.commands import TIMEOUT_S, wait_until
from harness.interpreters import assert_whole_and_named

pytestmark = pytest.mark.matrix

OUR_HZ, PEER_HZ = 199, 211
CPU_SECONDS, RELOADS = 16, 8
MAX_DEVIATIONS = 4.5
REQUEST = ("request.rb", "handle_request")
# The peer takes a thread that has let go of the global lock, as zlib does, for an idle one.
WITHOUT_LOCK = re.compile(r"!(rb_nogvl|rb_thread_call_without_gvl|rb_thread_io_blocking_region)$")


class Client(http.client.HTTPConnection):
    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(TIMEOUT_S)
        self.sock.connect(self._path)

    def __init__(self, path):
        super().__init__("shop")
        self._path = str(path)

    def get(self, target):
        self.request("GET", target, headers={"Accept-Encoding": "gzip" if "q=" in target else "identity"})
        reply = self.getresponse()
        assert reply.status == 200
        return reply.read()


@contextmanager
def running(*command, cwd=None):
    with subprocess.Popen(command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(TIMEOUT_S)


def our_samples(profile):
    samples = Counter()
    for stack, ns in profile.stacks.items():
        if any(map(WITHOUT_LOCK.search, stack)):
            continue
        frames = (frame.split("!", 1) for frame in stack[1:] if ".rb!" in frame)
        functions = tuple((Path(file).name, re.sub(r"[A-Z][\w:]*[#.]", "", name)) for file, name in frames)
        samples[functions] += ns * OUR_HZ / 1e9
    return samples


def peer_samples(folded):
    samples = Counter()
    for line in folded.splitlines():
        stack, _, count = line.rpartition(" ")
        frames = (re.fullmatch(r"(.*) - (.*\.rb):\d+", frame) for frame in stack.split(";"))
        samples[tuple((Path(frame[2]).name, frame[1]) for frame in frames if frame)] += int(count)
    return samples


def tally(samples, select):
    """The number of samples in requests, and how many of them count for each function."""
    in_requests = {stack: count for stack, count in samples.items() if REQUEST in stack}
    counts = Counter()
    for stack, count in in_requests.items():
        counts.update(dict.fromkeys(select(stack), count))
    return sum(in_requests.values()), counts


def assert_top_20_agree(ours, theirs, select):
    (our_total, our_counts), (their_total, their_counts) = tally(ours, select), tally(theirs, select)
    assert min(our_total, their_total) > 1000
    assert min(len(our_counts), len(their_counts)) >= 20

    for function, _ in our_counts.most_common(20) + their_counts.most_common(20):
        pooled = (our_counts[function] + their_counts[function]) / (our_total + their_total)
        deviation = math.sqrt(max(pooled * (1 - pooled), 0) * (1 / our_total + 1 / their_total))
        # The peer also counts a thread that is about to wait.
        expected = pytest.approx(their_counts[function] / their_total, abs=MAX_DEVIATIONS * deviation + 0.005)
        assert our_counts[function] / our_total == expected, function


def test_top_functions_of_a_forked_worker_agree_with_rbspy_while_code_is_reloaded(new_daemon, new_folder):
    folder, daemon = ruby.deploy(new_folder()), new_daemon(Backend="bpf", ChunkSec=60)
    options = ("--workers=1", "--threads=2:2", "--preload", "--environment=production")
    puma = (ruby.DEBIAN.program, needs.program("/usr/bin/puma"), *options, f"--bind=unix://{folder}/socket")

    # The peer samples by the wall clock, so the worker must wait for a CPU only while it is read.
    one_cpu = ("taskset", "--cpu-list", str(max(os.sched_getaffinity(0))))

    with running(*one_cpu, "chrt", "--fifo", "1", *puma, cwd=folder) as master:
        wait_until(lambda: processes.children(master.pid), "the worker")
        client = Client(folder / "socket")
        worker = int(client.get("/reload"))
        daemon.record(master.pid, worker, frequency_hz=OUR_HZ)
        with running(
            *one_cpu, "chrt", "--fifo", "2", *ruby.rbspy(worker, PEER_HZ, folder / "rbspy.folded", "--on-cpu")
        ):
            for _ in range(RELOADS):
                until_ns = processes.cpu_ns(worker) + 1e9 * CPU_SECONDS / RELOADS
                while processes.cpu_ns(worker) < until_ns:
                    client.get("/?q=item")
                client.get("/reload")
        daemon.tracectl("stop")
        client.close()

    profile = daemon.tracectl.folded("export", "--pid", worker)
    stripped = {frame[:-2] for frame in profile.frames if re.fullmatch(r".*\.so[\d.]*!\?", frame)}
    assert_whole_and_named(profile, *(module for module in stripped if not module.startswith("libruby")))
    assert profile.percent("app/catalog.rb!Catalog#call", "app/catalog.rb!Catalog#ranked") > 5
    assert profile.percent("rack/lib/rack/deflater.rb!Rack::Deflater#call") > 50

    ours = our_samples(daemon.tracectl.folded("export", "--native", "--pid", worker))
    theirs = peer_samples((folder / "rbspy.folded").read_text())
    assert_top_20_agree(ours, theirs, lambda stack: stack[-1:])
    assert_top_20_agree(ours, theirs, set)
