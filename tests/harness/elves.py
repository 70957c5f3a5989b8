"""Builds ELF files in the forms in which programs ship, takes them apart, and damages them."""

import lzma
import re
import struct
from dataclasses import dataclass
from pathlib import Path

from harness import needs
from harness.commands import Argument, run
from harness.paths import BUILD, CACHE
from harness.workloads import FRAME_POINTERS, SOURCES

# Where the fields of an ELF64 section header lie.
SECTION_OFFSET, SECTION_SIZE, SECTION_LINK = 24, 32, 40


@dataclass(frozen=True)
class Symbol:
    start: int
    size: int
    name: str


def our_symbols(file: Path) -> list[Symbol]:
    return _parse(run(BUILD / "tests" / "tools" / "list_symbols", file).stdout, r"^(\w+) (\w+) (.*)$")


def nm_functions(file: Path, *options: str) -> list[Symbol]:
    listing = run("nm", "--print-size", "--defined-only", *options, file).stdout
    return _parse(listing, r"^(\w{8,}) (\w{8,}) [tTwWi] (.*)$")


def _parse(listing: str, line: str) -> list[Symbol]:
    rows = re.findall(line, listing, re.MULTILINE)
    return [Symbol(int(start, 16), int(size, 16), name) for start, size, name in rows]


def name_at(symbols: list[Symbol], address: int) -> str | None:
    return next((symbol.name for symbol in symbols if 0 <= address - symbol.start < symbol.size), None)


def build_id(file: Path) -> str:
    return str(re.findall(r"Build ID: (\w+)", run("readelf", "--notes", file).stdout)[0])


def build_id_path(file: Path) -> str:
    identity = build_id(file)
    return f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"


def plugin(library: Path, local_name: str = "plugin_local", *flags: Argument) -> Path:
    library.parent.mkdir(parents=True, exist_ok=True)
    options = (*FRAME_POINTERS, "-shared", "-fPIC", f"-DLOCAL_NAME={local_name}", *flags)
    run("gcc", *options, "-o", library, SOURCES / "plugin.c")
    return library


def assemble(library: Path, source: str, *flags: Argument) -> Path:
    run("gcc", "-shared", "-nostdlib", *flags, "-o", library, "-x", "assembler", "-", stdin=source.encode())
    return library


def gopher(program: Path, *flags: str, cgo: bool = False) -> Path:
    sources = [program.with_name("gopher.go")]
    sources[0].write_text((SOURCES / "gopher.go").read_text())
    if cgo:
        sources.append(program.with_name("cgo.go"))
        sources[1].write_text('package main\nimport "C"\n')
    environment = {"GOCACHE": str(CACHE / "go-builds"), "CGO_ENABLED": str(int(cgo)), "CC": "gcc"}
    run(needs.program("go"), "build", *flags, "-o", program, *sources, env=environment)
    return program


def split_debug_file(file: Path, debug_file: Path, link: bool = False) -> None:
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", file, debug_file)
    run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug_file}"] if link else []), file)


def move_symbols_to_debug_data(file: Path) -> None:
    inner = file.with_suffix(".inner")
    split_debug_file(file, inner)
    add_debug_data(file, lzma.compress(inner.read_bytes()))
    inner.unlink()


def add_debug_data(file: Path, packed: bytes) -> None:
    section = file.with_suffix(".xz")
    section.write_bytes(packed)
    run("objcopy", f"--add-section=.gnu_debugdata={section}", file)
    section.unlink()


def patch(file: Path, offset: int, content: bytes) -> None:
    with file.open("r+b") as stream:
        stream.seek(offset)
        stream.write(content)


def drop_section_headers(file: Path) -> None:
    patch(file, 40, bytes(8))
    patch(file, 60, bytes(4))


def section_header_offset(file: Path, name: str) -> int:
    listing = run("readelf", "--section-headers", "--wide", file).stdout
    index = int(re.findall(rf"\[ *(\d+)\] {re.escape(name)} ", listing)[0])
    return int(struct.unpack_from("<Q", file.read_bytes(), 40)[0]) + 64 * index


def section_span(file: Path, name: str) -> tuple[int, int]:
    """Its offset and its size."""
    offset, size = struct.unpack_from(
        "<QQ", file.read_bytes(), section_header_offset(file, name) + SECTION_OFFSET
    )
    return offset, size


def patch_section_header(file: Path, name: str, field: int, value: int) -> None:
    patch(file, section_header_offset(file, name) + field, struct.pack("<Q", value))
