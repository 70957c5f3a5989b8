"""Where the sources, the programs under test and the downloads are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NETTRACED_BUILD") or ROOT / "build" / "release").resolve()
CACHE = Path(
    os.environ.get("NETTRACED_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nettraced"
)
