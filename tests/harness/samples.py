"""Public traces with the values that independent readers get from them.

They belong to their authors and are no part of the project. Tests marked `samples` run if
$NETTRACED_SAMPLES, or ../shared/samples, holds them with their expected.json.
"""

import json
import os
from pathlib import Path
from typing import Any

from harness.paths import ROOT

FOLDER = Path(os.environ.get("NETTRACED_SAMPLES", ROOT.parent / "shared" / "samples"))
_INDEX = FOLDER / "expected.json"

EXPECTED: dict[str, Any] = json.loads(_INDEX.read_text()) if _INDEX.exists() else {}


def having(key: str, *kinds: str) -> list[str]:
    """The names of the files, of those kinds or of any, that have this expected value."""
    return [name for name, file in EXPECTED.items() if key in file and (not kinds or file["kind"] in kinds)]
