"""A program that was written against a release is never broken by accident."""

import pytest

from harness import needs, varlink
from released import facts, interface, stores

RECORDER = "io.nettraced.Recorder"
WINDOW = {"since": stores.SINCE, "until": stores.UNTIL}
# The other methods reply with no type that these lack, or need a kernel with user events.
CALLS = {
    **{method: {} for method in ("Status", "Reload", "Stop", "Doctor", "Verify", "ListPins", "NextChunk")},
    **dict.fromkeys(("Report", "Timeline", "GcStats", "JitStats"), WINDOW),
    "Export": {**WINDOW, "output": 0},
    "Events": {**WINDOW, "output": 0},
    "Pin": {**WINDOW, "name": "second"},
}


@pytest.fixture
def daemon(new_folder):
    needs.root("the daemon")
    with stores.daemon_on_copy(stores.RELEASED[0], new_folder()) as daemon:
        yield daemon


def described(daemon):
    reply = varlink.call(
        daemon.socket, "org.varlink.service.GetInterfaceDescription", {"interface": RECORDER}
    )
    return facts.of_description(reply["parameters"]["description"])


def test_all_that_was_promised_is_offered(daemon, tmp_path):
    offered = interface.names(daemon) | interface.results(daemon, tmp_path)
    promised_methods = facts.of_description(interface.PROMISED_DESCRIPTION.read_text())

    gone = facts.missing(interface.promised(), offered) + facts.missing(promised_methods, described(daemon))
    assert gone == [], "if users gain by this, put the step in CHANGELOG.md; then: ./dev freeze interface"


def test_every_name_that_is_offered_is_promised(daemon):
    promised_methods = facts.of_description(interface.PROMISED_DESCRIPTION.read_text())
    new = facts.missing(interface.names(daemon), interface.promised())
    new += facts.missing(described(daemon), promised_methods)
    assert new == [], "run: sudo ./dev freeze interface"


def test_replies_are_as_they_are_described(daemon, tmp_path):
    description, wrong = described(daemon), []

    for method, parameters in CALLS.items():
        with (tmp_path / "output").open("wb") as output:
            fds = [output.fileno()] if "output" in parameters else []
            reply = varlink.call(daemon.socket, f"{RECORDER}.{method}", parameters, fds)["parameters"]
        declared = description[f"{method} reply"]
        wrong += [f"{method}: {fact}" for fact in facts.of_json(reply) - declared]
        wrong += [f"{method}: {path} is null" for path in facts.nulls(reply, declared)]
    assert sorted(wrong) == []


@pytest.mark.parametrize(
    ("changed", "is_compatible"),
    [
        ("method M(a: ?int, b: ?int) -> (c: (x, y, z), d: int, e: ?int) method N() -> ()", True),
        ("method M(a: ?int, b: int) -> (c: (x, y), d: ?int)", False),
        ("method M(a: ?string) -> (c: (x, y), d: ?int)", False),
        ("method M(a: ?int) -> (c: ?(x, y), d: ?int)", False),
        ("method M(a: ?int) -> (c: (x), d: ?int)", False),
        ("method M(a: ?int) -> (c: (x, y), d: ?float)", False),
        ("method N(a: ?int) -> (c: (x, y), d: ?int)", False),
    ],
)
def test_only_a_change_that_adds_passes(changed, is_compatible):
    before = facts.of_description("type T (x, y) method M(a: ?int) -> (c: T, d: ?int)")
    assert (facts.missing(before, facts.of_description(changed)) == []) == is_compatible
