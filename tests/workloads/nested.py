"""Speaks the protocol of workload.h, three calls deep. Its worker is forked."""

import os
import sys
import time


def price(cpu_ms: int) -> None:
    end = time.process_time() + cpu_ms / 1000
    while time.process_time() < end:
        sum(range(1000))


def checkout(cpu_ms: int) -> None:
    price(cpu_ms)


def serve() -> None:
    checkout(0)
    if os.fork():
        os.wait()
        return
    print("ready", flush=True)
    for line in sys.stdin:
        checkout(int(line))
        print("ready", flush=True)


serve()
