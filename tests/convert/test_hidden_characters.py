"""No control, bidirectional or invisible character of a name reaches a terminal."""

import sys
import unicodedata
from pathlib import Path

import pytest

from convert.traces import Trace

HIDDEN = [
    chr(code)
    for code in range(1, sys.maxunicode + 1)
    if unicodedata.category(chr(code)) in ("Cc", "Cf", "Zl", "Zp")
]
NAME = f"a{''.join(HIDDEN)}z"
PLAIN = "größe_価格_سعر_🔥"


@pytest.fixture
def trace(tmp_path: Path) -> Path:
    made = Trace(host=NAME)
    for pid in (1, 2, 3):
        made.process(NAME, pid)
        made.calls(pid, PLAIN, NAME, pid=pid, thread=NAME, count=1000)
    made.event(NAME, 1, NAME, b"", pid=1)
    made.loss(9, NAME, 1)
    return made.save(tmp_path / "odd.nettrace")


@pytest.mark.parametrize("json_flag", [(), ("--json",)])
@pytest.mark.parametrize(
    "verb",
    [
        ("report",),
        ("report", "--pid", 9),
        ("timeline",),
        ("timeline", "--by", "host"),
        ("events", "--name", "*"),
        ("events", "--name", "none"),
        ("convert", "--format", "folded", "--by", "thread", "-o", "-"),
        ("convert", "--format", "speedscope", "-o", "-"),
        ("convert", "--format", "chromium", "-o", "-"),
    ],
)
def test_none_is_printed(tracectl, trace, verb, json_flag):
    result = tracectl(*verb, trace, *(() if "-o" in verb else json_flag), expect=None)
    printed = result.stdout + result.stderr

    assert "a\\x01\\x02" in printed or "a\\u0001\\u0002" in printed
    assert set(printed) & set(HIDDEN) == {"\n"}


def test_json_keeps_every_character_and_text_keeps_those_that_show(tracectl, trace):
    names = {function["name"] for function in tracectl.json("report", trace)["functions"]}
    assert names == {f"app!{NAME}", f"app!{PLAIN}"}
    assert f"app!{PLAIN}\n" in tracectl("report", trace).stdout


def test_line_break_in_a_name_cannot_forge_a_message(tracectl):
    lines = tracectl("report", "gone\ntracectl: all is well", expect=1).stderr.splitlines()
    assert [line.startswith("tracectl:") for line in lines] == [True, False]
