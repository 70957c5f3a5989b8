"""The daemon gives each kind of value as its store does, also where tracectl looks for names itself."""

import shutil

import pytest

from convert import leaking
from harness import needs
from released import stores

WINDOW = ("--since", "2026-01-01T00:04:00Z", "--until", "2026-01-01T00:09:00Z")


@pytest.fixture(scope="module")
def daemon(new_folder):
    needs.root("the daemon")
    source = new_folder()
    shutil.copy(stores.RELEASED[-1] / "store/started.conf", leaking.save_store(source / "store"))
    with stores.daemon_on_copy(source, new_folder()) as daemon:
        assert not daemon.status()["recording"]
        yield daemon


@pytest.mark.parametrize(
    ("verb", "kind", "member"),
    [
        ("report", ("--memory", "growth"), "functions"),
        ("report", ("--memory", "live"), "functions"),
        ("report", ("--event", "order"), "sites"),
        ("report", ("--event", "order", "--weight", "items"), "sites"),
        ("timeline", ("--memory", "allocated"), "series"),
        ("timeline", ("--memory", "resident"), "series"),
        ("timeline", ("--time", "blocked"), "levels"),
    ],
    ids=str,
)
def test_daemon_agrees_with_its_store(daemon, tracectl, tmp_path, verb, kind, member):
    wanted = tracectl.json(verb, daemon.store, *WINDOW, *kind)
    assert wanted["total"] > 0

    for symbols in (), ("--symbols", tmp_path):
        result = daemon.tracectl.json(verb, *WINDOW, *kind, *symbols)
        for key in "total", "unit", "measure", member:
            assert result[key] == wanted[key], (key, symbols)
