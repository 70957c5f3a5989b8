"""Makes text in the layout of `perf script`."""

MS = 10**6


def frame(symbol: str, dso: str = "/usr/bin/app", address: int = 0x1234) -> str:
    return f"\t{address:16x} {symbol} ({dso})\n"


def record(
    at_ms: float,
    *root_first: str,
    thread: str = "app   100/100   [001]",
    period: int | None = MS,
    event: str = "cpu-clock",
    details: str = "",
) -> str:
    """Times are milliseconds after second 5000. A function is one of `app`, unless it is a whole frame."""
    weight = "" if period is None else f"{period:10} "
    frames = "".join(
        name if name.startswith("\t") else frame(f"{name}+0x1f") for name in reversed(root_first)
    )
    return f"{thread} {5000 + at_ms / 1000:12.6f}: {weight}{event}: {details}\n{frames}\n"


def switch(at_ms: float, leaving: int, entering: int, *root_first: str, short: bool = False) -> str:
    details = (
        f"a b:{leaving} [120] S ==> c:d:{entering} [120]"
        if short
        else f"prev_comm=a b prev_pid={leaving} prev_prio=120 prev_state=S ==> "
        f"next_comm=c:d next_pid={entering} next_prio=120"
    )
    thread = f"{'app' if leaving else 'swapper'} {leaving:5} [001]"
    return record(at_ms, *root_first, thread=thread, period=None, event="sched:sched_switch", details=details)


THREE_SAMPLES = record(0, "main", "parse") + record(1, "main", "parse") + record(2, "main", "send")
