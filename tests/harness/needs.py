"""Skips a test, with the reason, on a machine that cannot run it."""

import os
import shutil

import pytest


def program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        pytest.skip(f"{name} is not on PATH; `sudo ./dev test` installs it")
    return path


def root(purpose: str) -> None:
    if os.geteuid() != 0:
        pytest.skip(f"{purpose} needs root; run `sudo ./dev test`")
