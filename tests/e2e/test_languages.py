"""One recording of programs in eight languages, all started as their users start them."""

import shutil
import subprocess
from contextlib import ExitStack

import pytest

from harness import dotnet, go, java, needs, node, processes, python, ruby, speedscope
from harness.commands import run, wait_until
from harness.daemon import SHIPPED_CHUNK_S, Daemon
from harness.paths import BUILD
from harness.php import Php
from harness.workloads import SOURCES

HOT_FUNCTIONS = {
    "orders!pack",
    "search!main.rank",
    "Spinner!Spinner.Program::HotLoop(int32)",
    "cart.py!Cart.total",
    "mail.rb!Mail#render",
    "blog.php!Post::format",
    "bank!Billing.charge",
    "chat.js!broadcast",
}
DEFAULT_HZ = 99
CPU_NS = 10**9

pytestmark = pytest.mark.lengthy


def commands(folder):
    run("gcc", "-O2", "-o", folder / "orders", folder / "orders.c")
    run(java.home(java.DEBIAN) / "bin/javac", "-d", folder, folder / "Billing.java")
    return [
        [folder / "orders"],
        [go.build("debian", folder / "search", folder / "search.go")],
        [python.DEBIAN.program, folder / "cart.py"],
        [ruby.DEBIAN.program, folder / "mail.rb"],
        Php("8.2").command(folder / "blog.php"),
        [java.home(java.DEBIAN) / "bin/java", "-cp", folder, "bank.Billing"],
        node.command(node.NEWEST, folder / "chat.js"),
    ]


def let_each_work(pids, cpu_ns):
    goals = {pid: processes.cpu_ns(pid) + cpu_ns for pid in pids}
    wait_until(lambda: all(processes.cpu_ns(pid) > goal for pid, goal in goals.items()), "their work", 120)


@pytest.fixture(scope="module")
def daemon(new_folder):
    needs.root("sampling")
    folder = shutil.copytree(SOURCES / "languages", new_folder() / "current")
    managed = ["dotnet", dotnet.build("Spinner") / "Spinner.dll"]
    with Daemon(new_folder(), ChunkSec=SHIPPED_CHUNK_S) as daemon:
        with ExitStack() as programs:
            pids = []
            for command in [*commands(folder), managed]:
                program = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
                programs.enter_context(program)
                programs.callback(program.kill)
                pids.append(program.pid)
            program.stdin.write(b"600000\n")  # milliseconds of work for the last one
            program.stdin.flush()

            let_each_work(pids, CPU_NS // 4)
            daemon.record(*pids, frequency_hz=DEFAULT_HZ)
            let_each_work(pids, CPU_NS)
            daemon.tracectl("stop")
        yield daemon


def test_report_opens_with_every_programs_own_hot_function(daemon):
    report = daemon.tracectl.json("report", "-n", len(HOT_FUNCTIONS))
    assert {function["name"] for function in report["functions"]} == HOT_FUNCTIONS


def test_no_hint_asks_for_a_flag_or_a_restart(daemon):
    result = daemon.tracectl("report")
    for remedy in ("-XX:", "jcmd", "--perf-", "-X perf", "perf map", "DOTNET_", "restart"):
        assert remedy not in result.stdout + result.stderr


def test_speedscope_shows_them_in_one_flame_graph(daemon, tmp_path):
    profile = tmp_path / "host.speedscope.json"
    daemon.tracectl("export", "--by=all", "-o", profile)
    page = speedscope.open_profile(profile, screenshot=BUILD / "languages.png")
    assert page.self_percent.keys() >= HOT_FUNCTIONS
