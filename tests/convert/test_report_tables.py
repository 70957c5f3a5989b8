"""What `report` shows of callers, callees, paths and waits."""

from collections import Counter
from itertools import groupby
from pathlib import Path

import pytest

from convert.call_graphs import random_profile
from convert.traces import MS, app_trace, uleb


@pytest.fixture
def shop(tmp_path):
    trace = app_trace()
    trace.calls(100, "main", "serve", "checkout", "price", count=50)
    trace.calls(200, "main", "serve", "checkout", "price", "price", "price", "round", count=10)
    trace.calls(300, "main", "serve", "browse", "price", count=20)
    trace.calls(400, "main", "serve", "browse", count=15)
    trace.calls(500, "collect", count=5)
    return trace.save(tmp_path / "shop.nettrace")


def table(result):
    """What lies between the heading and the quality."""
    return result.stdout.split("\n\n", 1)[1].rsplit("\n\n", 1)[0].splitlines()


def test_callers_and_callees_share_out_the_functions_time(tracectl, shop):
    assert table(tracectl("report", shop, "--callers", "price", "--callees", "price")) == [
        "app!price: 80.0% of the total, 80ms",
        "          OF THAT  CALLED BY",
        "  75.0%      60ms  app!checkout",
        "  25.0%      20ms  app!browse",
        "",
        "app!price: 80.0% of the total, 80ms",
        "          OF THAT  SPENT IN",
        "  87.5%      70ms  (itself)",
        "  12.5%      10ms  app!round",
    ]


def test_tree_indents_only_where_it_branches_and_shows_a_recursion_once(tracectl, shop):
    assert table(tracectl("report", shop, "--tree"))[1:] == [
        "  95.0%      95ms          -  ├ app!main",
        "  95.0%      95ms          -  │ app!serve",
        "  60.0%      60ms          -  │ ├ app!checkout",
        "  60.0%      60ms      50.0%  │ │ app!price",
        "  10.0%      10ms      10.0%  │ │ app!round",
        "  35.0%      35ms      15.0%  │ └ app!browse",
        "  20.0%      20ms      20.0%  │   app!price",
        "   5.0%       5ms       5.0%  └ app!collect",
    ]


def test_tree_of_callers_leads_from_the_function_to_the_roots(tracectl, shop):
    assert table(tracectl("report", shop, "--tree", "--callers=price", "--fold=serve"))[1:] == [
        "  80.0%      80ms      70.0%  app!price",
        "  60.0%      60ms          -  ├ app!checkout",
        "  60.0%      60ms          -  │ app!main",
        "  20.0%      20ms          -  └ app!browse",
        "  20.0%      20ms          -    app!main",
    ]


def paths(report):
    found, path = {}, ()
    for node in report["tree"]["nodes"]:
        path = (*path[: node["depth"]], node["name"].removeprefix("app!"))
        assert path not in found
        found[path] = node["inclusive"]
    return found


@pytest.mark.parametrize("start", [None, "--callers", "--callees"])
def test_tree_has_every_path_with_the_weight_of_its_stacks(tracectl, tmp_path, start):
    trace, stacks = random_profile(seed=1)
    expected = Counter()
    for stack, ns in stacks.items():
        names = [name for name, _ in groupby(name for name, _ in stack)]
        if start:
            at = names.index("f3") if "f3" in names else None
            names = [] if at is None else names[at::-1] if start == "--callers" else names[at:]
        for depth in range(len(names)):
            expected[tuple(names[: depth + 1])] += ns

    report = tracectl.json("report", trace.save(tmp_path / "in"), "--tree", *([start, "f3"] if start else []))
    assert paths(report) == expected


def test_limit_of_a_tree_counts_branches_so_a_deep_trunk_does_not_use_it_up(tracectl, tmp_path):
    trace, trunk = app_trace(), [f"layer{number}" for number in range(1500)]
    for count, leaf in enumerate(["least", "less", "most"], 1):
        trace.calls(count * 10, *trunk, leaf, count=count)
    path = trace.save(tmp_path / "in")

    lines = table(tracectl("report", path, "--tree", "-n", "2"))
    assert [line.split("!")[-1] for line in lines[1:-1]] == [*trunk, "most", "less"]
    assert "and 1 more smaller call;" in lines[-1]
    assert max(map(len, lines)) < 80


def test_limit_says_what_it_leaves_out(tracectl, shop):
    text = tracectl("report", shop, "--callers", "[bp]r*", "-n", "1").stdout
    assert "and 1 more caller;" in text
    assert "The glob matches 1 more" in text


def test_folded_caller_gives_way_to_its_own(tracectl, shop):
    report = tracectl.json("report", shop, "--callers=price", "--fold=checkout", "--fold=browse")
    assert report["callers"]["functions"][0]["calls"] == [
        {"name": "app!serve", "value": 80 * MS, "samples": 80}
    ]


@pytest.mark.parametrize("flag", ["--callers", "--callees", "--lines", "--focus"])
@pytest.mark.parametrize("glob", ["check", "Checkout", "chekout", "other!checkout", "*checkuot*"])
def test_glob_that_matches_nothing_is_told_the_nearest_name(tracectl, shop, flag, glob):
    message = tracectl("report", shop, flag, glob, expect=1).stderr
    assert f'{flag} "{glob}" matches no frame' in message
    assert "The nearest: app!checkout." in message


