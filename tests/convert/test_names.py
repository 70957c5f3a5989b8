"""From addresses to names. Each case is read directly, and again from a nettrace export of it."""

import json
import random
from collections import Counter
from collections.abc import Callable

import pytest

from convert.traces import MS, Trace, app_trace
from harness.commands import Tracectl

Read = Callable[..., dict[str, int]]


@pytest.fixture(params=["directly", "exported"])
def read(request: pytest.FixtureRequest, tracectl: Tracectl) -> Read:
    """Milliseconds for each folded stack of the traces, joined as by `cat`."""

    def convert(*traces: Trace) -> dict[str, int]:
        data = b"".join(trace.finished() for trace in traces)
        if request.param == "exported":
            data = tracectl("convert", "-", "--format", "nettrace", "-o", "-", stdin=data).stdout_bytes
        stacks = tracectl.folded("convert", "-", stdin=data).stacks
        return {";".join(stack): weight // MS for stack, weight in stacks.items()}

    return convert


def test_an_address_outside_every_symbol_gets_no_neighbours_name(read: Read) -> None:
    trace = app_trace()
    trace.mapping(1, 0x1000, 0x2000, "/usr/lib/libFoo.so.1")
    trace.symbol(1, 0x1100, 0x1200, "f")
    trace.sample(1, 0x10FF, 0x1100, 0x11FF, 0x1200, 0x2000)
    trace.sample(2)
    assert read(trace) == {"app;?!?;libFoo.so.1!?;libFoo.so.1!f;libFoo.so.1!f;libFoo.so.1!?": 1, "app;?!?": 1}


def test_a_stack_that_was_cut_short_starts_with_truncated(read: Read) -> None:
    trace = app_trace()
    trace.mapping(1, 0x10, 0x11, "[truncated]")
    trace.symbol(1, 0x10, 0x11, "[truncated]")
    trace.sample(1, 0x999, 0x10)
    assert read(trace) == {"app;[truncated];?!?": 1}


def test_a_reused_address_has_the_name_that_held_at_the_time(read: Read) -> None:
    trace = app_trace()
    trace.mapping(1, 0x1000, 0x2000, "[jit]")
    trace.sample(1, 0x1100)
    trace.symbol(1, 0x1100, 0x1200, "told_late")
    trace.sample(2, 0x1100, count=2)
    trace.symbol(1, 0x1080, 0x1180, "second")
    trace.sample(3, 0x1100, 0x1190, count=4)
    assert read(trace) == {"app;[jit]!told_late": 3, "app;[jit]!told_late;[jit]!second": 4}


def test_a_mapping_replaces_only_the_part_that_it_overlaps(read: Read) -> None:
    trace = app_trace()
    trace.mapping(1, 0x1000, 0x4000, "old")
    trace.sample(1, 0x1000, 0x2000, 0x3000)
    trace.mapping(2, 0x2000, 0x3000, "new")
    trace.sample(2, 0x1000, 0x2000, 0x3000)
    assert read(trace) == {"app;old!?;old!?;old!?": 1, "app;old!?;new!?;old!?": 1}


def test_an_exec_starts_the_pid_afresh(read: Read) -> None:
    trace = app_trace()
    trace.mapping(1, 0x1000, 0x2000, "sh")
    trace.sample(1, 0x1000)
    trace.process("next")
    trace.sample(2, 0x1000)
    assert read(trace) == {"app;sh!?": 1, "next;?!?": 1}


def late_trace() -> Trace:
    trace = Trace()
    trace.sample(1, 0x1100)
    trace.sample(2, 0x1100, pid=200)
    trace.symbol(1, 0x1100, 0x1200, "f")
    trace.mapping(1, 0x1000, 0x2000, "lib")
    trace.process("late")
    trace.process("other", pid=200)
    return trace


def test_process_mapping_and_symbol_may_all_follow_the_samples(read: Read) -> None:
    assert read(late_trace()) == {"late;lib!f": 1, "other;?!?": 1}


def test_a_name_that_comes_late_can_be_selected(tracectl: Tracectl) -> None:
    profile = tracectl.folded("convert", "-", "--comm", "late", stdin=late_trace().finished())
    assert profile.stacks == {("late", "lib!f"): MS}


def test_one_chunks_symbols_do_not_name_anothers_addresses(read: Read) -> None:
    chunks = [app_trace(start_s, start_s + 1) for start_s in range(3)]
    for chunk in chunks:
        chunk.mapping(1, 0x1000, 0x2000, "[jit]")
        chunk.sample(chunk.start_s * 1000, 0x1100)
    chunks[1].symbol(1, 0x1100, 0x1200, "f")
    assert read(*chunks) == {"app;[jit]!?": 2, "app;[jit]!f": 1}


@pytest.mark.parametrize("seed", range(25))
def test_names_agree_with_a_plain_model_of_the_rules(read: Read, seed: int) -> None:
    chance = random.Random(seed)
    trace = app_trace()
    trace.mapping(1, 0, 64, "m")
    symbols: list[tuple[range, str]] = []
    samples: list[tuple[list[int], int]] = []
    for step in range(60):
        if chance.random() < 0.2:
            start = chance.randrange(60)
            symbols.append((range(start, start + chance.randint(1, 8)), f"f{step}"))
            trace.symbol(1, start, symbols[-1][0].stop, f"f{step}")
        else:
            samples.append((chance.choices(range(64), k=3), len(symbols)))
            trace.sample(step, *reversed(samples[-1][0]))

    def frame(address: int, told: int) -> str:
        candidates = [*reversed(symbols[:told]), *symbols[told:]]
        return "m!" + next((name for covered, name in candidates if address in covered), "?")

    assert read(trace) == Counter(
        ";".join(["app", *(frame(a, told) for a in stack)]) for stack, told in samples
    )


def test_a_hostile_name_stays_text_in_every_output(tracectl: Tracectl) -> None:
    trace = Trace()
    trace.process("a;\x1b[2J")
    trace.calls(1, 'q"\\;\n\x9b\udcff')
    data = trace.finished()
    in_json = 'app!q"\\;\n\x9b\ufffd'

    speedscope = json.loads(tracectl("convert", "-", "-o", "-", stdin=data).stdout)
    assert speedscope["shared"]["frames"] == [{"name": in_json}]
    assert tracectl.json("report", "-", stdin=data)["functions"][0]["name"] == in_json
    assert [len(stack) for stack in tracectl.folded("convert", "-", stdin=data).stacks] == [2]
    for flags in ([], ["--json"], ["--pid=1"]):
        result = tracectl("report", "-", *flags, stdin=data, expect=None)
        assert (result.stdout + result.stderr).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("symbol", "frame"),
    [
        ("instance void [App] Ns.Type::Work(int32)[OptimizedTier1]", "App!Ns.Type::Work(int32)"),
        ("void [App] P::Main(string[])[PreJIT]", "App!P::Main(string[])"),
        ("class [Lib]List`1<int32[]>[] [App] P::Make(int32[] a)[QuickJitted]", "App!P::Make(int32[] a)"),
        ("void [App] P::NoTier()", "code!void [App] P::NoTier()"),
        ("int [a] operator[]", "code!int [a] operator[]"),
        ("] ", "code!] "),
    ],
)
def test_a_dotnet_method_is_shown_by_its_assembly_whatever_its_tier(
    read: Read, symbol: str, frame: str
) -> None:
    trace = app_trace()
    trace.mapping(1, 0x1000, 0x2000, "/code")
    trace.symbol(1, 0x1100, 0x1200, symbol)
    trace.sample(1, 0x1100)
    assert read(trace) == {f"app;{frame}": 1}
