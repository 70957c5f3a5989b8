"""The daemon's memory while it records 200 processes of 50 different programs."""

import base64
import os
import random
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import meters
from bench.recorders import DEFAULT_HZ, DWARF, mapped_ring_bytes, perf_record
from bench.table import Plan, Row, render
from harness import dotnet, processes, stacks
from harness.commands import run
from harness.daemon import SHIPPED_CHUNK_S, Daemon
from harness.folded import Stack

_COPIES = 4
_TURNS_AT_ONCE = 2
_TURN_MS = 50
# Compilers and runtimes take longer to reach all their libraries.
_LONG_TURN_MS = 400
# Freed memory goes back to the kernel within ten seconds.
_SETTLING_S = 11
_JAVA = """
class Sorter {
    public static void main(String[] arguments) {
        for (;;) new java.util.Random().ints(10000).boxed().map(String::valueOf).sorted().count();
    }
}
"""
# Shell commands that work for longer than their turns. $MANY is the file `text` a thousand times.
_SMALL = """
as -o /dev/null functions.s
b2sum $MANY
base64 /dev/zero
bash -c 'while :; do x=${x:0:40}$RANDOM; done'
bzip2 -c $MANY
tac -r -s "[0-9]" $MANY
curl -s file:///dev/urandom
cut -c 5-20 $MANY
dash -c 'while :; do x=$((x + 1)); done'
diff --speed-large-files --from-file=functions.s $MANY
factor 1000000000000000000000000000057000000000000000000000000000000000000000001
fold -w 30 $MANY
git hash-object $MANY
gofmt functions.go functions.go functions.go functions.go
grep -cE '([a-f]+[0-9]){3}' $MANY
gzip -c $MANY
iconv -f latin1 -t utf-16 $MANY
llvm-objdump -d /usr/bin/python3
mawk '{ n += gsub(/[0-9]/, "") }' $MANY
md5sum $MANY
nl $MANY
nm -DC $(printf "/usr/bin/node %.0s" $MANY)
objdump -d /usr/bin/python3
od /dev/urandom
openssl dgst -sha3-512 $MANY
perl -e 'for (;;) { $h{$i++ % 9999} = join ",", sort map { $_ * 7 % 11 } 1..30 }'
readelf --debug-dump=frames-interp /usr/bin/node
sed 's/[0-9]\\+/<&>/g' $MANY
seq -f %f 1 1e12
sha256sum $MANY
shuf -r -i 1-999999
sort -S 20M --parallel=1 -T . text text text
sqlite3 :memory: 'with recursive n(i) as (select 1 union all select i + 1 from n) select max(hex(i)) from n'
strings $MANY
sum $MANY
tr a-z A-Z </dev/zero
troff -Ww -Tascii $MANY
uniq -c /dev/urandom
wc -w $MANY
xz -c $MANY
zip -q - /usr/bin/node
zsh -c 'while :; do x=${x:0:40}$RANDOM; done'
zstd -19 -c $MANY
"""
_LARGE = """
clang -O2 -S functions.c -o /dev/null
java -XX:-UsePerfData Sorter.java
node -e 'for (;;) JSON.parse(JSON.stringify(Array.from({ length: 999 }, (_, i) => ({ i })))).sort()'
/usr/bin/python3 rows.py
"""
_NOTES = """\
Both daemons and `perf record --call-graph dwarf` follow the same processes at once. The processes take turns,
and then stay. Memory is the resident size of the daemon and the opener, with their libraries, plus the
kernel's buffers. perf unwinds and names in `perf script`, so that is its peak."""


@dataclass(frozen=True)
class Memory:
    peak_bytes: int
    settled_bytes: int
    kernel_buffer_bytes: int
    samples: int
    programs: int
    whole_percent: float


_ROWS: list[Row[Memory]] = [
    Row("peak, MB", lambda memory: memory.peak_bytes / 1e6, 1),
    Row("settled, MB", lambda memory: memory.settled_bytes / 1e6, 1),
    Row("of each, kernel buffers, MB", lambda memory: memory.kernel_buffer_bytes / 1e6, 1),
    Row("samples", lambda memory: memory.samples, 0),
    Row("programs sampled", lambda memory: memory.programs, 0),
    Row("whole stacks, %", lambda memory: memory.whole_percent, 1),
]
_PEER_ROWS: list[Row[int]] = [Row("peak, MB", lambda peak_bytes: peak_bytes / 1e6, 1)]


def _write_inputs(folder: Path) -> None:
    numbers = range(3000)
    inputs = {
        "text": base64.encodebytes(random.Random(0).randbytes(8 << 20)).decode(),
        "functions.c": "".join(map(stacks.C_FUNCTION.format, numbers)),
        "functions.go": "package p\n"
        + "".join(f"func f{n}(a int) int {{ return a*{n} }}\n" for n in range(99999)),
        "functions.s": "nop\n" * 3_000_000,
        "rows.py": "import json, re\nwhile True: re.findall('[0-9]+', json.dumps(list(range(999))))\n",
        "Sorter.java": _JAVA,
    }
    for name, text in inputs.items():
        (folder / name).write_text(text)


