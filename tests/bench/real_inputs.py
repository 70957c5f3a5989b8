"""Real recordings for the converter's tables, most of the ASP.NET Core app under load. Each is made once."""

import shutil
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import loads
from harness import cache, dotnet, traceevent, workloads
from harness.commands import TIMEOUT_S, Argument, run, wait_until
from harness.daemon import Daemon
from harness.dotnet import WebShop

MIN_TRACE_BYTES = 50 * 10**6
_WARM_UP_S = 4
_PERF_FREQUENCY_HZ = 20_000
_PERF_S = 5
_MIN_TEXT_BYTES = 10**8
# A tenth of the time at ten times the rate gives the samples of one busy CPU at the default rate.
_BUSY_MS_A_SECOND = 100


def dotnet_trace() -> Path:
    """By `dotnet-trace collect` with its default profile."""

    def collect(folder: Path) -> None:
        trace = folder / "shop.nettrace"
        # A server's worth of threads, all of which the runtime samples.
        with WebShop("DOTNET_ThreadPool_ForceMinWorkerThreads=0x20") as shop:
            shop.load(_WARM_UP_S)
            command = [*traceevent.dotnet_trace_command(), "collect", f"-p={shop.pid}", f"-o={trace}"]
            with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as collector:
                try:
                    wait_until(lambda: dotnet.session_count(shop.pid) > 0, "dotnet-trace's session")
                    while collector.poll() is None and _size(trace) < MIN_TRACE_BYTES:
                        shop.load(2)
                    collector.send_signal(signal.SIGTERM)
                    collector.wait(TIMEOUT_S)
                finally:
                    collector.kill()
        assert _size(trace) >= MIN_TRACE_BYTES

    return cache.entry(f"shop-trace-{traceevent.DOTNET_TRACE_VERSION}", collect) / "shop.nettrace"


def shop_perf_scripts() -> tuple[Path, Path]:
    """What `perf script` prints of `perf record -g`, and of a recording without call stacks."""

    def record(folder: Path) -> None:
        # perf finds no names for code that is mapped twice.
        with loads.web_app("DOTNET_PerfMapEnabled=3", "DOTNET_EnableWriteXorExecute=0") as load:
            _perf_script(load, folder / "stacks.txt", "-g", f"--freq={_PERF_FREQUENCY_HZ // 4}")
            _perf_script(load, folder / "lines.txt", f"--freq={_PERF_FREQUENCY_HZ}")
        for name in ("perf", "perfinfo"):
            Path(f"/tmp/{name}-{load.pid}.map").unlink(missing_ok=True)

    folder = cache.entry("shop-perf-script-2", record)
    return folder / "stacks.txt", folder / "lines.txt"


def native_perf_script() -> Path:
    """Of a C program with short names, without call stacks: about the shortest records that perf prints."""

    def record(folder: Path) -> None:
        with loads.native() as load:
            _perf_script(load, folder / "lines.txt", f"--freq={_PERF_FREQUENCY_HZ}")

    return cache.entry("native-perf-script-1", record) / "lines.txt"


def native_minute() -> Path:
    """A chunk of a small C program."""

    def record(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            program = workloads.compile_to(Path(scratch), "shares")
            with workloads.Workload(program) as workload, Daemon(Path(scratch), ChunkSec=60) as daemon:
                daemon.record(workload.pid)
                while not daemon.closed_chunks():
                    next_s = time.monotonic() + 1
                    workload.work_unwatched(_BUSY_MS_A_SECOND)
                    time.sleep(max(next_s - time.monotonic(), 0))
                shutil.copy(daemon.closed_chunks()[0], folder)

    return next(cache.entry("shares-minute-1", record).glob("*.zst"))


def shop_minute() -> Path:
    """A chunk of nettraced with its default rate and length."""

    def record(folder: Path) -> None:
        with WebShop() as shop, tempfile.TemporaryDirectory() as scratch:
            shop.load(_WARM_UP_S)
            with Daemon(Path(scratch), ChunkSec=60) as daemon:
                daemon.record(shop.pid, frequency_hz=99)
                while not daemon.closed_chunks():
                    shop.load(2)
                shutil.copy(daemon.closed_chunks()[0], folder)

    return next(cache.entry("shop-minute-1", record).glob("*.zst"))


def store_of(samples: int) -> Path:
    """A store of nettraced with at least so many samples, taken at a high rate."""

    def record(folder: Path) -> None:
        with WebShop() as shop, tempfile.TemporaryDirectory() as scratch:
            shop.load(_WARM_UP_S)
            with Daemon(Path(scratch), ChunkSec=10) as daemon:
                daemon.record(shop.pid, frequency_hz=9999)
                shop.load(5)
                while daemon.tracectl.json("report", "--last=1h")["samples"] < samples:
                    shop.load(10)
            shutil.copytree(daemon.store, folder / "store")

    return cache.entry(f"shop-store-{samples}", record) / "store"


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _perf_script(load: loads.Load, text: Path, *flags: Argument) -> None:
    data = text.with_suffix(".data")
    where = ("--no-buildid-cache", f"--pid={load.pid}", f"--output={data}")
    with text.open("wb") as file, ThreadPoolExecutor() as pool:
        while _size(text) < _MIN_TEXT_BYTES:
            loading = pool.submit(load.work, _PERF_S)
            run("perf", "record", "--event=cpu-clock", *flags, *where, "sleep", _PERF_S)
            loading.result()
            subprocess.run(["perf", "script", "--no-inline", f"--input={data}"], stdout=file, check=True)
            data.unlink()
