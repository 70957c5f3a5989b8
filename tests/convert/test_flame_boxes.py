"""`report --flame` and `diff --flame` give the boxes that the viewer draws."""

import random
from collections import Counter

import pytest

from convert import incidents
from convert.runtime_traces import RuntimeTrace
from convert.test_groups import CONTAINER, SCOPE, build_beside_a_shop
from convert.traces import FUNCTION_BYTES, MS, app_trace

SMALLER = "[smaller calls]"


def paths(found):
    """The names from below the root to each box."""
    flame, path = found["flame"], []
    for depth, name in zip(flame["depth"], flame["name"], strict=True):
        path[depth:] = [flame["names"][name]]
        yield tuple(path[1:])


def stacks(found, column="exclusive"):
    return {path: own for path, own in zip(paths(found), found["flame"][column], strict=True) if own}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return build_beside_a_shop().save(tmp_path_factory.mktemp("flame") / "build.nettrace")


def test_many_short_runs_of_a_program_are_one_box_and_the_widest_comes_first(tracectl, build):
    found = tracectl.json("report", build, "--flame")

    assert list(stacks(found).items()) == [
        (("cc1", "app!main", "app!parse"), 100 * MS),
        (("shop", "app!main", "app!serve"), 60 * MS),
        (("make", "app!main", "app!plan"), 7 * MS),
        (("cron", "app!main", "app!wait"), 3 * MS),
    ]
    assert found["flame"]["groups"] == [0, 1, 4, 7, 10]
    assert (found["totalNs"], found["samples"]) == (170 * MS, sum(found["flame"]["exclusiveSamples"]))
    assert "  58.8%     100ms          -  ├ cc1\n" in tracectl("report", build, "--flame").stdout


@pytest.mark.parametrize(
    ("by", "first", "count"),
    [
        ("process", ["shop (10)", "make (20)"], 53),
        ("thread", ["shop (10) / thread (10)", "make (20) / thread (20)"], 103),
        ("unit", [SCOPE, "shop.service", "[no unit]"], 3),
        ("container", [CONTAINER, "[no container]"], 2),
        ("host", ["web1"], 1),
        ("all", ["app!main"], 1),
    ],
)
def test_by_chooses_the_first_row(tracectl, build, by, first, count):
    found = tracectl.json("report", build, "--flame", "--by", by)
    row = [path[0] for path in paths(found) if len(path) == 1]

    assert (row[: len(first)], len(row)) == (first, count)
    assert len(found["flame"]["groups"]) == (1 if by == "all" else 1 + count)


@pytest.mark.parametrize("seed", range(3))
def test_every_stack_is_there_and_a_limit_keeps_every_total(tracectl, seed):
    chance, made = random.Random(seed), Counter()
    for _ in range(300):
        made[tuple(chance.choices("abcd", k=chance.randint(1, 7)))] += chance.randint(1, 50)
    text = "".join(f"{';'.join(stack)} {count}\n" for stack, count in made.items()).encode()

    whole = tracectl.json("report", "-", "--flame", stdin=text)
    assert (stacks(whole), whole["flame"]["groups"]) == (made, [0])

    cut = tracectl.json("report", "-", "--flame", "-n", 10, stdin=text)
    kept, merged = set(paths(cut)), Counter()
    for stack, count in made.items():
        depth = max(depth for depth in range(len(stack) + 1) if stack[:depth] in kept)
        merged[stack if depth == len(stack) else (*stack[:depth], SMALLER)] += count
    assert stacks(cut) == merged
    assert len(kept) < len(made) / 2


def test_the_leaves_of_a_dotnet_trace_are_those_of_report(tracectl):
    trace = RuntimeTrace()
    trace.sample(1, 0x1000)
    trace.sample(4, 0x1000, managed=False)
    trace.sample(9, 0x2000)
    trace.rundown(20, {0x1000: "One", 0x2000: "Last"})

    found = tracectl.json("report", "-", "--flame", "--by", "all", stdin=trace.finished())
    assert stacks(found) == {("Shop!App.One(int32)",): 8 * MS}


def test_two_versions_of_a_library_stay_apart_unless_they_are_compared(tracectl, tmp_path):
    trace = app_trace()
    for version in (1, 2):
        start = version << 32
        trace.mapping(version, start, start + 0x10000, f"/lib/libshop.so.{version}")
        trace.symbol(version, start, start + FUNCTION_BYTES, "pay")
        trace.sample(0, start + 1, count=version)
    path = trace.save(tmp_path / "app.nettrace")

    assert stacks(tracectl.json("report", path, "--flame", "--by", "all")) == {
        ("libshop.so.1!pay",): MS,
        ("libshop.so.2!pay",): 2 * MS,
    }
    assert list(stacks(tracectl.json("diff", path, "--base", path, "--flame")).values()) == [3 * MS]


def test_a_spike_is_the_only_change_beyond_noise(tracectl, tmp_path):
    store = incidents.save_store(tmp_path / "store")
    flags = (store, "--since", f"+{incidents.SPIKE_S[0]}s", "--until", f"+{incidents.SPIKE_S[1]}s", "--flame")
    found = tracectl.json("diff", *flags)

    spike = ("shop", "app!main", "app!serve", "app!rebuild_cache", "app!sort_prices")
    noise = dict(zip(paths(found), found["flame"]["withinNoise"], strict=True))
    assert {path for path in noise if not noise[path]} == {spike[:depth] for depth in range(6)}
    assert stacks(found)[spike] == 6000 * MS
    assert stacks(found, "baseExclusive")[incidents.HTML_NAME, "app!main"] == 60 * 50 * MS

    lines = tracectl("diff", *flags).stdout.splitlines()
    assert "   +1200.0       0.0    1200.0   │ │ app!sort_prices" in lines
    assert f"      +0.0      50.0      50.0 ~ └ {incidents.HTML_NAME}" in lines


def test_what_is_gone_keeps_its_box_however_much_longer_the_base_is(tracectl, tmp_path):
    base, now = app_trace(end_s=3000, period_ns=1), app_trace(end_s=1)
    base.calls(0, "gone")
    now.calls(0, "new")

    found = tracectl.json("diff", now.save(tmp_path / "b"), "--base", base.save(tmp_path / "a"), "--flame")
    assert stacks(found, "baseExclusive") == {("app", "app!gone"): 1}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("report", "--by", "unit"), "--by groups the stacks of --flame"),
        (("diff", "--by", "unit"), "--by groups the stacks of --flame or -o"),
        (("report", "--flame", "--tree"), "Leave out --tree"),
        (("diff", "--flame", "--format", "svg"), "Leave out -o, --format"),
        (("report", "--flame", "--by", "colour"), "is not a grouping"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(tracectl, build, flags, words):
    assert words in tracectl(*flags, build, expect=2).stderr
