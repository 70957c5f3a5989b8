"""The stacks of events, and events in the chromium and nettrace outputs."""

import json
from pathlib import Path

from convert.traces import APP_BASE, PID, app_trace
from harness.commands import Tracectl


def test_an_event_has_its_stack_with_the_names_that_have_come(tracectl: Tracectl) -> None:
    trace = app_trace()
    trace.mapping(1, APP_BASE, 2 * APP_BASE, "/bin/app")
    trace.symbol(1, APP_BASE, APP_BASE + 16, "main")
    trace.event("Shop", 1, "Order", b"", stack=[APP_BASE + 20, APP_BASE + 1])
    trace.symbol(1, APP_BASE + 16, APP_BASE + 32, "order")
    trace.event("Shop", 1, "Order", b"", stack=[APP_BASE + 20, APP_BASE + 1])
    trace.event("Shop", 1, "Order", b"")
    listing = ["events", trace.save(Path("trace")), "--name=Order"]

    def stacks() -> list[list[str] | None]:
        lines = tracectl(*listing, "--json").stdout.splitlines()
        return [json.loads(line).get("stack") for line in lines]

    assert stacks() == [["app!?", "app!main"], ["app!order", "app!main"], None]
    line = f"2026-01-01T00:00:00.000000000Z {PID}/{PID} Shop/Order\n"
    assert tracectl(*listing).stdout == 3 * line
    assert tracectl(*listing, "--stacks").stdout == (
        f"{line}    app!?\n    app!main\n{line}    app!order\n    app!main\n{line}"
    )
