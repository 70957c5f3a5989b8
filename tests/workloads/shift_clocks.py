"""Runs a command in a new time namespace. `unshare --time` takes only whole seconds.

shift_clocks.py MONOTONIC BOOTTIME COMMAND...: each is an offset in nanoseconds, or "zero" for a clock that
starts now, so that the command itself began before it.
"""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

CLONE_NEWTIME = 0x80
libc = ctypes.CDLL(None)

lines = []
for clock, word in zip((time.CLOCK_MONOTONIC, time.CLOCK_BOOTTIME), sys.argv[1:3], strict=True):
    seconds, nanoseconds = divmod(-time.clock_gettime_ns(clock) if word == "zero" else int(word), 10**9)
    lines.append(f"{clock} {seconds} {nanoseconds}\n")

assert libc.unshare(CLONE_NEWTIME) == 0
Path("/proc/self/timens_offsets").write_text("".join(lines))
assert libc.setns(os.open("/proc/self/ns/time_for_children", os.O_RDONLY), CLONE_NEWTIME) == 0
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.execvp(sys.argv[3], sys.argv[3:])
