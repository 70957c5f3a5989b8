"""How the page of `tracectl view` is built, and the parts of it that need no browser."""

import json
import shutil

import pytest

from harness import needs
from harness.commands import run
from harness.paths import BUILD, ROOT

PAGE = ROOT / "ctl/view/page"
MODULES = ("format", "selection", "shell/window", "shell/zones", "tables/shorten")
MODULES += ("chart/layout", "chart/timeLabels", "chart/timeline", "chart/travel")
STORE = {"since": "2026-12-25T03:00:00Z", "until": "2026-12-25T04:00:00Z"}
ODD_NAME = "a&b=c #%3A+\n<é>"


@pytest.fixture(scope="module")
def evaluate():
    """Gives the value of a JavaScript expression, in which the exports of MODULES are names."""
    node = needs.program("node")
    exports = "".join(f'export * from "./src/{module}";' for module in MODULES)
    bundler = (PAGE / "node_modules/.bin/esbuild", "--bundle", "--global-name=page")
    script = run(*bundler, stdin=exports.encode(), cwd=PAGE).stdout
    return lambda expression: run(
        node, stdin=f"{script}; with (page) console.log(JSON.stringify(({expression}) ?? null))".encode()
    ).json()


def test_an_address_gives_back_all_that_was_put_into_it(evaluate):
    first = 'fromAddress("?tab=flame", {})'
    state = evaluate(first)
    state["selection"] |= {"since": "@5000.250", "focus": [ODD_NAME, "b"], "native": True, "event": ""}
    state |= {"tab": "lines", "zone": "utc", "compare": True, "base": STORE, "zoom": ["", ODD_NAME]}
    state |= {"search": ODD_NAME, "chosen": ODD_NAME}

    assert evaluate(f"fromAddress(toAddress({json.dumps(state)}), {{}})") == state


def test_pin_steps_aside_only_for_a_sign_in_its_own_place(evaluate):
    peak = {"kind": "peak", "since": "2026-12-25T03:10:00Z", "until": "2026-12-25T03:11:00Z"}
    marks = json.dumps([peak, peak | {"kind": "pin"}, STORE | {"kind": "pin"}])

    covered = evaluate(f"{marks}.map((mark, _, all) => isCoveredPin(mark, all, {json.dumps(STORE)}))")
    assert covered == [False, True, False]


def test_only_a_bare_address_stands_for_the_selection_of_the_command_line(evaluate):
    given = '{ selection: selectionFrom(new URLSearchParams("pid=7")), compare: false }'
    emptied = 'toAddress(fromAddress("?tab=flame", {}))'

    assert evaluate(f'fromAddress("", {given}).selection.pid') == ["7"]
    assert evaluate(f"fromAddress({emptied}, {given}).selection.pid") == []


@pytest.mark.parametrize(
    ("selection", "window"),
    [
        ({}, ["03:00:00", "04:00:00"]),
        ({"last": "1min 30.5s"}, ["03:58:29.500", "04:00:00"]),
        ({"last": "7d"}, ["03:00:00", "04:00:00"]),
        ({"last": "90", "until": "2026-12-25T03:30:00Z"}, ["03:28:30", "03:30:00"]),
        ({"since": "2026-12-25T03:10:00.000000001Z"}, ["03:10:00.000000001", "04:00:00"]),
        ({"last": "5 fortnights"}, None),
        ({"pin": "slow-checkout", "last": "5min"}, None),
    ],
)
def test_a_window_is_made_exact_or_left_to_tracectl(evaluate, selection, window):
    found = evaluate(f"exactWindow({json.dumps(selection)}, {json.dumps(STORE)})")

    assert found == (window and {"since": f"2026-12-25T{window[0]}Z", "until": f"2026-12-25T{window[1]}Z"})


