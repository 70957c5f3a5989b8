"""PHP as it is served: MediaWiki under FPM, beside the profiler Excimer, and Apache's module."""

import os
import re
import secrets
import signal
import socket
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest

from harness import debian, php, processes
from harness.commands import TIMEOUT_S, run, wait_until
from harness.interpreters import assert_shares, assert_whole_and_named
from harness.php import Php, Server

pytestmark = pytest.mark.matrix

EXTENSIONS = "ctype iconv fileinfo intl mbstring dom pdo pdo_sqlite excimer"
PAGES = ("Main_Page", "Special:RecentChanges", "Special:SpecialPages", "Special:AllPages")
REQUESTS_PER_RELEASE = 30
# Each takes 4,000 samples or more, so their difference has a standard deviation of about a point.
AGREEMENT_POINTS = 5
EXCIMER = """<?php
define('MW_CONFIG_FILE', __DIR__ . '/LocalSettings.php');
$excimer = new ExcimerProfiler();
$excimer->setPeriod(0.002);
$excimer->setEventType(EXCIMER_CPU);
$excimer->setFlushCallback(function ($log) {
    file_put_contents(__DIR__ . '/excimer.' . getmypid(), $log->formatCollapsed(), FILE_APPEND);
}, 100000);
$excimer->start();
"""
HOOK = """<?php
function stamp_{0}() {{ for ($i = 0; $i < 20; $i++) {1}(str_repeat('x', 100000)); }}
$wgHooks['BeforePageDisplay'][] = 'stamp_{0}';
"""
RELEASES = {"one": "md5", "two": "sha1", "six": "ucwords"}


@pytest.fixture(scope="module")
def wiki_root():
    parts = ("php8.2-intl", "php8.2-mbstring", "php8.2-sqlite3", "php8.2-xml", "php8.2-common")
    return debian.root("mediawiki", "mediawiki-classes", "php-excimer", "libonig5", *parts) / "usr"


def shares_by_function(stacks):
    total, shares = sum(stacks.values()), Counter()
    for stack, weight in stacks.items():
        shares.update(dict.fromkeys(stack, 100 * weight / total))
    return shares


@pytest.mark.parametrize("mode", ["plain", "opcache", "tracing-jit"])
def test_wiki_agrees_with_excimer_while_its_code_is_reloaded(
    mode, wiki_root, new_daemon, new_folder, monkeypatch
):
    build, folder, daemon = Php("8.2", mode), new_folder(), new_daemon(Backend="bpf", ChunkSec=60)
    code, hook = wiki_root / "share/mediawiki", folder / "hook.php"
    monkeypatch.setenv("LD_LIBRARY_PATH", str(next(wiki_root.glob("lib/*-linux-gnu"))))
    libraries = next(wiki_root.glob("lib/php/2*"))
    flags = [word for name in EXTENSIONS.split() for word in ("-d", f"extension={libraries}/{name}.so")]
    places = ("--dbtype=sqlite", f"--dbpath={folder}", f"--confpath={folder}", "--server=http://wiki.invalid")
    account = (f"--pass={secrets.token_hex(12)}", "Wiki", "Admin")
    run(*build.command(*flags, code / "maintenance/install.php", *places, *account))
    with (folder / "LocalSettings.php").open("a") as settings:
        settings.write(f"$wgParserCacheType = CACHE_NONE; $wgCacheDirectory = '{folder}'; require '{hook}';")
    (folder / "start.php").write_text(EXCIMER)
    (folder / "reset.php").write_text("<?php opcache_reset();")
    hook.write_text("<?php")

    def view(number):
        query = f"title={PAGES[number % len(PAGES)]}"
        page = server.get(
            code / "index.php", query, REMOTE_ADDR="127.0.0.1", REQUEST_URI=f"/index.php?{query}"
        )
        assert "</html>" in page, page
        assert "Internal error" not in page, page[page.index("Internal error") :]

    flags += ["-d", f"auto_prepend_file={folder}/start.php", "-d", "opcache.validate_timestamps=0"]
    with (
        Server(build, folder, *flags, max_requests=25, user="root") as server,
        ThreadPoolExecutor(2) as clients,
    ):
        for number in range(len(PAGES)):
            view(number)
        for log in folder.glob("excimer.*"):
            log.unlink()
        daemon.record(*server.pids)
        for release, callee in RELEASES.items():
            hook.write_text(HOOK.format(release, callee))
            if release == "six":
                reload(server)
            server.get(folder / "reset.php")
            list(clients.map(view, range(REQUESTS_PER_RELEASE)))
        daemon.tracectl("stop")

    profile = daemon.tracectl.folded("export")
    ours, theirs = Counter(), Counter()
    for stack, weight in profile.stacks.items():
        if functions := tuple(frame.partition(".php!")[2] for frame in stack if ".php!" in frame):
            ours[functions] += weight
    for line in (line for log in folder.glob("excimer.*") for line in log.read_text().splitlines()):
        frames, _, count = line.rpartition(" ")
        theirs[tuple(filter(None, frames.split(";")))] += int(count)
    # Excimer names closures and top-level code by their paths. It samples only where the VM takes interrupts,
    # so the time in which an autoloader compiles a class goes to a caller.
    top = [
        (name, share)
        for name, share in shares_by_function(theirs).most_common()
        if not re.search("/|load", name)
    ][:20]
    found = shares_by_function(ours)
    print(
        f"{sum(theirs.values())} samples; off by {max(abs(found[name] - share) for name, share in top):.1f}"
    )
    assert {name: found[name] for name, _ in top} == pytest.approx(dict(top), abs=AGREEMENT_POINTS)

    for release, callee in RELEASES.items():
        stamping = [stack for stack in profile.stacks if f"hook.php!stamp_{release}" in stack]
        called = {frame for stack in stamping for frame in stack if frame[4:] in RELEASES.values()}
        assert called == {f"php!{callee}"}
    assert_whole_and_named(profile, *stripped_libraries(profile))


