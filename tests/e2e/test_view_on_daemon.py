"""What view answers for a real daemon."""

import pytest

from convert import incidents
from harness import elves, needs, workloads
from harness.commands import now
from harness.daemon import Daemon
from harness.view_server import ViewServer, paste
from harness.workloads import FRAME_POINTERS, Workload


def test_page_follows_the_daemon_from_an_empty_store_to_a_pin_and_across_a_restart(new_daemon, launch):
    daemon, workload = new_daemon(), launch("phases")
    with ViewServer("--socket", daemon.socket) as view:
        assert view.ask("status")["result"]["recording"] is False
        assert view.ask("timeline")["error"]["kind"] == "empty"

        daemon.record(workload.pid)
        since = now()
        workload.work(200)
        until = now()
        assert view.ask("status")["result"]["recording"] is True
        pinned = view.request(
            f"pin?since={since}&until={until}&name=outage", "POST", Origin=f"http://{view.host}"
        )
        assert pinned.json()["result"]["pin"]["name"] == "outage"

        daemon.terminate()
        assert view.ask("report", pin="outage")["error"]["kind"] == "unreachable"
        daemon.launch()
        assert [pin["name"] for pin in view.ask("pins")["result"]["pins"]] == ["outage"]
        reply = view.ask("report", pin="outage")
        assert reply["result"] == paste(reply["command"]).json()
        exported = daemon.tracectl("export", "--pin=outage", "--format=folded", "-o-")
        assert view.request("download?pin=outage&format=folded").body == exported.stdout_bytes


@pytest.mark.usefixtures("private_symbol_cache")
def test_symbols_name_every_part_and_a_late_name_can_be_focused_on(new_daemon, new_folder):
    program = workloads.compile_to(new_folder(), "phases", flags=(*FRAME_POINTERS, "-g"), sanitize=False)
    debug_file = new_folder() / "phases.debug"
    elves.split_debug_file(program, debug_file)
    daemon = new_daemon()
    with Workload(program) as workload:
        daemon.record(workload.pid)
        since = now()
        workload.work(200)
        daemon.tracectl("stop")

    focus = {"since": since, "until": now(), "focus": "phase_a"}
    assert "matches no" in daemon.tracectl("report", "--focus=phase_a", expect=1).stderr
    with ViewServer("--socket", daemon.socket, "--symbols", debug_file.parent) as view:
        report, timeline = (view.ask(route, **focus)["result"] for route in ("report", "timeline"))
        assert "phases!phase_a" in str(view.ask("flame", **focus)["result"])
    assert timeline["total"] == report["total"] > 0


@pytest.mark.usefixtures("private_symbol_cache")
def test_timeline_with_symbols_has_the_same_gaps_and_steps_as_without(new_folder):
    needs.root("the daemon")
    folder = new_folder()
    incidents.save_store(folder / "store")
    asked = ("timeline", "--until=2026-01-01T00:16:00Z", "--focus=sort_prices", "--buckets=70")
    with Daemon(folder, MaxRetentionSec="36500d") as daemon:
        plain, named = daemon.tracectl.json(*asked), daemon.tracectl.json(*asked, "--symbols", new_folder())

    assert named["buckets"][incidents.GAP_S[0] * 10**9 // named["stepNs"]]["heldNs"] == 0
    assert named | {"warnings": []} == plain | {"warnings": []}
