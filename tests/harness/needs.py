"""Skips a test, with the reason, on a machine that cannot run it."""

import os
import shutil
from pathlib import Path

import pytest


def program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        pytest.skip(f"{name} is not on PATH; `sudo ./dev test` installs it")
    return path


def path(name: str, package: str) -> Path:
    if not Path(name).exists():
        pytest.skip(f"{name} is missing; `sudo ./dev test` installs {package}")
    return Path(name)


def root(purpose: str) -> None:
    if os.geteuid() != 0:
        pytest.skip(f"{purpose} needs root; run `sudo ./dev test`")
