"""svg and html are flame graphs in one file, whose figures are right and whose names stay text."""

import json
import random
from collections import Counter

import pytest

from convert.traces import app_trace
from harness import speedscope
from harness.flame_graphs import labels_of, legend_of, profile_in, still_of, words_of
from harness.paths import BUILD

MATCH_FILL = "#e879f9"

# As they are recorded, and as a picture shows them.
ODD_NAMES = {
    "</text><script>alert(1)</script>": "</text><script>alert(1)</script>",
    "]]><!--<script>&amp;": "]]><!--<script>&amp;",
    "</metadata>\"' onload='alert(2)": "</metadata>\"' onload='alert(2)",
    "bad\udcff\udcc3<byte": r"bad\xff\xc3<byte",
    "for\x01\x0c\ufffe\uffffbidden": r"for\x01\x0c\xef\xbf\xbe\xef\xbf\xbfbidden",
    "two\r\nlines 価格🔥": r"two\x0d\x0alines 価格🔥",
}


@pytest.fixture(autouse=True)
def _installed_speedscope(monkeypatch):
    monkeypatch.setenv("NETTRACED_SPEEDSCOPE", str(speedscope.release_folder()))


@pytest.fixture
def shop(tmp_path):
    """1,000 samples of 1 ms. The name of the host and the reason of the loss are odd too."""
    trace = app_trace(host="<b>web&1")
    trace.calls(0, "main", "serve", "parse", count=300)
    trace.calls(1, "main", "serve", "parse", "parse", "copy", count=100)
    trace.calls(2, "main", "serve", count=200)
    trace.calls(3, "main", "load", "parse", count=110)
    trace.calls(4, "main", "load", "copy", count=170)
    for name in ODD_NAMES:
        trace.calls(5, "main", name, count=20)
    trace.loss(6, "</p></text><script>alert(3)</script>", 7)
    return trace.save(tmp_path / "shop.nettrace")


def save(path, counts, seconds=10):
    trace = app_trace(end_s=seconds)
    for name, count in counts.items():
        trace.calls(0, "main", name, count=count)
    return trace.save(path)


def by_name(view):
    return {box["name"]: box for box in view["boxes"]}


def test_widths_in_the_still_are_the_shares_of_report(tracectl, shop):
    assert tracectl.json("convert", shop, "-o", "shop.svg")["format"] == "svg"
    report = tracectl.json("report", shop)
    still = still_of("shop.svg")
    whole = float(still[0][2]["width"])

    for name in ("app!main", "app!serve", "app!load", "app!copy"):
        [row] = [function for function in report["functions"] if function["name"] == name]
        width = sum(float(rect["width"]) for shown, _, rect in still if shown == name)
        assert abs(width / whole - row["inclusiveNs"] / report["totalNs"]) < 1e-4
    assert ("app!serve", "600 ms, 60.00%") in [box[:2] for box in still]
    assert {f"app!{name}" for name in ODD_NAMES.values()} < {box[0] for box in still}


@pytest.mark.parametrize(("name", "shown"), ODD_NAMES.items(), ids=range(len(ODD_NAMES)))
def test_odd_name_is_text_in_the_still(tracectl, tmp_path, name, shown):
    trace = app_trace(host=name)
    trace.process(name)
    trace.calls(0, name)
    tracectl("convert", trace.save(tmp_path / "odd.nettrace"), "--format", "svg")

    assert labels_of("odd.svg") == ["all", f"{shown} (100)", f"app!{shown}"]


def test_label_that_does_not_fit_gives_up_its_module_and_then_its_end(tracectl, tmp_path):
    tracectl("convert", save(tmp_path / "in", {"wide": 88, "0123456789": 7, "価格" * 5: 5}), "-o", "cut.svg")
    assert labels_of("cut.svg")[-3:] == ["app!wide", "0123456789", "価格価…"]


def test_words_say_the_host_the_window_what_is_weighed_and_the_warnings(tracectl, shop):
    [warning] = tracectl.json("convert", shop, "-o", "shop.svg")["warnings"]
    title, facts, *rest = words_of("shop.svg")

    assert title == "Flame graph of CPU time on <b>web&1"
    assert facts == "1 s in 1000 samples, from 2026-01-01T00:00:00Z to 2026-01-01T00:00:10Z (10s)"
    assert "".join(rest) == f"Warning: {warning}"


