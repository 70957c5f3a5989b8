"""No input makes a reader of names crash, hang or take memory without bound."""

import lzma
import re
import struct

from harness import elves, fuzz, needs
from harness.commands import run
from harness.workloads import SOURCES

SMALL = "-Wl,-z,noseparate-code"


def test_elf_reader_survives_fuzzing(tmp_path):
    elves.plugin(tmp_path / "plain", "plugin_local", SMALL)
    elves.plugin(tmp_path / "mold", "plugin_local", "-fuse-ld=mold")
    elves.drop_section_headers(elves.plugin(tmp_path / "headless", "plugin_local", SMALL, "-s"))
    elves.move_symbols_to_debug_data(elves.plugin(tmp_path / "packed", "plugin_local", SMALL))
    elves.split_debug_file(
        elves.plugin(tmp_path / "linked", "plugin_local", SMALL), tmp_path / "debug", link=True
    )
    fuzz.run("elf", tmp_path)


def test_search_for_allocators_survives_fuzzing(tmp_path):
    function = ".globl {0}; .type {0}, @function; {0}: endbr64; push %rbx; ret; .size {0}, . - {0}\n"
    for names in (("malloc", "free", "mallocx", "_Znwm"), ("je_malloc", "malloc", "mono_jit_init")):
        elves.assemble(tmp_path / names[0], "".join(map(function.format, names)), SMALL)
    fuzz.run("allocator_file", tmp_path)


def test_debug_data_reader_survives_fuzzing(tmp_path):
    inner = tmp_path / "inner"
    elves.split_debug_file(elves.plugin(tmp_path / "library"), inner)
    # Without a checksum, changed bytes reach the reader of what is inside.
    inner.write_bytes(lzma.compress(inner.read_bytes(), check=lzma.CHECK_NONE, preset=0))
    fuzz.run("debug_data", tmp_path)


def test_go_table_reader_survives_fuzzing(tmp_path, new_folder):
    program = elves.gopher(new_folder() / "gopher")
    content = program.read_bytes()
    offset, size = elves.section_span(program, ".gopclntab")
    # The program is loaded at 0x400000.
    trees = int(re.findall(r"(\w+) \w go[.:]func\.\*", run("nm", program).stdout)[0], 16) - 0x400000
    table = content[offset : offset + size]
    (tmp_path / "table").write_bytes(table + content[trees:offset] + struct.pack("<Q", size))
    fuzz.run("go_table", tmp_path)


def test_dwarf_reader_survives_fuzzing(tmp_path, new_folder):
    folder = new_folder()

    def build(name, compiler, *flags):
        options = ("-O2", "-g", "-fPIC", "-shared", "-nostdlib", "-DENTRY=first", SMALL)
        run(compiler, *options, *flags, "-o", tmp_path / name, SOURCES / "inlined.cpp", cwd=folder)

    build("gcc", "g++")
    build("old", "g++", "-gdwarf-4", "-flto")
    build("packed", "g++", "-gz")
    build("clang", "clang++")
    # A skeleton with its package inside.
    build("split", "clang++", "-gsplit-dwarf")
    run("llvm-dwp", "-o", folder / "package", *folder.glob("*.dwo"))
    for name in re.findall(r"\.debug_\w+(?:\.dwo)?", run("readelf", "-SW", folder / "package").stdout):
        offset, size = elves.section_span(folder / "package", name)
        (folder / name).write_bytes((folder / "package").read_bytes()[offset : offset + size])
        run("objcopy", f"--add-section={name}={folder / name}", tmp_path / "split")
    fuzz.run("lines", tmp_path)


def test_demangler_survives_fuzzing(tmp_path, new_folder):
    program = new_folder() / "crab"
    run(needs.program("rustc"), "-Csymbol-mangling-version=v0", "-o", program, SOURCES / "crab.rs")
    library = run(needs.program("g++"), "-print-file-name=libstdc++.so").stdout.strip()
    symbols = elves.nm_functions(program)[::5] + elves.nm_functions(library, "--dynamic")[::20]
    for index, symbol in enumerate(symbols):
        (tmp_path / str(index)).write_text(symbol.name)
    fuzz.run("demangle", tmp_path)


def test_r2rmap_and_mapping_metadata_readers_survive_fuzzing(tmp_path):
    signature = "0123456789abcdef" * 2
    (tmp_path / "map").write_text(f"FFFFFFFF 00 {signature}\nFFFFFFFE 00 1\n00001000 20 A.B::C()\n")
    (tmp_path / "elf").write_text('{"type":"ELF","build_id":"abcd","p_vaddr":"0x10","p_offset":16} /lib/a.so')
    (tmp_path / "pe").write_text(
        f'{{"type":"PE","perfmap_signature":"{signature}","perfmap_name":"A.ni.r2rmap","text_offset":0}}'
    )
    fuzz.run("symbol_files", tmp_path)
