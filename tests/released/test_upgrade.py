"""Today's daemon goes on recording into each release's store."""

import json
from collections import Counter

import pytest

from harness import needs
from released import stores
from released.stores import SINCE, WINDOW


@pytest.mark.parametrize("released", stores.RELEASED, ids=lambda folder: folder.name)
def test_old_and_new_chunks_make_one_window_and_pins_and_cursors_hold(released, new_folder, launch, tmp_path):
    needs.root("the daemon")
    expected = json.loads((released / "expected.json").read_text())
    old_names = sorted(chunk.name for chunk in released.glob("store/*.zst"))
    (tmp_path / "cursor").write_text(old_names[0])
    upgraded, workload = stores.daemon_on_copy(released, new_folder()), launch("shares")
    # They ask for what only the VM has.
    (upgraded.store / "started.conf").unlink()

    with upgraded as daemon:
        daemon.record(workload.pid)
        workload.work(300)
        daemon.tracectl("stop")

        old = daemon.tracectl.folded("export", *WINDOW)
        new = daemon.tracectl.folded("export", "--last", "1h")
        both = daemon.tracectl.folded("export", "--since", SINCE)
        assert old.total_ns == sum(expected["cpu_ns"].values())
        assert new.total_ns > 0
        assert Counter(both.stacks) == Counter(old.stacks) + Counter(new.stacks)

        pinned = daemon.tracectl.folded("export", "--pin", expected["pin"]["name"])
        assert pinned.stacks == {stack: ns for stack, ns in old.stacks.items() if stack[0] == "shares"}

        follow = ("--follow", "--once", "--json", "--cursor", tmp_path / "cursor", "-o", tmp_path / "outbox")
        sent = [json.loads(line)["cursor"] for line in daemon.tracectl("export", *follow).stdout.splitlines()]
        assert sent == [chunk.name for chunk in daemon.closed_chunks()][1:]
        assert len(sent) > len(old_names)
