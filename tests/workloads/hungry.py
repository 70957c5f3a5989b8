"""Like `hungry leak` and `hungry churn` of hungry.c. It is only for the VM."""

import mmap
import sys
import time

sessions: list[bytes] = []


def remember_session() -> None:
    sessions.append(b"s" * 120 * 1024)


def render_page() -> None:
    with mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE) as page:
        page[:: mmap.PAGESIZE] = b"p" * (len(page) // mmap.PAGESIZE)


while True:
    if sys.argv[1] == "leak":
        remember_session()
    else:
        render_page()
    time.sleep(0.01 if sys.argv[1] == "leak" else 0.02)
