"""A made-up quarter of an hour on one host, with a spike, a gap and a loss at known times."""

import random
from pathlib import Path

from convert.traces import MS, Trace

HTML_NAME = "<img src=x onerror=alert(1)>"
SPIKE_S = (432, 437)
GAP_S = (600, 660)
LOSS_AT_S = 200
END_S = 900
PERIOD_NS = 10 * MS
SHOP, DATABASE, ODD = 100, 200, 300


def save_store(store: Path) -> Path:
    chance = random.Random(1)
    store.mkdir()
    for start_s in range(0, END_S, 60):
        if start_s == GAP_S[0]:
            continue
        trace = Trace(start_s, start_s + 60, PERIOD_NS, host="web1")
        for pid, name in ((SHOP, "shop"), (DATABASE, "postgres"), (ODD, HTML_NAME)):
            trace.process(name, pid)
        for second in range(start_s, start_s + 60):
            at_ms = second * 1000
            trace.calls(at_ms, "main", "serve", "render_page", pid=SHOP, count=chance.randint(25, 35))
            trace.calls(at_ms + 1, "main", "serve", "parse_json", pid=SHOP, count=chance.randint(8, 12))
            trace.calls(at_ms + 2, "main", "run_query", pid=DATABASE, count=chance.randint(15, 25))
            trace.calls(at_ms + 3, "main", pid=ODD, count=5)
            if SPIKE_S[0] <= second < SPIKE_S[1]:
                trace.calls(at_ms + 4, "main", "serve", "rebuild_cache", "sort_prices", pid=SHOP, count=120)
            if second == LOSS_AT_S:
                trace.loss(at_ms + 5, "ring-full", 7)
        trace.save_chunk(store)
    return store
