"""A follower gets each chunk once, in the order of writing."""

import json

import pytest

from harness import needs
from harness.script import SECOND_NS, Script


@pytest.mark.parametrize("follows_before_the_restart", [True, False])
def test_order_outlasts_a_clock_step_and_a_restart(new_folder, launch, tmp_path, follows_before_the_restart):
    needs.root("the daemon")
    folder, pid, written, taken = new_folder(), launch("shares").pid, [], []

    def record():
        script.daemon.record(pid)
        script.let(pid, "compute")
        script.run(SECOND_NS)
        script.daemon.tracectl("stop")
        written.extend(chunk.name for chunk in script.daemon.closed_chunks() if chunk.name not in written)

    def follow():
        flags = ("--follow", "--once", "--json", "--cursor", tmp_path / "cursor", "-o", tmp_path / "out")
        lines = script.daemon.tracectl("export", *flags).stdout.splitlines()
        taken.extend(json.loads(line)["cursor"] for line in lines)

    with Script(folder) as script:
        record()
        follow()
        script.step_wall_clock(-3600 * SECOND_NS)
        record()
        if follows_before_the_restart:
            follow()
        script.daemon.terminate()
        (folder / "script").unlink()
        script.daemon.launch()
        follow()

    assert taken == written != sorted(written)
