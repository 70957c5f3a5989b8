"""How the page of `tracectl view` is built, and the parts of it that need no browser."""

import json
import shutil

import pytest

from harness import needs
from harness.commands import run
from harness.paths import BUILD, ROOT

PAGE = ROOT / "ctl/view/page"
MODULES = ("format", "selection", "shell/window", "shell/zones")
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