@contextmanager
def _held(command: str, folder: Path) -> Iterator["subprocess.Popen[bytes]"]:
    """A shell that becomes the command when its input ends."""
    environment = {**os.environ, "MANY": "text " * 1000}
    script, nowhere = f"read -r go; exec {command}", subprocess.DEVNULL
    with subprocess.Popen(
        ["sh", "-c", script], stdin=subprocess.PIPE, stdout=nowhere, cwd=folder, env=environment
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def _give_turn(process: "subprocess.Popen[bytes]", cpu_ms: int) -> None:
    assert process.stdin is not None
    process.stdin.close()
    while process.poll() is None and processes.cpu_ns(process.pid) < cpu_ms * 1_000_000:
        time.sleep(0.005)
    assert process.poll() is None, f"this ended before its turn did: {process.args!r}"
    process.send_signal(signal.SIGSTOP)


def _is_whole(stack: Stack) -> bool:
    return stacks.is_whole(stack) or "".join(stack[1:2]).startswith("gofmt!runtime.")


def _memory_of(daemon: Daemon) -> Memory:
    pids = [daemon.pid, *processes.children(daemon.pid)]
    ring_bytes = mapped_ring_bytes(daemon.pid)
    settled_bytes = sum(map(processes.resident_bytes, pids)) - ring_bytes
    peak_bytes = sum(map(processes.peak_resident_bytes, pids)) - ring_bytes
    status, profile = daemon.status(), daemon.tracectl.folded("export", "--native", "--last=1h")
    buffer_bytes = status["kernelBufferBytes"]
    return Memory(
        peak_bytes=peak_bytes + buffer_bytes,
        settled_bytes=settled_bytes + buffer_bytes,
        kernel_buffer_bytes=buffer_bytes,
        samples=status["samples"],
        programs=len(profile.processes - {"sh"}),
        whole_percent=stacks.percent_of(profile, _is_whole, status["lost"] * 1e9 / DEFAULT_HZ),
    )


def _list_commands() -> list[tuple[str, int]]:
    compilers = [run("g++", f"-print-prog-name={name}").stdout.strip() for name in ("cc1", "cc1plus")]
    large = [
        f"{path} -quiet -O2 functions.c -o /dev/null" for path in compilers
    ] + _LARGE.strip().splitlines()
    return [(line, _TURN_MS) for line in _SMALL.strip().splitlines()] + [
        (line, _LONG_TURN_MS) for line in large
    ]


def _run(folder: Path) -> tuple[dict[str, Memory], int]:
    """Also gives the peak of `perf script`."""
    data = folder / "perf.data"
    with ExitStack() as stack:
        held = [
            (stack.enter_context(_held(line, folder)), cpu_ms) for line, cpu_ms in _list_commands() * _COPIES
        ]
        shops = [stack.enter_context(dotnet.WebShop()) for _ in range(_COPIES)]
        pids = [process.pid for process, _ in held] + [shop.pid for shop in shops]
        daemons = {
            title: stack.enter_context(
                Daemon(Path(tempfile.mkdtemp(dir=folder)), Backend=backend, ChunkSec=SHIPPED_CHUNK_S)
            )
            for title, backend in (("nettraced, BPF", "bpf"), ("nettraced, perf_event", "perf"))
        }
        for daemon in daemons.values():
            daemon.record(*pids, frequency_hz=DEFAULT_HZ)

        flags = [
            "-ecpu-clock",
            f"--freq={DEFAULT_HZ}",
            DWARF,
            f"--pid={','.join(map(str, pids))}",
            f"--output={data}",
        ]
        with perf_record(*flags), ThreadPoolExecutor(_TURNS_AT_ONCE) as pool:
            loads = [pool.submit(shop.load, 1) for shop in shops]
            for work in loads + [pool.submit(_give_turn, *turn) for turn in held]:
                work.result()

        settled_s = time.monotonic() + _SETTLING_S
        script = meters.run_to_file(folder / "perf.txt", "perf", "script", "--no-inline", "--input", data)
        time.sleep(max(settled_s - time.monotonic(), 0))
        memories = {title: _memory_of(daemon) for title, daemon in daemons.items()}
    return memories, script.peak_bytes


def measure(plan: Plan) -> str:
    with tempfile.TemporaryDirectory(prefix="nettraced-bench-") as folder:
        _write_inputs(Path(folder))
        ours, peer = zip(*(_run(Path(folder)) for _ in range(plan.rounds)), strict=True)

    programs = len(_list_commands()) + 1
    setup = f"{programs * _COPIES} processes of {programs} programs; {DEFAULT_HZ} Hz; {plan.rounds} runs"
    table = render(_ROWS, {title: [each[title] for each in ours] for title in ours[0]})
    peer_table = render(_PEER_ROWS, {"`perf script`": peer})
    return f"{setup}\n\n{table}\n\n{peer_table}\n\n{_NOTES}"
