"""--symbols gives lines and inlined frames. The expected ones are llvm-symbolizer's."""

import json
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from convert.traces import app_trace
from harness import elves, needs, pprof, source_lines
from harness.commands import run
from harness.symbol_servers import SymbolServer
from harness.workloads import SOURCES

BASE = 0x7F0000000000
SOURCE = SOURCES / "inlined.cpp"
CHAIN = ("first", "shop::(anonymous namespace)::Till::ring", "shop::tax", "shop::Cart<int>::add")
STACK = ";".join(f"lib.so!{name}" for name in CHAIN)

pytestmark = pytest.mark.usefixtures("private_symbol_cache")


@dataclass(frozen=True)
class Built:
    library: Path
    address: int
    line: int


def build(folder, *flags):
    library = folder / "lib.so"
    options = ("-O2", "-g", "-fPIC", "-shared", "-nostdlib", "-DENTRY=first", *flags)
    run("g++", *options, "-o", library, SOURCE, cwd=folder)
    return library


@pytest.fixture(scope="module")
def built(new_folder):
    library = build(new_folder())
    chains = source_lines.llvm(library, source_lines.addresses(library, 1000))
    address = min(address for address, chain in chains.items() if len(chain) == len(CHAIN))
    return Built(library, address, chains[address][0].line)


def save_trace(library, address, name=None):
    trace = app_trace()
    metadata = {"type": "ELF", "build_id": elves.build_id(library), "p_vaddr": 0, "p_offset": 0}
    trace.metadata(1, json.dumps(metadata))
    trace.mapping(1, BASE, BASE + 0x100000, "/opt/lib.so", metadata=1)
    if name:
        trace.symbol(1, BASE + address, BASE + address + 1, name)
    trace.sample(0, BASE + address)
    trace.save(Path("trace"))


def fold(tracectl, *arguments):
    return tracectl("convert", *arguments, "--format=folded", "-o-")


@pytest.mark.parametrize("name", [None, "first"], ids=["unnamed", "named"])
def test_each_output_has_the_inlined_frames(tracectl, built, name):
    save_trace(built.library, built.address, name)
    flags = ("trace", "--symbols", built.library.parent)
    result = fold(tracectl, *flags)
    assert f"{STACK} " in result.stdout
    assert "--symbols" not in result.stderr

    tracectl("convert", *flags, "-o", "late.nettrace")
    assert fold(tracectl, "late.nettrace").stdout == result.stdout
    assert CHAIN[-1] in tracectl("report", *flags).stdout

    tracectl("convert", *flags, "--format=speedscope", "-o", "speedscope")
    frames = json.loads(Path("speedscope").read_text())["shared"]["frames"]
    files = {frame["name"]: frame.get("file") for frame in frames}
    assert [files[f"lib.so!{name}"] for name in CHAIN] == [str(SOURCE)] * len(CHAIN)

    tracectl("convert", *flags, "--format=pprof", "-o", "pprof")
    leaves = Counter((stack[-1].file, stack[-1].line) for stack in pprof.read_lines(Path("pprof")))
    assert leaves == {(str(SOURCE), built.line): 1}


def test_file_with_names_alone_does_not_end_the_search(tracectl, built):
    save_trace(built.library, built.address, "first")
    Path("names").mkdir()
    run("objcopy", "--strip-debug", built.library, "names/lib.so")
    assert "nothing was added" in fold(tracectl, "trace", "--symbols=names").stderr
    assert STACK in fold(tracectl, "trace", "--symbols=names", "--symbols", built.library.parent).stdout


def test_common_file_of_dwz_is_fetched_by_its_id_and_never_by_its_path(tracectl, built):
    save_trace(built.library, built.address)
    common = Path("common").resolve()
    run(needs.program("dwz"), "-m", common, *(shutil.copy(built.library, name) for name in ("one", "two")))
    with SymbolServer() as server:
        server.files[f"buildid/{elves.build_id(built.library)}/debuginfo"] = Path("one").read_bytes()
        result = fold(tracectl, "trace", "--symbols", server.url)
        assert STACK not in result.stdout
        assert f"it needs {common}, which is missing" in result.stderr

        server.files[f"buildid/{elves.build_id(common)}/debuginfo"] = common.read_bytes()
        assert STACK in fold(tracectl, "trace", "--symbols", server.url).stdout


def test_split_dwarf_is_found_in_a_build_folder_that_has_moved(tracectl, built):
    Path("build").mkdir()
    save_trace(build(Path("build").resolve(), "-gsplit-dwarf"), built.address)
    Path("build").rename("moved")
    assert STACK in fold(tracectl, "trace", "--symbols=moved").stdout

    next(Path("moved").glob("*.dwo")).unlink()
    assert "no lines for lib.so" in fold(tracectl, "trace", "--symbols=moved").stderr
