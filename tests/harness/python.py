"""The builds of CPython that are tested, and the workload that they run."""

import shutil
from pathlib import Path

from harness import conda
from harness.commands import Argument, run
from harness.interpreters import Build
from harness.workloads import SOURCES, Workload

DEBIAN = Build("python", "3.11", is_debian=True, program_name="python3")
NEWEST = Build("python", "3.15", is_newest=True)
BUILDS = (
    DEBIAN,
    NEWEST,
    *(Build("python", f"3.{minor}") for minor in range(8, 15)),
    *(Build("python-freethreading", version, program_name="python3") for version in ("3.13", "3.14")),
)


def py_spy() -> Path:
    return conda.prefix("py-spy", "0.4") / "bin/py-spy"


def install_workload(folder: Path) -> Path:
    """Returns the script. In the checkout, its frames would be named by their path from there."""
    library = folder / "python_extension.so"
    run(
        "gcc",
        "-O2",
        "-fno-plt",
        "-fno-optimize-sibling-calls",
        "-shared",
        "-fPIC",
        "-o",
        library,
        SOURCES / f"{library.stem}.c",
    )
    return Path(shutil.copy(SOURCES / "interpreted.py", folder))


def start_workload(parts: str, *command: Argument) -> Workload:
    return Workload("env", f"PARTS={parts}", *command)