def test_browser_searches_and_zooms_with_the_right_figures_and_keeps_names_as_text(tracectl, shop, tmp_path):
    tracectl("convert", shop, "-o", "shop.svg")
    steps = ("search=PARSE", "click=app!serve", "search=/copy$|^app!serve/", "press=Escape", "search=</text>")
    steps += tuple(step for name in ODD_NAMES.values() for step in ("press=Escape", f"click=app!{name}"))
    first, searched, zoomed, by_pattern, reset, odd, *odd_zooms = speedscope.use_picture(
        tmp_path / "shop.svg", BUILD / "flame-graph.png", *steps
    )

    boxes = by_name(first)
    assert abs(boxes["app!serve"]["width"] / boxes["all"]["width"] - 0.6) < 1e-4
    assert boxes["app!serve"]["tip"] == "600 ms, 60.00% of all\nin itself: 200 ms, 20.00% of all"
    assert {f"app!{name}" for name in ODD_NAMES.values()} < set(boxes)
    assert (first["scripts"], "<script>alert(3)" in first["words"]) == (1, True)

    # The parse that parse calls counts once.
    assert searched["found"] == "Matched: 510 ms, 51.00% of all"
    assert [box["name"] for box in searched["boxes"] if box["fill"] == MATCH_FILL] == ["app!parse"] * 3

    boxes = by_name(zoomed)
    assert "app!load" not in boxes
    assert abs(boxes["app!copy"]["width"] / boxes["all"]["width"] - 1 / 6) < 1e-4
    assert boxes["app!copy"]["tip"].startswith("100 ms, 10.00% of all, 16.67% of the zoom")
    assert zoomed["found"] == "Matched in the zoom: 400 ms, 40.00% of all, 66.67% of the zoom"
    assert by_pattern["found"] == "Matched in the zoom: 600 ms, 60.00% of all, 100.00% of the zoom"
    assert reset == first
    assert odd["found"] == "Matched: 20 ms, 2.00% of all"
    assert [view["boxes"][-1]["label"] for view in odd_zooms[1::2]] == [
        f"app!{name}" for name in ODD_NAMES.values()
    ]


def test_runs_of_one_program_share_a_box_unless_by_says_otherwise(tracectl, tmp_path):
    trace = app_trace()
    for pid in (201, 202):
        trace.process("cc1", pid)
        trace.calls(0, "main", pid=pid, count=10)
    path = trace.save(tmp_path / "runs.nettrace")

    def names(*flags):
        tracectl("convert", path, "-o", "runs.svg", *flags)
        return [name for name, *_ in still_of("runs.svg")]

    assert names() == ["all", "cc1 (2 processes)", "app!main"]
    assert names("--by", "process") == ["all", "cc1 (201)", "cc1 (202)", "app!main", "app!main"]
    assert names("--by", "all") == ["all", "app!main"]


@pytest.fixture(scope="module")
def many_stacks(tmp_path_factory):
    """100,000 stacks, and the weight under each of the outermost functions."""
    chance, tops, lines = random.Random(1), Counter(), []
    for index in range(100_000):
        top, weight = f"top{index % 7}", chance.randint(1, 999)
        tops[top] += weight
        lines.append(f"{top};mid{index % 1000};call{chance.getrandbits(40):x};leaf{index % 10} {weight}\n")
    path = tmp_path_factory.mktemp("many") / "many.folded"
    path.write_text("".join(lines))
    return path, tops


@pytest.mark.parametrize(("flags", "max_bytes"), [((), 5 * 2**20), (("--max-size", "100K"), 100 * 2**10)])
def test_many_stacks_stay_within_the_size_with_exact_totals(
    tracectl, many_stacks, tmp_path, flags, max_bytes
):
    path, tops = many_stacks
    result = tracectl.json("convert", path, "-o", "many.svg", *flags)
    figures = {name: int(text.split()[0]) for name, text, _ in still_of("many.svg")}

    assert max_bytes / 2 < (tmp_path / "many.svg").stat().st_size == result["bytes"] <= max_bytes
    assert {name: figures[name] for name in ("all", *tops)} == {"all": tops.total(), **tops}
    assert "".join(words_of("many.svg")[2:]) == f"Warning: {result['warnings'][0]}"