@pytest.mark.parametrize("flags", [["--lines", "--tree"], ["--tree", "--callers=a", "--callees=b"]])
def test_tables_that_do_not_go_together_are_refused(tracectl, shop, flags):
    assert f"{flags[0]}: " in tracectl("report", shop, *flags, expect=2).stderr


def test_word_after_lines_is_an_input_if_it_is_a_path_and_else_the_glob(tracectl, shop):
    def names(*arguments):
        report = tracectl.json("report", *arguments)
        assert report["samples"] == 100
        return {row["name"] for row in report["lines"]["rows"]}

    assert len(names("--lines", shop.name)) == len(names(shop, "--lines", "-n", "0")) == 7
    assert names("--lines", "price", shop) == names(shop, "--lines", "price") == {"app!price"}
    assert "./gone" in tracectl("report", "--lines", "./gone", expect=1).stderr

    Path("price").write_bytes(shop.read_bytes())
    assert "--lines=price" in tracectl("report", "--lines", "price", shop, expect=2).stderr
    assert names("--lines=price", shop) == {"app!price"}


KERNEL = "vmlinux!entry_SYSCALL_64;vmlinux!futex_wait;vmlinux!schedule;vmlinux!__schedule"
WAITS = {
    "C": (
        f"libc.so.6!start_thread;app!work;app!take;libc.so.6!pthread_mutex_lock;libc.so.6!?;{KERNEL}",
        "app!take",
        "libc.so.6!pthread_mutex_lock",
    ),
    "static C": (f"app!main;app!nap;app!usleep;app!__clock_nanosleep;{KERNEL}", "app!nap", "app!usleep"),
    "C++": (
        f"app!Pool::take;app!std::mutex::lock;app!__gthread_mutex_lock;libc.so.6!pthread_mutex_lock;{KERNEL}",
        "app!Pool::take",
        "app!std::mutex::lock",
    ),
    "Go": (
        f"app!runtime.main;app!main.load;app!os.(*File).Read;app!internal/poll.(*FD).Read;app!syscall.read;{KERNEL}",
        "app!main.load",
        "app!os.(*File).Read",
    ),
    "Java": (
        f"com.shop!Cart.lock;java.util.concurrent.locks!LockSupport.park;libjvm.so!Unsafe_Park;libc.so.6!pthread_cond_wait;{KERNEL}",
        "com.shop!Cart.lock",
        "java.util.concurrent.locks!LockSupport.park",
    ),
    "Python": (
        f"threading.py!Thread.run;shop/jobs.py!next_job;queue.py!Queue.get;threading.py!Condition.wait;libc.so.6!sem_wait;{KERNEL}",
        "shop/jobs.py!next_job",
        "queue.py!Queue.get",
    ),
    "a page fault": (
        "app!main;app!scan;vmlinux!asm_exc_page_fault;ext4!ext4_read;vmlinux!io_schedule",
        "app!scan",
        "vmlinux!asm_exc_page_fault",
    ),
    "a kernel thread": ("vmlinux!kthread;vmlinux!jbd2_commit;vmlinux!schedule", "vmlinux!jbd2_commit", None),
    "a cut stack": (f"[truncated];libc.so.6!poll;{KERNEL}", "libc.so.6!poll", "vmlinux!entry_SYSCALL_64"),
    "a stub": ("app!main;app!copy;app!memcpy@plt;[runnable]", "app!copy", "[runnable]"),
    "a wait for a CPU": (
        "app!main;app!spin;vmlinux!asm_sysvec_apic_timer_interrupt;[runnable]",
        "app!spin",
        "[runnable]",
    ),
}


@pytest.mark.parametrize(("stack", "site", "cause"), WAITS.values(), ids=WAITS)
def test_blocked_time_is_told_by_where_the_program_waited(tracectl, tmp_path, stack, site, cause):
    trace = app_trace(format="2")
    trace.mapping(1, 0x1000, 0x2000, "/bin/app")
    frames = [frame.split("!") if "!" in frame else ["[frame]", frame] for frame in stack.split(";")]
    for line, (module, function) in enumerate(frames, 1):
        trace.location(1, 0x1000 + line, (module, function, "a.c", line))
    trace.now_ms = 1000
    trace.event("Universal.Events", 2, "cswitch", uleb(7 * MS), stack=range(0x1000 + len(frames), 0x1000, -1))
    path = trace.save(tmp_path / "in")

    report = tracectl.json("report", path, "--time=blocked", "--lines")
    assert report["waits"]["rows"] == [{"name": site, "in": cause, "value": 7 * MS, "samples": 1}]
    assert report["lines"]["rows"][0]["name"] == site
    assert (report["functions"][0]["name"], report["functions"][0]["exclusiveNs"]) == ("BLOCKED_TIME", 7 * MS)
    assert table(tracectl("report", path, "--time=blocked"))[1].startswith(f" 100.0%       7ms  {site}")
