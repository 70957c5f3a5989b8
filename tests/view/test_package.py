"""The package holds the whole page, and its tracectl finds it."""

import shlex

import pytest

from harness import needs, service, speedscope
from harness.commands import run
from harness.paths import BUILD

pytestmark = pytest.mark.lengthy

# In a mount namespace of its own, the package's files lie over /usr, and the build is out of sight.
INSTALLED = """#!/bin/sh
exec unshare --mount sh -ec '
    mount -t overlay -o "lowerdir=$0/usr:/usr" overlay /usr
    mount -t tmpfs hidden "$1"
    shift
    exec /usr/bin/tracectl "$@"' {root} {build} "$@"
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    needs.root("a mount namespace")
    folder = tmp_path_factory.mktemp("package")
    run("dpkg-deb", "--extract", service.build_package(folder), folder / "root")
    program = folder / "tracectl"
    program.write_text(
        INSTALLED.format(root=shlex.quote(str(folder / "root")), build=shlex.quote(str(BUILD)))
    )
    program.chmod(0o755)
    return program


def test_installed_page_shows_every_figure_and_has_speedscope(view, installed, store, monkeypatch):
    monkeypatch.delenv("NETTRACED_SPEEDSCOPE")
    page = view(store, program=installed)
    page.check_every_tab("app!sort_prices")

    (link,) = page.attributes("a[href^=speedscope]", "href")
    # speedscope needs WebGL, which Firefox lacks without a display.
    if page.tab.browser.name == "chromium":
        page.tab.goto(page.viewer.url + link)
        assert "app!sort_prices" in speedscope.read_sandwich(page.tab)[0]
