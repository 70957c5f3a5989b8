"""These tests need no daemon and no root: they convert traces that they make."""

from pathlib import Path

import pytest

from convert.traces import app_trace


@pytest.fixture(autouse=True)
def _private_surroundings(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setenv("TRACECTL_SOCKET", "no-daemon")


@pytest.fixture
def store(tmp_path: Path) -> Path:
    """Three chunks of 10 s. Second N has one sample of 1 ms, at its very start, in `secondN`."""
    folder = tmp_path / "store"
    folder.mkdir()
    (folder / "lock").write_text("1\n")
    for start_s in (0, 10, 20):
        trace = app_trace(start_s, start_s + 10, host="web/1")
        for second in range(start_s, start_s + 10):
            trace.calls(second * 1000, "main", f"second{second}")
        trace.save_chunk(folder)
    return folder
