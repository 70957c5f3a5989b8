"""No datagram makes the opener crash, or allow more than the daemon needs."""

import struct

from harness import fuzz
from harness.commands import run

OPEN_PERF_EVENT, OPEN_DOTNET_SOCKET = 1, 2
PERF_TYPE_SOFTWARE = 1


def attribute_bytes():
    """It grows with the kernel's headers."""
    macros = run("gcc", "-dM", "-E", "-include", "linux/perf_event.h", "-").stdout.splitlines()
    return max(int(line.split()[2]) for line in macros if "PERF_ATTR_SIZE_VER" in line)


def test_openers_checks_survive_fuzzing(tmp_path):
    size = attribute_bytes()
    event = struct.pack(f"<II{size - 8}x", PERF_TYPE_SOFTWARE, size)
    address = struct.pack("<H110s", 1, b"/tmp/dotnet-diagnostic-1-2-socket")

    for kind in (OPEN_PERF_EVENT, OPEN_DOTNET_SOCKET):
        (tmp_path / str(kind)).write_bytes(struct.pack("<4I", kind, 1, 1, 0) + event + address)
    fuzz.run("opener", tmp_path)