@pytest.mark.parametrize(("recording", "until"), [(True, "04:00:00"), (False, "04:00:00.251")])
def test_the_stores_window_has_all_of_a_stopped_recording_and_whole_seconds_of_a_live_one(
    evaluate, recording, until
):
    status = {
        "oldest": "2026-12-25T03:00:00.1239Z",
        "newest": "2026-12-25T04:00:00.2501Z",
        "recording": recording,
    }

    found = evaluate(f"heldWindow({json.dumps(status)})")

    assert found == {"since": "2026-12-25T03:00:00.123Z", "until": f"2026-12-25T{until}Z"}


@pytest.mark.parametrize(
    ("since", "until", "zone", "label"),
    [
        (
            "2026-12-25T23:59:59.999999999Z",
            "2026-12-26T00:00:00.25Z",
            "UTC",
            "2026-12-25 23:59:59.999999999 to 2026-12-26 00:00:00.250 UTC",
        ),
        (
            "2026-10-25T00:30:00Z",
            "2026-10-25T01:30:00Z",
            "Europe/Berlin",
            "2026-10-25 02:30:00 +02:00 to 02:30:00 +01:00",
        ),
        ("@5000.250", "@5001", "Asia/Kolkata", "@5000.250 to @5001"),
    ],
)
def test_a_windows_label_neither_rounds_nor_invents(evaluate, since, until, zone, label):
    assert evaluate(f'formatWindow({{ since: "{since}", until: "{until}" }}, "{zone}")') == label


def test_a_typed_time_is_in_the_pages_zone_unless_it_has_its_own(evaluate):
    meanings = {
        "03:10": "03:10 Asia/Kolkata",
        "yesterday": "yesterday Asia/Kolkata",
        "2026-12-25 03:10": "2026-12-25 03:10 Asia/Kolkata",
        "2026-12-25T03:10:00": "2026-12-25T03:10:00 Asia/Kolkata",
        "2026-12-25 03:10:00.250 +01:00": "2026-12-25T03:10:00.250+01:00",
        "03:10 +05:30": "03:10 +05:30",
        " -5min ": "-5min",
    }

    found = evaluate(f'{json.dumps(list(meanings))}.map((text) => typedTime(text, "Asia/Kolkata"))')

    assert found == list(meanings.values())


def seconds(since, until):
    return {"since": f"@{since}", "until": f"@{until}"}


def one_busy_cpu(since, until, held_ms):
    """A timeline in steps of a second from @10 on."""
    buckets = [
        {"time": f"@{10 + index}", "heldNs": ms * 10**6, "value": ms * 10**6}
        for index, ms in enumerate(held_ms)
    ]
    return json.dumps(seconds(since, until) | {"stepNs": 10**9, "axis": {"scale": 1}, "buckets": buckets})


def test_a_bar_that_an_edge_or_a_gap_cuts_short_is_no_dip(evaluate):
    timeline = one_busy_cpu("10.750", "17", [250, 400, 0, 0, 1000])
    loads = "t.buckets.filter(isRecorded).map((bucket) => loadOf(t, bucket))"

    found = evaluate(f"((t) => [{loads}, gapsOf(t, new Steps(t))])({timeline})")

    assert found == [[1, 1, 1], [[12_000, 14_000], [15_000, 17_000]]]


def test_a_sliver_of_a_bar_does_not_set_the_scale(evaluate):
    assert evaluate(f"topLoad({one_busy_cpu('10.999', '13', [1, 1000, 1000])}, [10, 1, 2])") == 2


def test_swept_bars_give_exact_times_within_the_window(evaluate):
    steps = f"new Steps({one_busy_cpu('8.000000001', '12.999999999', [1000, 1000, 999])})"
    sweeps = "[[0, 9500], [10000, 11999], [12500, 99000]]"

    found = evaluate(f"((s) => {sweeps}.map(([from, to]) => s.window(s.at(from), s.at(to))))({steps})")

    assert found == [seconds("8.000000001", 10), seconds(10, 12), seconds(12, "12.999999999")]


