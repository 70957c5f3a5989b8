"""Speaks the protocol of workload.h, in any Python from 3.8. python_extension.so must lie beside it.

Each word of $PARTS names a function here, and each of those gets the milliseconds that are asked for.
"""

from __future__ import annotations

import asyncio
import ctypes
import importlib
import os
import sys
import threading
import time
from typing import Any, Callable, Generator, Iterator  # noqa: UP035

LONGEST_STEP_S = 0.005  # as in workload.h


def native(name: str) -> Any:
    library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "python_extension.so"))
    make = ctypes.pythonapi.PyCFunction_NewEx
    make.restype = ctypes.py_object
    return make(ctypes.byref(ctypes.c_char.in_dll(library, f"{name}_method")), None, None)


call_back, spin_without_gil = native("call_back"), native("spin_without_gil")


def spin(cpu_ms: float) -> None:
    left_s, now_s = cpu_ms / 1000, time.thread_time()
    while left_s > 0:
        for _ in range(3000):
            pass
        before_s, now_s = now_s, time.thread_time()
        left_s -= min(now_s - before_s, LONGEST_STEP_S)


def on_threads(*functions: Callable[[], object]) -> None:
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


class Cart:
    def __init__(self, cpu_ms: float) -> None:
        self.cpu_ms = cpu_ms

    def total(self) -> None:
        spin(self.cpu_ms)


def browse(cpu_ms: float) -> None:
    call_back(Cart(cpu_ms).total)


def search(cpu_ms: float) -> None:
    call_back(Cart(cpu_ms).total)


def checkout(cpu_ms: float) -> None:
    call_back(Cart(cpu_ms).total)


def shares(cpu_ms: int) -> None:
    """Takes twelve times as long as the other parts."""

    def visit() -> None:
        browse(4 * cpu_ms * 0.6)
        search(4 * cpu_ms * 0.3)
        checkout(4 * cpu_ms * 0.1)

    on_threads(visit, visit, visit)


def produce(cpu_ms: int) -> Iterator[None]:
    for _ in range(cpu_ms):
        spin(1)
        yield


def relay(cpu_ms: int) -> Iterator[None]:
    yield from produce(cpu_ms)


def generators(cpu_ms: int) -> None:
    items = relay(cpu_ms)
    call_back(items.__next__)
    for _ in items:
        pass


async def query() -> None:
    await asyncio.sleep(0)
    spin(1)


async def read_task(cpu_ms: int) -> None:
    for _ in range(cpu_ms):
        await query()


async def write_task(cpu_ms: int) -> None:
    for _ in range(cpu_ms):
        await query()


