"""What one user event costs the thread that writes it, under nettraced and under perf.

Only the test VM has user_events, and emulated time says little. So QEMU runs with -icount, which makes the
guest's clock count instructions, and the writer reads its own CPU clock. Copying counts as one instruction
for each 8 bytes. Caches, and what a fault costs beyond its handler, are not seen.
"""

import functools
import re
from collections.abc import Callable
from pathlib import Path

from bench.table import Plan, Row, alternate, render
from harness import emitter
from harness.emitter import Emitter
from harness.guest_daemon import GuestDaemon
from harness.vm import Vm

_COUNTING = "-icount shift=0 -smp 1 -cpu max,-erms,-fsrm"
# Both kinds fit a ring of 8 MiB together. A dropped event would be cheaper than a recorded one.
_EVENTS = 100
_PERF_MODES = ("--call-graph dwarf,32768", "--call-graph dwarf", "-g")

Costs = tuple[float, float]


def _write(program: Emitter) -> Costs:
    shallow, deep = (int(program.ask(f"{kind} {_EVENTS} {bytes(16).hex()}")) for kind in ("write", "deep"))
    return shallow / _EVENTS, deep / _EVENTS


def _under_nettraced(vm: Vm, program: Emitter) -> Costs:
    with GuestDaemon(vm) as daemon:
        daemon.launch(Autostart="no", Backend="perf")
        vm.run(f"tracectl start --pid {program.pid} --user-event cost")
        costs = _write(program)
        assert len(vm.run("tracectl events --last 1h --name cost").stdout.splitlines()) == 2 * _EVENTS
    return costs


def _under_perf(mode: str, vm: Vm, program: Emitter) -> Costs:
    vm.run(f"""
        rm -f /tmp/perf.*; mkfifo /tmp/perf.{{control,ack}}
        perf record -N -B -m 16M -e user_events:cost {mode} -p {program.pid} -o /tmp/perf.data \\
            --control fifo:/tmp/perf.control,/tmp/perf.ack &>/tmp/perf.log &
        echo $! >/tmp/perf.pid
        echo ping >/tmp/perf.control; read -r -t 200 </tmp/perf.ack
    """)
    costs = _write(program)
    log = vm.run("""
        pid=$(</tmp/perf.pid); kill -INT "$pid"; while [[ -e /proc/$pid/fd/2 ]]; do sleep 0.1; done
        perf report --stats -i /tmp/perf.data
    """).stdout
    assert re.search(rf"SAMPLE events: +{2 * _EVENTS}\b", log), log
    return costs


def measure(plan: Plan) -> str:
    recorders: dict[str, Callable[[Vm, Emitter], Costs]] = {"nettraced": _under_nettraced}
    recorders |= {f"perf {mode}": functools.partial(_under_perf, mode) for mode in _PERF_MODES}

    with Vm("own", processors=_COUNTING) as vm:
        emitter.install(vm)
        # With no random gap above the stack, each run has as much to copy.
        with Emitter(vm, "setarch -R") as program:
            program.ask("register 0 cost u64 a; u64 b")

            def run(name: str, _scratch: Path) -> Costs:
                return recorders[name](vm, program)

            runs = alternate({name: functools.partial(run, name) for name in recorders}, plan.rounds)

    rows: list[Row[Costs]] = [
        Row("instructions an event, shallow stack", lambda costs: costs[0], 0),
        Row("instructions an event, 20 KiB of stack", lambda costs: costs[1], 0),
    ]
    return render(rows, runs)
