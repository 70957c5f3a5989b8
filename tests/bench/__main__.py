"""Measures nettraced beside perf, and prints Markdown tables. Run it on a quiet machine."""

import argparse
import os
import platform
import re
from pathlib import Path

from bench import (
    allocations,
    big_host,
    busy_cores,
    convert_scaling,
    day_timeline,
    dotnet_attach,
    export_threads,
    interpreters,
    java_cost,
    many_programs,
    memory_cost,
    node_cost,
    perf_data,
    profile_cost,
    quiet_host,
    slow_down,
    steady_cost,
    stored_bytes,
    user_event_cost,
    versus_dotnet_trace,
    versus_wc,
    viewer,
    wait_cost,
    week_store,
    whole_stacks,
)
from bench.table import Plan
from harness.commands import run

TABLES = {
    "steady-cost": steady_cost.measure,
    "profile-cost": profile_cost.measure,
    "slow-down": slow_down.measure,
    "stored-bytes": stored_bytes.measure,
    "whole-stacks": whole_stacks.measure,
    "wait-cost": wait_cost.measure,
    "allocations": allocations.measure,
    "memory": memory_cost.measure,
    "dotnet-attach": dotnet_attach.measure,
    "interpreters": interpreters.measure,
    "java": java_cost.measure,
    "node": node_cost.measure,
    "user-event-cost": user_event_cost.measure,
    "quiet-host": quiet_host.measure,
    "many-programs": many_programs.measure,
    "big-host": big_host.measure,
    "convert-scaling": convert_scaling.measure,
    "versus-dotnet-trace": versus_dotnet_trace.measure,
    "versus-wc": versus_wc.measure,
    "perf-data": perf_data.measure,
    "week-store": week_store.measure,
    "busy-cores": busy_cores.measure,
    "export-threads": export_threads.measure,
    "day-timeline": day_timeline.measure,
    "viewer": viewer.measure,
}


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    processor = model[1] if model else platform.machine()
    perf = run("perf", "--version").stdout.strip()
    return f"{os.cpu_count()} CPUs ({processor}), Linux {platform.release()}, {perf}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--table", action="append", choices=TABLES, help="only this one; repeatable")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each contender (default: 5)")
    parser.add_argument("--seconds", type=int, default=20, help="of work in each run (default: 20)")
    arguments = parser.parse_args()

    print(describe_machine())
    for name in arguments.table or TABLES:
        print(f"\n{TABLES[name](Plan(arguments.rounds, arguments.seconds))}")


main()
