"""A trace of store format 2, with inlined code and a runtime's frames."""

from convert.traces import MS, Trace, app_trace

# As the format has them, though any will do that lie in the range.
VIEWS = 2**57 + 2**32
TOTAL_AT_12, TOTAL_AT_10 = VIEWS + 1, VIEWS + 5
MAIN, INLINED, PLAIN = 0x1001, 0x1101, 0x1111

TOTAL = "app/views.py!Cart.total"
STACKS = {
    ("app!main", TOTAL, "app!price", "app!round", "app!add"): 3 * MS,
    ("app!main", TOTAL, "app!price"): 2 * MS,
    ("[truncated]", TOTAL): MS,
}


def shop(start_s: int = 0) -> Trace:
    trace = app_trace(start_s, start_s + 10, format="2", backend="bpf")
    trace.mapping(1, 0x1000, 0x2000, "/bin/app")
    trace.symbol(1, 0x1000, 0x1100, "main")
    trace.symbol(1, 0x1100, 0x1200, "price")
    trace.location(
        1, INLINED, ("app", "add", "math.h", 3), ("app", "round", "math.h", 9), ("app", "price", "shop.c", 40)
    )
    trace.mapping(2, VIEWS, VIEWS + 2**32, "app/views.py")
    for address, line in ((TOTAL_AT_12, 12), (TOTAL_AT_10, 10)):
        trace.location(2, address, ("app/views.py", "Cart.total", "/srv/app/views.py", line))
        trace.symbol(2, address - 1, address + 3, "Cart.total")
    trace.mapping(3, 0x10, 0x20, "[truncated]")

    trace.sample(start_s * 1000 + 1, INLINED, TOTAL_AT_12, MAIN, count=3)
    trace.sample(start_s * 1000 + 4, PLAIN, TOTAL_AT_10, MAIN, count=2)
    trace.sample(start_s * 1000 + 6, TOTAL_AT_10, 0x12)
    return trace
