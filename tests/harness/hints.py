"""Runs the commands that tracectl advises."""

import re

from harness.commands import Result, run
from harness.paths import BUILD


def run_hint(text: str) -> Result:
    """Runs the text's last command in a shell, with --json. It finds no daemon unless it names one."""
    command = re.findall(r"(?:^ *|: )(tracectl [a-z]+ .*)$", text, re.MULTILINE)[-1]
    script = f'tracectl() {{ "$0" --json "$@"; }}\n{command}'
    return run("bash", "-c", script, BUILD / "tracectl", env={"TRACECTL_SOCKET": "no-daemon"})
