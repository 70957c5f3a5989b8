"""The stores that releases have written, one for each format."""

import shutil
from pathlib import Path

from harness.daemon import Daemon

FOLDER = Path(__file__).parent / "stores"
RELEASED = sorted(FOLDER.glob("format-*"))
# Each is recorded within this hour, which lies before any clock that the tests will run by.
SINCE, UNTIL = "2024-03-01T03:00:00Z", "2024-03-01T04:00:00Z"
WINDOW = ("--since", SINCE, "--until", UNTIL)


def daemon_on_copy(released: Path, folder: Path) -> Daemon:
    """Not yet launched. Its saved settings keep it from recording."""
    daemon = Daemon(folder, KeepFree=0)
    shutil.copytree(released / "store", daemon.store)
    return daemon
