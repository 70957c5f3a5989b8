"""Makes a sanitizer report from any process fail the test that started it.

Reports are looked for in a log folder and in all captured output: UBSan ignores log_path when it
shares a process with ASan, and a child with a cleared environment never sees the option.
"""

import json
import os
import re
from pathlib import Path

from harness.paths import BUILD

COMPILER_FLAGS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
# Unlike 1 and 2, no program of ours exits with this.
_EXIT_CODE = 99
_REPORT = re.compile(r"(Address|Leak|UndefinedBehavior)Sanitizer|: runtime error: ")


def enabled() -> bool:
    """Whether the programs under test were built with sanitizers."""
    options = json.loads((BUILD / "meson-info" / "intro-buildoptions.json").read_text())
    return any(option["name"] == "b_sanitize" and "address" in option["value"] for option in options)


def log_to(folder: Path) -> None:
    # The converter writes its report as an unprivileged user.
    folder.chmod(0o1777)
    common = f"log_path={folder}/report:exitcode={_EXIT_CODE}"
    os.environ["ASAN_OPTIONS"] = f"{common}:detect_leaks=1:strict_string_checks=1"
    os.environ["UBSAN_OPTIONS"] = f"{common}:halt_on_error=1:print_stacktrace=1"


def take_logged_reports(folder: Path) -> str:
    reports = []
    for log in sorted(folder.iterdir()):
        reports.append(log.read_text(errors="replace"))
        log.unlink()
    return "\n".join(reports)


def assert_no_report(output: str) -> None:
    assert not _REPORT.search(output), f"sanitizer report:\n{output}"
