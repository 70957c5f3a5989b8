"""Profiles as other tools write them."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from convert.traces import uleb


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, bytes):
        return uleb(number << 3 | 2) + uleb(len(value)) + value
    return uleb(number << 3) + uleb(value % 2**64)


def message(*values: int) -> bytes:
    """With its fields numbered from 1."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


def pprof(
    types: Sequence[str] = ("samples/count", "cpu/nanoseconds"),
    values: Sequence[Sequence[int]] = ((3, 31), (1, 10)),
    default: str = "",
    packed: bool = True,
) -> bytes:
    """In /opt/shop: `tax` inlined in `price` under `main`, and then `main` alone. The texts come last."""
    texts = [""]

    def text(value: str) -> int:
        if value not in texts:
            texts.append(value)
        return texts.index(value)

    def numbers(number: int, items: Sequence[int]) -> bytes:
        if packed:
            return field(number, b"".join(uleb(item % 2**64) for item in items))
        return b"".join(field(number, item) for item in items)

    data = b"".join(field(1, message(*map(text, kind.split("/")))) for kind in types)
    for pid, (stack, row) in enumerate(zip(([20, 10], [10]), values, strict=True), 700):
        labels = message(text("pid"), 0, pid), message(text("comm"), text("shop"))
        data += field(2, numbers(1, stack) + numbers(2, row) + b"".join(field(3, label) for label in labels))
    data += field(3, message(5, 0x1000, 0x2000, 0, text("/opt/shop"), text("abcd")))
    data += field(4, message(10, 5, 0x1010) + field(4, message(1, 7)))
    data += field(4, message(20, 5, 0x1020) + field(4, message(3, 30)) + field(4, message(2, 20)))
    for number, name in enumerate(("main", "price", "tax"), 1):
        data += field(5, message(number, text(name), text(name), text("shop.c")))
    data += field(14, text(default))
    return data + b"".join(field(6, value.encode()) for value in texts)


def sampled(unit: str, *weights: float) -> dict[str, Any]:
    samples = [[0, 1], [0]] * (len(weights) // 2)
    return {"type": "sampled", "name": "worker", "unit": unit, "samples": samples, "weights": weights}


def evented(unit: str, start: float, called: float, end: float) -> dict[str, Any]:
    """`price` runs until it has been called, and `main` after that."""
    steps = ("O", 0, start), ("O", 1, start), ("C", 1, called), ("C", 0, end)
    events = [{"type": kind, "frame": frame, "at": at} for kind, frame, at in steps]
    return {"type": "evented", "name": "worker", "unit": unit, "events": events}


def speedscope(*parts: dict[str, Any]) -> str:
    frames = [{"name": "main"}, {"name": "price"}]
    return json.dumps({"name": "shop", "profiles": parts, "shared": {"frames": frames}})


def parse_folded(text: str) -> Counter[str]:
    return Counter({stack: int(n) for stack, n in (line.rsplit(" ", 1) for line in text.splitlines())})


BPFTRACE = """Attaching 1 probe...
^C

@start[700]: 81234
@cpu[, , shop]: 1
@cpu[
    do_syscall_64+91
    entry_SYSCALL_64_after_hwframe+118
, 
    0x7f3a5c2f1799
    main+64
, shop]: 20
@cpu[, 
    Cart::tax(int, char const*)+28
    main+64
, shop]: 300

"""  # noqa: W291

BCC_PROFILE = """Sampling at 49 Hertz of PID 700 by user + kernel stack... Hit Ctrl-C to end.
^C
    do_syscall_64
    --
    [unknown]
    main
    -                shop (700)
        20

    tax
    main
    -                web worker (701)
        300

"""

BCC_OFF_CPU = """Tracing off-CPU time (us) of PID 700 by user + kernel stack for 5 secs.

    schedule
    [Missed User Stack]
    -                shop (700)
        2500

"""

BCC_STACKCOUNT = """Tracing 1 functions for "tax"... Hit Ctrl-C to end.

  401100           tax+0x1c
  401200           main+0x40
    b'shop' [700]
    20

  tax
  price
    300

Detaching...
"""

DTRACE = """dtrace: description 'profile-97 ' matched 2 probes
CPU     ID                    FUNCTION:NAME
  1  64091                        :tick-60s

  shop                                                    700

                1
  shop                                                    700
              libc.so.1`read+0x15
              shop`main+0x40

              genunix`read+0x2b1
              unix`sys_syscall+0x17a
               20
  shop                                                    700
              shop`_Z3taxv+0x1c
              shop`0x401200
              0x7fff1000

              300
"""

# What `--format folded` makes of each.
STACK_COUNTS = {
    BPFTRACE: {
        "shop;?!?": 1,
        "shop;main;?!?;entry_SYSCALL_64_after_hwframe;do_syscall_64": 20,
        "shop;main;Cart::tax(int, char const*)": 300,
    },
    "@[\n    main+64\n, \n    vfs_read+5\n    entry_SYSCALL_64+118\n]: 7\n": {
        "main;entry_SYSCALL_64;vfs_read": 7
    },
    "@[shop, 700, \n\t401100 tax+28 (/opt/shop)\n\t7f3a5c2f1799 0x7f3a5c2f1799 ([unknown])\n]: 7\n": {
        "shop, 700;?!?;shop!tax": 7
    },
    "@[\n        [inlined] tax+4@/src/shop.c:3\n        main+64@/src/shop.c:9\n]: 7\n": {"main;tax": 7},
    BCC_PROFILE: {"shop;main;?!?;do_syscall_64": 20, "web worker;main;tax": 300},
    BCC_STACKCOUNT: {"shop;main;tax": 20, "price;tax": 300},
    DTRACE: {
        "shop, 700;?!?": 1,
        "shop, 700;shop!main;libc.so.1!read;unix!sys_syscall;genunix!read": 20,
        "shop, 700;?!?;shop!?;shop!tax": 300,
    },
    f"\n{700:17}\n{'':14}shop`tax\n{7:17}\n{701:17}\n{'':14}shop`tax\n{8:17}\n": {
        "700;shop!tax": 7,
        "701;shop!tax": 8,
    },
    f"\n{'':14}shop`tax\n  {'shop':50}{7:17}\n": {"shop;shop!tax": 7},
}
