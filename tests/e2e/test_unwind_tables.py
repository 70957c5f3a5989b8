"""A table that is damaged or huge costs nothing but its own module's stacks."""

import platform
import random
import re
import shutil

import pytest

from harness import processes, sanitizers
from harness.commands import now, run, wait_until
from harness.stacks import NO_FRAME_POINTERS, is_whole, percent_of
from harness.workloads import Workload, compile_to

MIB = 1 << 20
ROWS = 4_000_000
# One function whose frame grows and shrinks at every byte.
MANY_ROWS = f"""
.text; many_rows: .fill {ROWS}, 1, 0x90
.section .eh_frame, "a", @progbits
common: .long 1f - . - 4, 0; .byte 1; .asciz "zR"; .byte 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1; .balign 8
1: .long 2f - . - 4; .long . - common; .long many_rows - .; .long {ROWS}; .byte 0
.incbin "rules"
.balign 8; 2:
.section .note.GNU-stack, "", @progbits
"""


@pytest.mark.parametrize("damaged_bytes", [8, 10_000])
def test_damaged_table_costs_only_its_own_module(daemon, compiled, cleanup, tmp_path, damaged_bytes):
    sound = compiled("shares", flags=NO_FRAME_POINTERS, sanitize=False)
    section = re.search(r" \.eh_frame +\S+ +\S+ (\S+) (\S+)", run("readelf", "-SW", sound).stdout)
    assert section
    start, size = (int(field, 16) for field in section.groups())
    content, chance = bytearray(sound.read_bytes()), random.Random(1)
    for _ in range(damaged_bytes):
        content[start + chance.randrange(size)] = chance.randrange(256)
    damaged = tmp_path / "damaged"
    shutil.copy(sound, damaged)
    damaged.write_bytes(content)

    workloads = [cleanup.enter_context(Workload(program)) for program in (damaged, sound)]
    daemon.record(*(workload.pid for workload in workloads))
    for workload in workloads:
        workload.work(200)

    assert percent_of(daemon.tracectl.folded("export", "--comm=shares"), is_whole) > 99
    own = daemon.tracectl.folded("export", "--comm=damaged")
    leaves = (f"damaged!{name}" for name in ("parse_json", "scan_rows", "compress_body"))
    assert sum(map(own.exclusive_ns, leaves)) > 0.85 * own.total_ns


@pytest.fixture(scope="module")
def huge(new_folder):
    folder = new_folder()
    # Twice: advance by a byte, and set the frame's size.
    (folder / "rules").write_bytes(b"\x41\x0e\x10\x41\x0e\x08" * (ROWS // 2))
    run("as", "-o", "rows.o", stdin=MANY_ROWS.encode(), cwd=folder)
    return compile_to(folder, "shares", flags=(*NO_FRAME_POINTERS, str(folder / "rows.o")), sanitize=False)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the rules are for x86-64")
def test_millions_of_rows_lose_no_sample_and_take_bounded_memory(daemon, huge):
    with Workload(huge) as workload:
        daemon.record(workload.pid)
        before_bytes = processes.peak_resident_bytes(daemon.pid)
        ticks_ns = []

        # On a busy machine, the table takes longer to read than the first samples wait for it.
        def new_stacks_are_whole():
            since = now()
            ticks_ns.append(workload.work(500))
            return percent_of(daemon.tracectl.folded("export", "--since", since), is_whole) > 99.5

        wait_until(new_stacks_are_whole, "the table")

    assert daemon.status()["lost"] == 0
    assert daemon.tracectl.folded("export").total_ns == pytest.approx(sum(ticks_ns), rel=0.1)
    if not sanitizers.enabled():
        assert processes.peak_resident_bytes(daemon.pid) - before_bytes < 100 * MIB