def stripped_libraries(profile):
    return {module for frame in profile.frames if ".so" in (module := frame.partition("!")[0])}


def reload(server):
    """FPM's master executes itself anew."""
    master, *old = server.pids
    os.kill(master, signal.SIGUSR2)
    wait_until(lambda: len(pids := set(server.pids)) > len(old) and pids.isdisjoint(old), "new workers")


def test_apache_module_is_walked(new_daemon, new_folder, cleanup):
    root = debian.root("libapache2-mod-php8.2", "apache2-bin", "libapr1", "libaprutil1") / "usr"
    folder, daemon, modules = (
        php.deploy(new_folder()),
        new_daemon(Backend="bpf"),
        root / "lib/apache2/modules",
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "php.ini").write_text(f"extension={next(Php('8.2').prefix.glob('lib/php/*/xml.so'))}")
    (folder / "httpd.conf").write_text(
        f"ServerName shop\nListen 127.0.0.1:{port}\nUser nobody\nGroup nogroup\nStartServers 2\n"
        f"PidFile {folder}/pid\nErrorLog {folder}/log\nDocumentRoot {folder}\n"
        f"LoadModule mpm_prefork_module {modules}/mod_mpm_prefork.so\n"
        f"LoadModule authz_core_module {modules}/mod_authz_core.so\n"
        f"LoadModule php_module {modules}/libphp8.2.so\nPHPIniDir {folder}\n"
        "SetHandler application/x-httpd-php\n"
    )
    apache = subprocess.Popen(
        [root / "sbin/apache2", "-d", folder, "-f", "httpd.conf", "-DFOREGROUND"],
        env={"LD_LIBRARY_PATH": str(next(root.glob("lib/*-linux-gnu")))},
        start_new_session=True,
    )
    cleanup.callback(apache.wait, TIMEOUT_S)
    cleanup.callback(apache.terminate)
    wait_until(lambda: apache.poll() is not None or processes.children(apache.pid), "Apache's workers")

    daemon.record(apache.pid, *processes.children(apache.pid))
    for _ in range(2):
        connection = HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_S)
        connection.request("GET", "/index.php?ms=1200")
        assert connection.getresponse().read() == b"done"
        connection.close()
    daemon.tracectl("stop")

    profile = daemon.tracectl.folded("export")
    assert_shares(profile, php.TOTAL, php.CALLERS)
    assert_whole_and_named(profile, "apache2", *stripped_libraries(profile))
