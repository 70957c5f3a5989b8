"""The fixtures and options of every test."""

import functools
import os
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from harness import cmocka, needs, samples, workloads
from harness.commands import Tracectl
from harness.daemon import BACKENDS, Daemon
from harness.workloads import Workload

pytest_plugins = ["harness.lanes", "harness.outcomes", "harness.tally", "harness.tolerances"]
pytest.register_assert_rewrite("view.figures", "view.viewer")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--all", action="store_true", help="also run the tests that boot the test VM")
    parser.addoption("--matrix", action="store_true", help="as --all, and also the tests marked `matrix`")
    parser.addoption("--brief", action="store_true", help="leave out long tests that reach no new C code")


def pytest_configure(config: pytest.Config) -> None:
    os.environ.pop("TRACECTL_SOCKET", None)
    # A shell makes a background job ignore SIGINT, and every program under test would inherit that.
    # A lane has it from here, and may not be on its main thread.
    if not hasattr(config, "workerinput"):
        signal.signal(signal.SIGINT, signal.default_int_handler)
    # Samples wait only so long for their files, and rings hold only so much: other tests must not delay it.
    Daemon.niceness = -10 if os.geteuid() == 0 else 0


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Any:
    if file_path.match("unit/test_*.c"):
        return cmocka.Program.from_parent(parent, path=file_path)
    return None


def _is_repetition(item: pytest.Item) -> bool:
    """The back ends differ only in how they capture, which the tests marked `capture` go through."""
    backend = item.callspec.params.get("backend") if hasattr(item, "callspec") else None
    return bool(
        item.get_closest_marker("lengthy") or (backend == "perf" and not item.get_closest_marker("capture"))
    )


def _is_wanted(config: pytest.Config, item: pytest.Item) -> bool:
    is_matrix_run = config.getoption("--matrix")
    if item.get_closest_marker("matrix") and not is_matrix_run:
        return False
    if item.get_closest_marker("vm") and not (is_matrix_run or config.getoption("--all")):
        return False
    if item.get_closest_marker("samples") and not samples.EXPECTED:
        return False
    return not (config.getoption("--brief") and _is_repetition(item))


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    config.hook.pytest_deselected(items=[item for item in items if not _is_wanted(config, item)])
    items[:] = [item for item in items if _is_wanted(config, item)]


@pytest.fixture(scope="session")
def tracectl() -> Tracectl:
    """tracectl for the verbs that need no daemon; a Daemon has its own."""
    return Tracectl()


@pytest.fixture(scope="session")
def new_folder() -> Iterator[Callable[[], Path]]:
    """Makes folders that, unlike tmp_path, other users can enter, and whose paths fit a socket address."""
    top = Path(tempfile.mkdtemp(prefix="nettraced-"))
    top.chmod(0o755)

    def make() -> Path:
        folder = Path(tempfile.mkdtemp(dir=top))
        folder.chmod(0o755)
        return folder

    yield make
    shutil.rmtree(top)


@pytest.fixture(scope="session")
def compiled(new_folder: Callable[[], Path]) -> Callable[..., Path]:
    """`compiled("shares")` builds tests/workloads/shares.c, once; it also takes compiler= and flags=()."""

    @functools.cache
    def build(name: str, **options: Any) -> Path:
        return workloads.compile_to(new_folder(), name, **options)

    return build


@pytest.fixture
def private_symbol_cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def cleanup() -> Iterator[ExitStack]:
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def launch(compiled: Callable[..., Path], cleanup: ExitStack) -> Callable[..., Workload]:
    """`launch("shares")` starts a workload that lasts until the test ends."""
    return lambda name, **options: cleanup.enter_context(Workload(compiled(name, **options)))


@pytest.fixture(scope="session", params=BACKENDS)
def backend(request: pytest.FixtureRequest) -> str:
    needs.root("sampling")
    return str(request.param)


@pytest.fixture
def new_daemon(new_folder: Callable[[], Path], cleanup: ExitStack) -> Callable[..., Daemon]:
    """`new_daemon(ChunkSec=60)` starts an idle daemon that lasts until the test ends."""
    needs.root("the daemon")
    return lambda **settings: cleanup.enter_context(Daemon(new_folder(), **settings))


@pytest.fixture
def daemon(new_daemon: Callable[..., Daemon], backend: str) -> Daemon:
    """An idle daemon; the test runs once with each back end."""
    return new_daemon(Backend=backend)