def test_search_says_when_merged_stacks_may_hold_more(tracectl, many_stacks, tmp_path):
    path, tops = many_stacks
    tracectl("convert", path, "-o", "many.svg", "--max-size", "50K")
    first, some, every = speedscope.use_picture(
        tmp_path / "many.svg", tmp_path / "many.png", "search=top3", "search=top"
    )

    assert "in itself" not in by_name(first)["top3"]["tip"]
    assert some["found"].startswith(f"Matched, at least: {tops['top3']} samples")
    assert every["found"] == f"Matched: {tops.total()} samples, 100.00% of all"


@pytest.mark.parametrize(("weight", "rows"), [(1000, 200), (1, 40)])
def test_still_of_a_very_deep_stack_is_cut_and_says_so(tracectl, tmp_path, weight, rows):
    (tmp_path / "deep.folded").write_text(";".join(["recurse"] * 5000) + f" {weight}\nflat 1000\n")
    tracectl("convert", "deep.folded", "-o", "deep.svg")

    assert [name for name, *_ in still_of("deep.svg")].count("recurse") == rows - 1
    assert "deeper calls" in words_of("deep.svg", "bar")[0]


def test_weights_that_are_not_time_have_their_name_and_unit(tracectl, tmp_path):
    trace = app_trace(format="2")
    trace.value_type(5, "growth", "bytes")
    trace.value(0, 5, 4096, "main")
    tracectl("convert", trace.save(tmp_path / "in"), "--event", "growth", "-o", "growth.svg")

    assert words_of("growth.svg")[0] == "Flame graph of memory growth (first touched, freed or not)"
    assert still_of("growth.svg")[-1][:2] == ("app!main", "4.0 KiB, 100.00%")


def test_html_is_speedscope_with_the_profile_the_warnings_and_the_licences(tracectl, shop, tmp_path):
    result = tracectl.json("convert", shop, "-o", "shop.html")
    page = speedscope.open_profile(tmp_path / "shop.html", BUILD / "html.png")

    assert (result["format"], result["bytes"]) == ("html", (tmp_path / "shop.html").stat().st_size)
    assert (page.total_percent["app!parse"], page.self_percent["app!serve"]) == (51, 20)
    assert [page.total_percent[f"app!{name}"] for name in list(ODD_NAMES)[:3]] == [2, 2, 2]
    assert (speedscope.release_folder() / "../../LICENSE").read_text() in page.notes
    assert "SIL Open Font License" in page.notes
    assert result["warnings"][0] in page.notes


def test_html_holds_the_very_profile_of_speedscope(tracectl, shop):
    page = tracectl("convert", shop, "--format", "html", "-o", "-").stdout
    assert profile_in(page) == tracectl("convert", shop, "-o", "-").stdout_bytes


def test_max_size_is_of_the_whole_page(tracectl, many_stacks, tmp_path):
    path, tops = many_stacks
    tracectl("convert", path, "-o", "many.html", "--max-size", "700K")
    [profile] = json.loads(profile_in((tmp_path / "many.html").read_text()))["profiles"]

    assert (tmp_path / "many.html").stat().st_size <= 700 * 2**10
    assert sum(profile["weights"]) == tops.total()
    assert "--format svg" in tracectl("convert", path, "-o", "a.html", "--max-size", "500K", expect=2).stderr


@pytest.mark.parametrize("verb", [("convert", "shop.nettrace"), ("record", "--", "touch", "ran")])
def test_html_without_speedscope_says_the_remedy_before_any_work(tracectl, shop, tmp_path, verb):
    failed = tracectl(verb[0], "-o", "a.html", *verb[1:], env={"NETTRACED_SPEEDSCOPE": "absent"}, expect=1)

    assert "./dev build" in failed.stderr
    assert list(tmp_path.iterdir()) == [shop]