def tasks(cpu_ms: int) -> None:
    async def both() -> None:
        await asyncio.gather(read_task(cpu_ms // 2), write_task(cpu_ms // 2))

    asyncio.run(both())


def thrown(cpu_ms: int) -> None:
    """As asyncio does to cancel a task."""

    def catch() -> Iterator[None]:
        while True:
            try:
                yield
            except KeyError:
                spin(1)

    def delegate(inner: Iterator[None]) -> Generator[None, None, None]:
        yield from inner

    outer = delegate(delegate(delegate(catch())))
    next(outer)
    for _ in range(cpu_ms):
        call_back(lambda: outer.throw(KeyError))


def fail() -> None:
    raise KeyError


def clean_up() -> None:
    try:
        call_back(fail)
    finally:
        spin(1)


def exceptions(cpu_ms: int) -> None:
    for _ in range(cpu_ms // 2):
        try:
            clean_up()
        except KeyError:
            spin(1)


def descend(depth: int, cpu_ms: int) -> None:
    if depth > 1:
        descend(depth - 1, cpu_ms)
    else:
        spin(cpu_ms)


def recursion(cpu_ms: int) -> None:
    descend(500, cpu_ms)


def weave(depth: int, cpu_ms: int) -> None:
    def deeper() -> None:
        weave(depth - 1, cpu_ms)

    if depth > 0:
        call_back(deeper)
    else:
        spin(cpu_ms)


def callbacks(cpu_ms: int) -> None:
    weave(10, cpu_ms)


def nothing() -> None:
    pass


def brief_calls(cpu_ms: int) -> None:
    """Most ticks find the loop being entered or left."""
    end = time.thread_time() + cpu_ms / 1000
    while time.thread_time() < end:
        for _ in range(3000):
            call_back(nothing)


def released(cpu_ms: int) -> None:
    def compress() -> None:
        spin_without_gil(cpu_ms)

    def hold() -> None:
        spin(cpu_ms)

    on_threads(compress, hold)


class Order:
    def __init__(self) -> None:
        spin(1)


def constructors(cpu_ms: int) -> None:
    for _ in range(cpu_ms):
        Order()


def lines(cpu_ms: int) -> None:
    spin(cpu_ms * 0.75)  # the long line
    # fmt: off
    _ = [
        0,
        spin(cpu_ms * 0.25),  # type: ignore[func-returns-value]  # the short line
    ]
    # fmt: on


def define(name: str, file: str, body: str, **names: object) -> Any:
    exec(compile(f"def {name}(cpu_ms):\n{body}", file, "exec"), names)
    return names.pop(name)


def foreign_names(cpu_ms: int) -> None:
    for name, file in (("größe", "café.py"), ("合計", "買物.py"), ("𠮷", "🛒.py")):
        define(name, file, " spin(cpu_ms)", spin=spin)(cpu_ms / 3)


def reuse(cpu_ms: int) -> None:
    """Short-lived functions that differ in one thing alone. Each calls the witness of its own number."""
    witnesses = [
        define(f"witness_{number}", "witness.py", " spin(cpu_ms)", spin=spin) for number in range(10)
    ]
    variants: list[Callable[[int], tuple[str, str, int]]] = [
        lambda number: (f"named_{number}", "job.py", 0),
        lambda number: ("filed", f"job_{number}.py", 0),
        lambda number: ("lined", "job.py", 3 + number),
    ]
    for variant in variants:
        addresses = set()
        for turn in range(30):
            name, file, blank_lines = variant(turn % 10)
            job = define(name, file, "\n" * blank_lines + " witness(cpu_ms)", witness=witnesses[turn % 10])
            addresses.add(id(job.__code__))
            job(cpu_ms / 45)
            del job
        # Without the GIL, only the collector frees code.
        assert len(addresses) < 30 or "t" in sys.abiflags, "no address was used again"


def work_in_child(cpu_ms: int) -> None:
    spin(cpu_ms)


def forked(cpu_ms: int) -> None:
    if os.fork() == 0:
        work_in_child(cpu_ms)
        os._exit(0)
    os.wait()


def subinterpreter(cpu_ms: int) -> None:
    module = importlib.import_module("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    source = (
        "import time\n"
        "def inside():\n"
        f" end = time.thread_time() + {cpu_ms / 1000}\n"
        " while time.thread_time() < end: sum(range(3000))\n"
        "inside()"
    )
    interpreter = module.create()
    module.run_string(interpreter, source)
    module.destroy(interpreter)


def greenlets(cpu_ms: int) -> None:
    greenlet = importlib.import_module("greenlet")
    hub = greenlet.getcurrent()

    def ping_step() -> None:
        spin(1)

    def pong_step() -> None:
        spin(1)

    def ping() -> None:
        while True:
            ping_step()
            hub.switch()

    def pong() -> None:
        while True:
            call_back(pong_step)
            hub.switch()

    both = [greenlet.greenlet(ping), greenlet.greenlet(pong)]
    for turn in range(cpu_ms):
        both[turn % 2].switch()


def serve() -> None:
    sys.setswitchinterval(0.05)
    with open(0, closefd=False) as requests:
        os.write(1, b"ready\n")
        for line in requests:
            for part in os.environ["PARTS"].split():
                globals()[part](int(line))
            os.write(1, b"ready\n")


if __name__ == "__main__":
    serve()
