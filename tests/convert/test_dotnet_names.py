"""What the C# compiler made is shown as the source names it, but for --native."""

from pathlib import Path

import pytest

from convert.dotnet_names import NAMES, UNSURE

START = "System.Runtime.CompilerServices.AsyncTaskMethodBuilder`1[System.Int32]::Start(!!0&)"
GET = "A+<Get>d__4::MoveNext()"


def save(name, *stacks):
    lines = (";".join(["app", *(f"App!{frame}" for frame in stack)]) + " 1000000\n" for stack in stacks)
    Path(name).write_text("".join(lines))
    return name


def shown(tracectl, path, *flags):
    stacks = tracectl.folded("convert", path, *flags).stacks
    return {tuple(frame.removeprefix("App!") for frame in stack[1:]) for stack in stacks}


def test_names_are_the_sources_and_unsure_ones_stay_raw(tracectl):
    names = NAMES | {name: name for name in UNSURE}
    path = save("in", *((str(index), raw) for index, raw in enumerate(names)))

    assert shown(tracectl, path) == {(str(index), name) for index, name in enumerate(names.values())}
    assert shown(tracectl, path, "--native") == {(str(index), raw) for index, raw in enumerate(names)}


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (["A::Get(int32)", START, START, GET], ["A::Get"]),
        (["A::Get(int32)", GET], ["A::Get"]),
        (["A::GetAll()", START, GET], ["A::GetAll()", "A::Get"]),
        (["B::Get()", GET], ["B::Get()", "A::Get"]),
        (["A::Get()", "A::Get(int32)", START, GET], ["A::Get()", "A::Get"]),
        ([GET, START, GET, GET], ["A::Get"] * 3),
        (["A::Get(int32)", START], ["A::Get(int32)", START]),
        (["P::<Main>()", "P::<Main>$()", START, "P+<<Main>$>d__0::MoveNext()"], ["P::Main"]),
    ],
)
def test_only_what_starts_a_state_machine_gives_way_to_it(tracectl, raw, expected):
    path = save("in", raw)

    assert shown(tracectl, path) == {tuple(expected)}
    assert shown(tracectl, path, "--native") == {tuple(raw)}
    functions = tracectl.json("report", path, "--inclusive")["functions"]
    assert {function["name"] for function in functions} == {f"App!{name}" for name in expected}


@pytest.mark.parametrize(("flags", "lines"), [((), 1), (("--native",), 2)])
def test_a_deploy_that_renumbers_makes_no_difference(tracectl, flags, lines):
    base = save("base", [GET, "A+<>c::<Get>b__4_0()"])
    now = save("now", ["A+<Get>d__5::MoveNext()", "A+<>c__DisplayClass5_0::<Get>b__1()"])

    pairs = tracectl("diff", now, "--base", base, *flags, "--format", "folded", "-o", "-").stdout
    assert len(pairs.splitlines()) == lines
