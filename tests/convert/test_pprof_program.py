"""Go's pprof names the program that was profiled."""

import re

import pytest

from convert.traces import app_trace
from harness import needs
from harness.commands import run

LOADER, LIBC, SHOP, KERNEL = 0x7F0000, 0x7E0000, 0x500000, 0xFFFF0000
FILES = {LOADER: "/lib/ld-linux-x86-64.so.2", LIBC: "/lib/libc.so.6", SHOP: "/bin/shop", KERNEL: "vmlinux"}


@pytest.mark.parametrize("by", ["process", "thread", "all"])
@pytest.mark.parametrize(("last", "files"), [((LIBC, SHOP, LIBC), ["shop"]), ((KERNEL, LIBC), [])])
def test_file_is_the_program_or_else_none(tracectl, tmp_path, by, last, files):
    trace = app_trace()
    for key, (start, path) in enumerate(FILES.items(), 1):
        trace.mapping(key, start, start + 0x1000, path)
    trace.sample(0, KERNEL, LOADER, count=5)
    trace.sample(1, *last)
    tracectl("convert", trace.save(tmp_path / "in.nettrace"), "--by", by, "-o", "out.pb.gz")

    top = run(needs.program("go"), "tool", "pprof", "-top", "-symbolize=none", "out.pb.gz").stdout
    assert re.findall(r"^File: (.*)", top, re.MULTILINE) == files
