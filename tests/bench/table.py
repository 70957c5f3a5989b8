"""Runs contenders by turns, and lays out their medians and spreads."""

import statistics
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

Run = TypeVar("Run")


@dataclass(frozen=True)
class Plan:
    rounds: int
    seconds: int


@dataclass(frozen=True)
class Row(Generic[Run]):
    title: str
    value: Callable[[Run], float]
    decimals: int


def alternate(contenders: Mapping[str, Callable[[Path], Run]], rounds: int) -> dict[str, list[Run]]:
    """Each run gets a scratch folder. The order rotates, so that drift hits all contenders alike."""
    names = list(contenders)
    runs: dict[str, list[Run]] = {name: [] for name in names}
    for round_index in range(rounds):
        first = round_index % len(names)
        for name in names[first:] + names[:first]:
            print(f"round {round_index + 1} of {rounds}: {name}", file=sys.stderr)
            with tempfile.TemporaryDirectory(prefix="nettraced-bench-") as scratch:
                runs[name].append(contenders[name](Path(scratch)))
    return runs


def render(rows: Sequence[Row[Run]], runs: Mapping[str, Sequence[Run]]) -> str:
    lines = [["median (least to most)", *runs], ["---"] * (len(runs) + 1)]
    lines += [[row.title, *(_cell(row, results) for results in runs.values())] for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _cell(row: Row[Run], results: Sequence[Run]) -> str:
    values = [row.value(result) for result in results]
    median, least, most = (
        f"{pick:,.{row.decimals}f}" for pick in (statistics.median(values), min(values), max(values))
    )
    return f"{median} ({least} to {most})"
