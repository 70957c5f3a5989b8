"""No perf map, jitdump, EventPipe stream, assembly or PDB crashes or hangs its parser or takes all memory."""

import hashlib
import re
import shutil
import struct
from pathlib import Path

from harness import dotnet, fuzz, needs
from harness.commands import run
from harness.jit_files import (
    JITDUMP_HEADER,
    RUNTIME,
    event_stream,
    ipc_reply,
    jitdump_load,
    jitdump_record,
    method_event,
    module_event,
    wide,
)


def test_perf_map_parser_survives_fuzzing(tmp_path):
    (tmp_path / "node").write_text("1000 80 JS:^leaf a.js:1:14\n1040 80 JS:*leaf a.js:1:14\n1100 1")
    (tmp_path / "java").write_text("0x0000000000001000 0x00000000000002b8 long A.leaf(long)\r\n")
    (tmp_path / "long").write_text(f"1000 10 {'x' * 70_000}\n")
    fuzz.run("perf_map", tmp_path)


def test_jitdump_parser_survives_fuzzing(tmp_path):
    loads = b"".join(jitdump_load(time, 0x1000 + 8 * time, 32, f"JS:*f{time}") for time in (5, 3, 9))
    (tmp_path / "dump").write_bytes(JITDUMP_HEADER + jitdump_record(2, 1, bytes(24)) + loads)
    fuzz.run("jitdump", tmp_path)


def test_eventpipe_parser_survives_fuzzing(tmp_path):
    session = ipc_reply(struct.pack("<Q", 1))
    method, module = method_event(0x1000, 0x100, "Shop.Cart", "Größe😀"), module_event("/app/Shop.dll")
    entry = bytes(8) + wide("Shop.Cart", "Add", "void  ()") + struct.pack("<Q", 0x1200)
    live = [(152, module), (143, method), (159, entry), (144, method)]
    (tmp_path / "live").write_bytes(session + event_stream(RUNTIME, live))
    (tmp_path / "rundown").write_bytes(
        session + event_stream(f"{RUNTIME}Rundown", [(144, method), (154, module)])
    )
    counter = wide("threadpool-queue-length", "Queue") + struct.pack("<ddIddf", 7, 0, 1, 7, 7, 1)
    allocations = [
        (10, bytes(26) + wide("Cart")),
        (303, bytes(14) + wide("Cart") + struct.pack("<3Q", 1, 24, 0)),
    ]
    (tmp_path / "memory").write_bytes(session + event_stream(RUNTIME, [*allocations, (3, counter)]))
    (tmp_path / "info").write_bytes(ipc_reply(bytes(24) + 4 * (struct.pack("<I", 5) + wide("Shop"))))

    real = tmp_path / "real"
    tracing = {
        "EnableEventPipe": "1",
        "EventPipeOutputPath": str(real),
        "EventPipeRundown": "0",
        "EventPipeConfig": f"{RUNTIME}:20018:5",
    }
    run(
        "dotnet",
        dotnet.build("Spinner") / "Spinner.dll",
        1,
        env={f"DOTNET_{key}": value for key, value in tracing.items()},
    )
    real.write_bytes(session + real.read_bytes())
    fuzz.run("eventpipe", tmp_path)


def test_dotnet_tracepoint_parser_survives_fuzzing(tmp_path):
    def write(extension: bytes) -> bytes:
        words = struct.pack("<BHHHHH", 1, 7, 4, len(extension), len(extension), 4)
        return struct.pack("<H", len(words + extension) + 4) + words + extension + b"load"

    record = wide("Shop") + struct.pack("<I", 7) + wide("Order")
    record += struct.pack("<Q4I", 1, 0, 4, 1, 9) + wide("number")
    described = write(struct.pack("<BI", 1, len(record)) + record)
    (tmp_path / "writes").write_bytes(write(b"") + described + write(b"\2" + bytes(16)))
    fuzz.run("dotnet_tracepoint", tmp_path)


def test_ready_to_run_parser_survives_fuzzing(tmp_path):
    runtimes = run(needs.program("dotnet"), "--list-runtimes").stdout
    version, folder = re.findall(r"Microsoft\.NETCore\.App (\S+) \[(.*)\]", runtimes)[-1]
    shutil.copy(Path(folder, version, "System.Net.NameResolution.dll"), tmp_path)

    # A single-file app: the manifest's offset lies in the program's data, before a signature.
    signature = hashlib.sha256(b".net core bundle\n").digest()
    source = f"char mark[] = {{{','.join(map(str, bytes(8) + signature))}}}; void _start(void) {{}}"
    run("gcc", "-nostdlib", "-static", "-s", "-xc", "-", "-o", tmp_path / "app", stdin=source.encode())
    program, image = (
        (tmp_path / "app").read_bytes(),
        (tmp_path / "System.Net.NameResolution.dll").read_bytes(),
    )
    program = program.replace(bytes(8) + signature, struct.pack("<Q", len(program) + len(image)) + signature)
    manifest = struct.pack("<3IB40x3QBB", 6, 0, 1, 0, len(program), len(image), 0, 1, 0)
    (tmp_path / "app").write_bytes(program + image + manifest)
    fuzz.run("ready_to_run", tmp_path)


def test_portable_pdb_parser_survives_fuzzing(tmp_path):
    folder = dotnet.build("Lines")
    beside, embedded = dotnet.read_pdbs(folder / "Lines.dll", folder / "EmbeddedLines.dll")
    (tmp_path / "pdb").write_bytes((folder / "Lines.pdb").read_bytes() + beside.id)
    (tmp_path / "assembly").write_bytes(embedded.assembly.read_bytes() + embedded.id)
    fuzz.run("portable_pdb", tmp_path)


def test_compiled_methods_unwind_information_survives_fuzzing(tmp_path):
    # push rbp; push rbx; sub rsp, 40; nop; add rsp, 40; pop rbx; pop rbp; ret
    code = bytes.fromhex("55 53 4883ec28 90 4883c428 5b 5d c3").ljust(16, b"\xcc")
    info = bytes([1, 6, 3, 0, 6, 0x42, 2, 0x30, 1, 0x50])
    functions = struct.pack("<6I", 128, 142, 160, 144, 158, 160)
    memory = struct.pack("<QI4x24xQI", 128, 32, 7, 2) + functions
    (tmp_path / "memory").write_bytes(memory.ljust(120, b"\0") + struct.pack("<Q", 16) + 2 * code + info)
    fuzz.run("managed_rows", tmp_path)
