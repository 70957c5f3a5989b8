"""What the kernel says of the processes that a test started."""

import re
import time
from contextlib import suppress
from pathlib import Path


def status(pid: int) -> dict[str, str]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def _named_children(pid: int) -> dict[int, bytes]:
    names = {}
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in listing.read_text().split():
            with suppress(FileNotFoundError, ProcessLookupError):
                names[int(child)] = Path(f"/proc/{child}/comm").read_bytes()
    return names


def children(pid: int) -> list[int]:
    """Without a daemon's line helpers, which come and go at any time."""
    return [child for child, name in _named_children(pid).items() if name != b"nettraced-lines\n"]


def line_helpers(daemon_pid: int) -> list[int]:
    return [child for child, name in _named_children(daemon_pid).items() if name == b"nettraced-lines\n"]


def cpu_ns(pid: int) -> int:
    """Of all its threads, living or ended, and none of its children."""
    # The id that clock_getcpuclockid(3) gives, which Python does not wrap.
    return time.clock_gettime_ns(~pid << 3 | 2)


def peak_resident_bytes(pid: int) -> int:
    return 1024 * int(status(pid)["VmHWM"].removesuffix("kB"))


def resident_bytes(pid: int) -> int:
    return 1024 * int(status(pid)["VmRSS"].removesuffix("kB"))


def wake_ups(pid: int) -> int:
    """How often its living threads have gone to sleep."""
    threads = [int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()]
    return sum(int(status(thread)["voluntary_ctxt_switches"]) for thread in threads)


def write_calls(pid: int) -> int:
    return int(Path(f"/proc/{pid}/io").read_text().split("syscw:")[1].split()[0])


def descriptors(pid: int, ending: str = "") -> list[str]:
    """What its descriptors lead to, if that ends so."""
    targets = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.append(str(link.readlink()))
    return [target for target in targets if target.endswith(ending)]


def bpf_maps(pid: int) -> dict[str, dict[str, str]]:
    """The fdinfo fields of each map that it holds, by the map's id."""
    maps = {}
    for file in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            fields = dict(re.findall(r"(\w+):\s+(\w+)", file.read_text()))
            if "map_type" in fields:
                maps[fields["map_id"]] = fields
    return maps


def converters(daemon_pid: int) -> list[int]:
    """The daemon's children that are at work on an export."""
    found = []
    for child in children(daemon_pid):
        with suppress(FileNotFoundError, ProcessLookupError):
            if Path(f"/proc/{child}/exe").readlink().name == "nettraced-convert":
                found.append(child)
    return found
