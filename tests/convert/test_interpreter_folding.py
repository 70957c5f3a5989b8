"""An interpreter's own native frames are folded into the functions that they run, but for --native."""

import json

import pytest

from convert.traces import MS, PID, Trace, uleb

VIEWS = 2**57 + 2**32
TOTAL = "app/views.py!Cart.total"
MAPPINGS = {
    "python3": ("/usr/bin/python3", {"interpreter": [""], "advice": "install its debug file"}),
    "server": ("/usr/bin/server", {"interpreter": ["Py", "_Py"]}),
    "[anon]": ("[anon]", {"interpreter": ["?", "py::"]}),
    "numpy.so": ("/lib/numpy.so", {}),
    "vmlinux": ("vmlinux", {}),
}
CUTS = {"no rules": 0x10, "too deep": 0x12}


def trace_of(*root_first: str) -> Trace:
    """One sample, of a process that is labelled by its script, on a thread that has a name of its own."""
    trace = Trace(format="2", backend="bpf")
    name = b"\7\0shop.py"
    trace.event("Universal.System", 0, "ExistingProcess", uleb(PID) + name + bytes(2), thread="python3")
    for key, (path, metadata) in enumerate(MAPPINGS.values(), 1):
        trace.metadata(key, json.dumps(metadata))
        trace.mapping(key, key << 16, key + 1 << 16, path, metadata=key)
    trace.mapping(20, 0x10, 0x20, "[truncated]")
    trace.mapping(21, VIEWS, VIEWS + 2**32, "app/views.py")
    trace.location(21, VIEWS + 1, ("app/views.py", "Cart.total", "/srv/app/views.py", 12))
    trace.symbol(21, VIEWS, VIEWS + 4, "Cart.total")

    def address(place: int, frame: str) -> int:
        if frame in CUTS or frame == TOTAL:
            return CUTS.get(frame, VIEWS + 1)
        module, function = frame.split("!")
        key = list(MAPPINGS).index(module) + 1
        start = (key << 16) + 16 * place
        if function != "?":
            trace.symbol(key, start, start + 16, function)
        return start + 1

    addresses = [address(place, frame) for place, frame in enumerate(root_first)]
    trace.sample(1, *reversed(addresses), tid=PID + 1, thread="worker")
    return trace


# What is folded has a dash in front.
STACKS = {
    "extensions and the kernel stay in order": (
        "-python3!main -python3!? TOTAL -python3!call numpy.so!PyArray_Sort -python3!? TOTAL vmlinux!fault"
    ),
    "a stack with no interpreted frame stays as it is": "python3!main python3!? [anon]!?",
    "a larger program keeps its own functions": (
        "server!main server!? -server!PyObject_Call -server!_PyEval TOTAL server!send server!?"
    ),
    "its own generated code": "-[anon]!py::total -python3!? TOTAL -[anon]!? -python3!? -[anon]!?",
    "a library's generated code": "TOTAL numpy.so!dispatch [anon]!? [anon]!kernel",
}


@pytest.mark.parametrize("case", STACKS)
def test_own_frames_are_folded_unless_native_is_given(tracectl, tmp_path, case):
    words = STACKS[case].replace("TOTAL", TOTAL).split()
    native = [word.removeprefix("-") for word in words]
    path = trace_of(*native).save(tmp_path / "in.nettrace")

    def frames(*arguments):
        ((stack, weight),) = tracectl.folded("convert", *arguments).stacks.items()
        assert weight == MS
        return list(stack[1:])

    assert frames(path) == [word for word in words if not word.startswith("-")]
    assert frames(path, "--native") == native

    tracectl("convert", path, "-o", tmp_path / "folded.nettrace")
    tracectl("convert", path, "--native", "-o", tmp_path / "native.nettrace")
    assert frames(tmp_path / "folded.nettrace", "--native") == frames(path)
    assert frames(tmp_path / "native.nettrace", "--native") == native
    assert frames(tmp_path / "native.nettrace") == frames(path)


def test_folded_frames_need_no_names(tracectl, tmp_path):
    path = trace_of("python3!?", TOTAL, "python3!?").save(tmp_path / "in.nettrace")

    quality = tracectl.json("report", path)["quality"]
    assert (quality["frames"], quality["namedFrames"], quality["modules"]) == (1, 1, [])
    assert "debug file" not in tracectl("report", path).stdout
    assert "debug file" in tracectl("report", path, "--native").stdout


@pytest.mark.parametrize(("cut", "kept"), [("no rules", ("python3!?",)), ("too deep", ())])
def test_cut_stack_stays_cut_and_keeps_what_is_to_blame(tracectl, tmp_path, cut, kept):
    path = trace_of(cut, "python3!?", TOTAL, "python3!?").save(tmp_path / "in.nettrace")

    assert [stack[1:] for stack in tracectl.folded("convert", path).stacks] == [("[truncated]", *kept, TOTAL)]


@pytest.mark.parametrize("flags", [(), ("--native",)])
def test_diff_and_events_fold_alike(tracectl, tmp_path, flags):
    base = trace_of("python3!before", TOTAL).save(tmp_path / "base")
    now = trace_of("python3!after", TOTAL).save(tmp_path / "now")

    pairs = tracectl("diff", now, "--base", base, *flags, "--format", "folded", "-o", "-").stdout
    assert len(pairs.splitlines()) == 1 + len(flags)
    event = tracectl.json("events", now, "--name", "cpu", *flags)
    assert event["stack"] == [TOTAL, *["python3!after"] * len(flags)]


def test_labelled_process_is_selected_by_its_program_too(tracectl, tmp_path):
    path = trace_of(TOTAL).save(tmp_path / "in.nettrace")
    tracectl("convert", path, "-o", tmp_path / "again.nettrace")

    for each in (path, tmp_path / "again.nettrace"):
        for name in ("python3", "shop.py", "worker"):
            assert tracectl.json("report", each, "--comm", name)["processes"][0]["name"] == "shop.py"
        tracectl("report", each, "--comm", "ruby", expect=1)