def test_the_heat_maps_time_runs_up_each_column(evaluate):
    layout = "columnLayout([10500, 13250])"

    time_ms, boxes = evaluate(f"[{layout}.timeAt(0.3, 0.5), {layout}.boxes([10500, 13250])]")

    assert time_ms == 11_500
    assert boxes == [
        {"left": 0, "right": 0.25, "bottom": 0.5, "top": 1},
        {"left": 0.25, "right": 0.75, "bottom": 0, "top": 1},
        {"left": 0.75, "right": 1, "bottom": 0, "top": 0.25},
    ]


def test_the_time_axis_tells_each_change_of_date_and_of_offset(evaluate):
    layout = 'lineLayout([Date.parse("2026-10-24T10:00:00.25Z"), Date.parse("2026-10-25T22:00:00Z")])'

    labels = evaluate(
        f'timeLabels({layout}, 1000, "{STORE["since"]}", "Europe/Berlin").map(({{ text }}) => text)'
    )

    assert labels == ["2026-10-24 12:00:00.250 +02:00", "2026-10-25", "06:00 +01:00", "12:00", "18:00"]


@pytest.mark.parametrize(
    ("shown", "earlier", "wider", "later"),
    [
        ((40, 50), (35, 45), (35, 55), (45, 55)),
        ((12, 22), (10, 20), (10, 30), (17, 27)),
        ((40, 100), (10, 70), (10, 100), None),
        ((10, 100), None, None, None),
    ],
)
def test_the_window_moves_and_widens_within_what_is_held(evaluate, shown, earlier, wider, later):
    windows = f"{json.dumps(seconds(*shown))}, {json.dumps(seconds(10, 100))}"

    found = evaluate(f'["earlier", "wider", "later"].map((way) => moved({windows}, way))')

    assert found == [edges and seconds(*edges) for edges in (earlier, wider, later)]


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("app!f(int, std::vector<int>)", "app!f(int, std::vector<int>)"),
        ("app!std::map<std::pair<int, int>, long>::at(int)", "app!std::map<std::pair<…>, long>::at(int)"),
        ("app!std::operator<< <std::char_traits<char> >(std::ostream&, char)", "app!std::operator<< <…>(…)"),
        ("app!<alloc::vec::Vec<some::Type> as Drop>::drop", "app!<alloc::vec::Vec<…> as Drop>::drop"),
        ("Shop.Web.Api.Core!Shop.Web.Api.Cart.<Total>b__0(int32)", "…Api.Core!…Cart.<Total>b__0(…)"),
        (
            "app!never_closed(and so all of this is its name",
            "app!never_closed(and so all of this is its name",
        ),
    ],
)
def test_a_long_name_loses_its_arguments_before_the_function_itself(evaluate, name, short):
    assert evaluate(f"shorten({json.dumps(name)}, 42)") == short


def test_the_lock_file_pins_each_library_by_its_hash_and_names_no_registry():
    libraries = json.loads((PAGE / "package-lock.json").read_text())["packages"]
    del libraries[""]

    assert "node_modules/preact" in libraries
    assert [
        name for name, entry in libraries.items() if "resolved" in entry or "integrity" not in entry
    ] == []


def test_each_bundled_library_has_its_licence_beside_the_page():
    shipped = json.loads((PAGE / "package.json").read_text())["dependencies"]
    licences = (BUILD / "ctl/view/page/licences.txt").read_text()

    assert "preact" in shipped
    assert [name for name, version in shipped.items() if f"==== {name} {version} ====" not in licences] == []


def test_a_build_without_npm_goes_on_and_says_what_view_lacks(tmp_path):
    script = '. tools/environment.sh; . tools/page.sh; PATH=/nonexistent; add_page "$0"'

    result = run(shutil.which("bash"), "-ec", script, tmp_path, cwd=ROOT)

    assert "tracectl view is left without its page" in result.stderr
    assert "apt install npm" in result.stderr