def test_job_that_fails_writes_no_part_of_a_page(tracectl, shop):
    assert tracectl("convert", shop, "--pid", 9, "--format", "html", "-o", "-", expect=1).stdout == ""


@pytest.fixture
def change(tmp_path):
    """The base is twice as long."""
    base = {
        "same": 2000,
        "gone": 1200,
        "halved": 4000,
        "less": 6000,
        "more": 4000,
        "doubled": 1000,
        "rare": 10,
    }
    now = {"same": 1000, "new": 700, "halved": 900, "less": 2000, "more": 3000, "doubled": 1500, "rare": 15}
    now["</script>]]>"] = 50
    return save(tmp_path / "now", now), "--base", save(tmp_path / "base", base, seconds=20)


def test_diff_is_coloured_as_its_legend_says_and_gives_what_vanished_its_room(tracectl, change):
    tracectl("diff", *change, "-o", "change.svg")
    legend = legend_of("change.svg")
    still = {name.removeprefix("app!"): (text, rect) for name, text, rect in still_of("change.svg")}
    expected = {"gone": "gone", "halved": "half or less", "less": "less", "same": "same within 2%"}
    expected |= {"rare": "more, within noise", "more": "more", "doubled": "double or more", "new": "new"}

    assert {name: legend[still[name][1]["fill"]] for name in expected} == expected
    assert still["gone"][0] == "base 600 ms, now 0 s"
    assert abs(float(still["gone"][1]["width"]) / float(still["same"][1]["width"]) - 0.6) < 1e-3


@pytest.mark.parametrize(
    ("name", "figures"), [("new", "base 0 s, now 700 ms"), ("gone", "base 600 ms, now 0 s")]
)
def test_diff_of_a_function_that_only_one_side_has_is_drawn(tracectl, change, name, figures):
    tracectl("diff", *change, "--focus", name, "-o", "change.svg")
    _, shown, rectangle = still_of("change.svg")[0]

    assert (shown, legend_of("change.svg")[rectangle["fill"]]) == (figures, name)


def test_html_of_a_diff_is_that_picture_in_a_page(tracectl, change, tmp_path):
    tracectl("diff", *change, "-o", "change.html", env={"NETTRACED_SPEEDSCOPE": "absent"})
    first, searched = speedscope.use_picture(
        tmp_path / "change.html", BUILD / "change.png", "search=/gone|new/"
    )
    tips = {name: box["tip"].partition("\n")[0] for name, box in by_name(first).items()}

    assert tips["app!gone"] == "base 600 ms, now 0 s: -600 ms (gone)"
    assert tips["app!more"] == "base 2 s, now 3 s: +1 s (+50.00%)"
    assert tips["app!rare"] == "base 5 ms, now 15 ms: +10 ms (+200.00%), within sampling noise"
    assert (tips["app!</script>]]>"], first["scripts"]) == ("base 0 s, now 50 ms: +50 ms (new)", 1)
    assert searched["found"] == "Matched: base 600 ms, now 700 ms: +100 ms (+16.67%)"


def test_stacks_of_a_diff_are_matched_across_builds(tracectl, tmp_path):
    (tmp_path / "base.folded").write_text("libshop.so.1.2!price.llvm.111 5\n")
    (tmp_path / "now.folded").write_text("libshop.so.1.3!price.llvm.222 7\n")
    stacks = tracectl("diff", "now.folded", "--base", "base.folded", "--format", "folded").stdout

    assert stacks == "libshop.so.1.3!price.llvm.222 5 7\n"


def test_long_base_of_light_stacks_keeps_its_total_when_it_is_scaled(tracectl, tmp_path):
    def save_light(name, stacks, seconds):
        trace = app_trace(end_s=seconds, period_ns=1)
        for index in range(stacks):
            trace.calls(0, f"f{index}")
        return trace.save(tmp_path / name)

    sides = (save_light("now", 1, 10), "--base", save_light("base", 100, 50))
    lines = tracectl("diff", *sides, "--format", "folded").stdout.splitlines()
    assert sum(int(line.split()[1]) for line in lines) == 20
