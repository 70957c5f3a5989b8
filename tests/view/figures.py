"""Compares each figure of a pane with the output of the command that the pane shows."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, urlsplit

from harness.commands import Result

_SCALES = {"ns": 1, "us": 1e3, "µs": 1e3, "ms": 1e6, "s": 1e9}
_SCALES |= {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_ROWS_IN_SIGHT = 12
_MINUTES = re.compile(r"(\d+)min(?: (\d+)s)?")
_NUMBER = re.compile(rf"(\d[\d,]*(?:\.\d+)?)(%| ?(?:{'|'.join(_SCALES)})\b)?( samples?\b)?")


@dataclass(frozen=True)
class Figure:
    value: float
    text: str
    name: str | None


@dataclass(frozen=True)
class Box:
    name: str
    depth: int
    value: float
    base: float
    width: float
    is_chosen: bool


@dataclass
class Pane:
    label: str
    address: str
    is_ready: bool
    command: str
    text: str
    figures: list[Figure]
    boxes: list[Box]
    steps: list[dict[str, str]]
    marks: list[dict[str, str]]
    # These two are the whole page's.
    warnings: list[str]
    totals: list[Figure]
    # The command's output, once it is compared.
    result: Any = None

    @classmethod
    def read(cls, pane: dict[str, Any]) -> "Pane":
        for key, kind in (("figures", Figure), ("totals", Figure), ("boxes", Box)):
            pane[key] = [kind(**one) for one in pane[key]]
        return cls(**pane)


@dataclass(frozen=True)
class Wanted:
    value: float
    name: str | None = None
    # What a share in its text is of.
    whole: float = 0
    samples: int | None = None
    # What a number without a unit counts in.
    scale: float = 1


def _is_near(a: float, b: float) -> bool:
    return abs(a - b) <= 1e-9 * max(abs(a), abs(b), 1)


def _compare_text(text: str, wanted: Wanted) -> None:
    """Each number in the text is the wanted one, rounded to the digits that it has."""
    assert re.search(r"\d", text) or wanted.value == 0, (text, wanted)
    for minutes, seconds in _MINUTES.findall(text):
        assert int(minutes) * 60 + int(seconds or 0) == wanted.value // 10**9, (text, wanted)
    numbers = _NUMBER.findall(_MINUTES.sub("", text))
    for digits, unit, of_samples in numbers:
        if unit == "%":
            exact = 100 * wanted.value / wanted.whole
        elif of_samples and wanted.samples is not None:
            exact = wanted.samples
        else:
            exact = wanted.value / _SCALES.get(unit.strip(), wanted.scale)
        rounding = 0.5 / 10 ** len(digits.partition(".")[2])
        # Bytes have a tenth of their unit, as in tracectl's text.
        if unit.strip() in _SCALES and not unit.endswith("B"):
            rounding = min(rounding, abs(exact) / 100)
        assert abs(float(digits.replace(",", "")) - abs(exact)) <= rounding + 1e-9, (text, wanted)


def _compare_figures(shown: list[Figure], wanted: list[Wanted]) -> None:
    assert len(shown) == len(wanted), (shown[:20], wanted[:20])
    for figure, one in zip(shown, wanted, strict=True):
        assert _is_near(figure.value, one.value), (figure, one)
        assert figure.name == one.name, (figure, one)
        _compare_text(figure.text, one)


def _compare_marks(pane: Pane, timeline: Any) -> None:
    findings = [timeline[kind] | {"kind": kind} for kind in ("peak", "climb") if timeline.get(kind)]
    marks = [*timeline["marks"], *findings]
    shown, wanted = (
        sorted((m["kind"], m["since"], m["until"]) for m in side) for side in (pane.marks, marks)
    )
    assert shown == wanted


def _timeline(pane: Pane, timeline: Any) -> list[Wanted]:
    _compare_marks(pane, timeline)
    is_level, levels = timeline.get("level"), timeline.get("levels") or []
    total = "highest" if is_level else "total"
    wanted = [Wanted(one[total], one["name"], timeline["total"]) for one in timeline["series"]]
    for index, (step, bucket) in enumerate(zip(pane.steps, timeline["buckets"], strict=True)):
        assert (step["time"], "load" in step) == (bucket["time"], bucket["heldNs"] > 0)
        if bucket["heldNs"]:
            scale = 1 if is_level else timeline["axis"]["scale"] / bucket["heldNs"]
            assert _is_near(float(step["load"]), bucket["value"] * scale)
        wanted += [Wanted(bucket["value"]), *(Wanted(one["values"][index]) for one in timeline["series"])]
        wanted += [Wanted(level["peaks"][index]) for level in levels if level["peaks"][index] is not None]
    return wanted + [Wanted(level["highest"], level["name"]) for level in levels]


def _heat_map(pane: Pane, timeline: Any) -> list[Wanted]:
    _compare_marks(pane, timeline)
    cells = [int(value) for second in pane.steps for value in second["values"].split()]
    assert cells == [bucket["value"] for bucket in timeline["buckets"]]
    return []


def _box_totals(flame: Any, column: str) -> list[int]:
    totals, above = [0] * len(flame["depth"]), list[int]()
    for box, (depth, own) in enumerate(zip(flame["depth"], flame[column], strict=True)):
        above[depth:] = [box]
        for caller in above:
            totals[caller] += own
    return totals


def shown_name(name: str) -> str:
    return "".join(c if c.isprintable() else "".join(f"\\x{byte:02x}" for byte in c.encode()) for c in name)


def _flame_graph(pane: Pane, result: Any) -> list[Wanted]:
    flame, is_change = result["flame"], "base" in result
    now: list[float] = [*_box_totals(flame, "exclusive")]
    base = [0.0] * len(now)
    if is_change:
        seconds = [result[side]["heldNs"] / 1e9 if result["perSecond"] else 1 for side in ("current", "base")]
        assert now[0] == result["current"]["total"]
        now = [value / seconds[0] for value in now]
        base = [value / seconds[1] for value in _box_totals(flame, "baseExclusive")]
    else:
        assert now[0] == result["total"]

    names = [shown_name(flame["names"][name]) for name in flame["name"]]
    rows = zip(names, flame["depth"], now, base, strict=True)
    wanted = Counter((name, int(depth), round(value), round(before)) for name, depth, value, before in rows)
    boxes = [box for box in pane.boxes if not re.fullmatch(r"[\d,]+ smaller box(es)?", box.name)]
    shown = Counter((box.name, box.depth, round(box.value), round(box.base)) for box in boxes)
    assert not shown - wanted, shown - wanted

    is_zoomed = "zoom=" in pane.address
    missing = [box for box in wanted - shown if box[1] < _ROWS_IN_SIGHT and box[2] > now[0] / 50]
    assert is_zoomed or not missing, missing
    (chosen,) = (box for box in boxes if box.is_chosen)
    if is_change:
        change = Wanted(chosen.value - chosen.base, "Change", chosen.base)
        return [Wanted(chosen.base, "Base"), Wanted(chosen.value, "Now"), change]

    full = pane.boxes[0].width
    zoomed = min(box.value for box in boxes if box.width >= full) if is_zoomed else now[0]
    for box in boxes:
        assert abs(box.width - full * min(box.value / zoomed, 1)) < 2, box
    figures = [Wanted(chosen.value, "Total", now[0])]
    index = [*zip(names, flame["depth"], now, strict=True)].index((chosen.name, chosen.depth, chosen.value))
    if index not in flame["groups"]:
        figures.append(Wanted(flame["exclusive"][index], "Self", now[0]))
    if sought := parse_qs(urlsplit(pane.address).query).get("search"):
        figures.append(Wanted(_matched(flame, sought[0]), "Matched", now[0]))
    return figures


def _matched(flame: Any, sought: str) -> int:
    """All stacks that have such a function, each once."""
    total, path = 0, list[bool]()
    for box, (depth, name) in enumerate(zip(flame["depth"], flame["name"], strict=True)):
        path[depth:] = [box not in flame["groups"] and sought.lower() in flame["names"][name].lower()]
        total += flame["exclusive"][box] if any(path) else 0
    return total


def _total(report: Any) -> list[Wanted]:
    return [Wanted(report["total"], samples=report["samples"])]


def _top_functions(pane: Pane, report: Any) -> list[Wanted]:
    if "sites" in report and "--inclusive" not in pane.command:
        sites = [Wanted(row["value"], row["name"], report["total"]) for row in report["sites"]["rows"]]
        return _total(report) + [site for site in sites for _ in range(2)]
    columns = ("exclusive", "exclusive", "inclusive", "inclusive")
    rows = [Wanted(row[one], row["name"], report["total"]) for row in report["functions"] for one in columns]
    return _total(report) + rows


def _all_functions(pane: Pane, report: Any) -> list[Wanted]:
    return _top_functions(pane, report)[1::2]


def _calls(_: Pane, report: Any) -> list[Wanted]:
    (callers,), (callees,) = report["callers"]["functions"], report["callees"]["functions"]
    whole = callers["inclusive"]
    above = [(call["value"], call["name"]) for call in callers["calls"]] or [(whole, None)]
    below = [(callees["exclusive"], None)] if callees["exclusive"] else []
    below += [(call["value"], call["name"]) for call in callees["calls"]]
    below.sort(key=lambda call: -int(call[0]))
    rows = [Wanted(value, name, whole) for value, name in above + below for _ in range(2)]
    return [Wanted(whole, whole=report["total"]), *rows]


def _lines(pane: Pane, report: Any) -> list[Wanted]:
    is_of_all = "Function and line" in pane.text
    wanted = _total(report) if is_of_all else []
    for row in report["lines"]["rows"]:
        assert not row["line"] or f"{row['file'].rpartition('/')[2]}:{row['line']}" in pane.text
        values = row["exclusive"], row["exclusive"], row["inclusive"]
        wanted += [Wanted(value, row["name"] if is_of_all else None, report["total"]) for value in values]
    return wanted


def _changes(pane: Pane, diff: Any) -> list[Wanted]:
    assert f"Changed: {diff['changed']}" in pane.text
    scale = 1e6 if diff["current"]["unit"] == "nanoseconds" else 1
    columns = ("change", "base", "now")
    rows = [Wanted(row[one], row["name"], scale=scale) for row in diff["functions"] for one in columns]
    return _total(diff["base"]) + _total(diff["current"]) + rows


# Each gives every figure of the pane, in order.
_PANES: dict[str, Callable[[Pane, Any], list[Wanted]]] = {
    "Timeline": _timeline,
    "Heat map": _heat_map,
    "Flame graph": _flame_graph,
    "Top functions": _top_functions,
    "All functions": _all_functions,
    "Callers and callees": _calls,
    "Lines": _lines,
    "Changes": _changes,
}


def compare(panes: Sequence[tuple[Pane, Result]]) -> None:
    selections, windows, warnings = set(), set(), set()
    for pane, output in panes:
        pane.result = output.json()
        _compare_figures(pane.figures, _PANES[pane.label](pane, pane.result))
        result = pane.result.get("current", pane.result)
        windows.add((result["since"], result["until"]))
        warnings |= set(re.findall(r"(?m)^tracectl: (?:warning: )?(.*)", output.stderr))
        # Resident memory is charted above the stacks of its growth.
        if result.get("level"):
            continue
        if pane.totals:
            # Where they would say the same, or the input does not count its samples, there is one.
            totals = [Wanted(result["total"]), Wanted(result["samples"])]
            _compare_figures(pane.totals, totals[: len(pane.totals)])
        selections.add((result["total"], result["samples"]))

    assert len(selections) == len(windows) == 1, (selections, windows)
    assert {shown.lower() for shown in panes[0][0].warnings} == {warning.lower() for warning in warnings}
