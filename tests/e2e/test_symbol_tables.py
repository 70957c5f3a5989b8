"""The names that are read from a file agree with binutils, and with how the file was built."""

import lzma
import os
import random
import re
import struct
from pathlib import Path

import pytest

from harness import elves, needs
from harness.commands import run
from harness.elves import name_at, nm_functions, our_symbols
from harness.paths import BUILD

LINKERS = ("bfd", "gold", "lld", "mold")
IMPORTS = ("first_import", "second_import", "third_import")

SHAPES = """
    .text
    .globl base, bare, framed
    .type base, @function
base:       .skip 16
    .size base, 16
            .skip 16
    .type outer, @function
outer:      .skip 8
loop:       .skip 8
    .type inner, @function
inner:      .skip 16
    .size inner, 16
            .skip 16
    .size outer, 48
bare:       .skip 16
    .type table, @object
table:      .skip 16
framed:     .cfi_startproc
            .skip 16
            .cfi_endproc
            .skip 16
unframed:   .skip 16
            .cfi_startproc
            .skip 16
            .cfi_endproc
last:       .skip 16
"""


def names_of_shapes(library):
    """For each 16 bytes of SHAPES, and the 16 after it."""
    symbols = our_symbols(library)
    base = next(symbol.start for symbol in nm_functions(library, "--dynamic") if symbol.name == "base")
    return " ".join(name_at(symbols, base + 16 * step + 12) or "?" for step in range(13))


def test_nested_symbols_and_labels_name_their_own_code_and_no_gap(tmp_path):
    library = elves.assemble(tmp_path / "shapes.so", SHAPES, "-Wl,--eh-frame-hdr")
    assert names_of_shapes(library) == "base ? outer inner outer bare ? framed ? unframed ? last ?"


def test_label_in_a_stripped_file_reaches_only_as_far_as_its_unwind_rules(tmp_path):
    library = elves.assemble(tmp_path / "shapes.so", SHAPES, "-Wl,--eh-frame-hdr", "-s")
    assert names_of_shapes(library) == "base ? ? ? ? ? ? framed ? ? ? ? ?"


def test_version_is_no_part_of_a_name(tmp_path):
    (tmp_path / "versions").write_text("V1 {};")
    source = ".globl __old\n.type __old, @function\n__old: .skip 8\n.size __old, 8\n.symver __old, copy@V1\n"
    library = elves.assemble(
        tmp_path / "a.so",
        source + ".type f, @function\nf: ret\n",
        f"-Wl,--version-script={tmp_path}/versions",
    )
    assert "copy@V1" in {symbol.name for symbol in nm_functions(library)}
    assert [symbol.name for symbol in our_symbols(library)] == ["copy", "f"]


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_file_without_section_headers_keeps_its_exported_names(tmp_path, hash_style):
    source = "".join(
        f".globl f{n}\n.type f{n}, @function\nf{n}: .skip 4\n.size f{n}, 4\n" for n in range(100)
    )
    library = elves.assemble(tmp_path / "a.so", source, f"-Wl,--hash-style={hash_style}")
    expected = nm_functions(library, "--numeric-sort")
    elves.drop_section_headers(library)
    assert len(expected) == 100
    assert our_symbols(library) == expected


@pytest.mark.parametrize(
    "flags",
    [
        *(f"-fuse-ld={linker}" for linker in LINKERS),
        *(f"-fuse-ld={linker} -fcf-protection -Wl,-z,ibtplt,-z,now" for linker in ("bfd", "mold")),
        "-fuse-ld=lld -fcf-protection -Wl,-z,force-ibt",
        "-fuse-ld=lld --target=aarch64-linux-gnu",
        "-fuse-ld=lld --target=aarch64-linux-gnu -mbranch-protection=standard -Wl,-z,pac-plt",
    ],
)
def test_plt_entry_is_named_for_the_function_that_its_caller_asked_for(tmp_path, flags):
    source = f"void {'(void), '.join(IMPORTS)}(void);\n"
    source += f"void *caller(void) {{ {'(); '.join(IMPORTS)}(); return {IMPORTS[1]}; }}"
    library = tmp_path / "a.so"
    run(
        "clang",
        "-shared",
        "-fPIC",
        "-nostdlib",
        *flags.split(),
        "-o",
        library,
        "-xc",
        "-",
        stdin=source.encode(),
    )

    code = run("llvm-objdump", "--disassemble-symbols=caller", library).stdout
    targets = [int(target, 16) for target in re.findall(r"\t(?:callq|bl)\t0x(\w+)", code)]
    symbols = our_symbols(library)
    assert [name_at(symbols, target) for target in targets] == [f"{name}@plt" for name in IMPORTS]


def test_plt_entry_of_a_function_that_is_chosen_at_run_time_is_named(compiled):
    program = compiled("shares", flags=("-static",), sanitize=False)
    assert "strlen@plt" in {symbol.name for symbol in our_symbols(program)}


def test_cpp_library_reads_as_binutils_demangles_it():
    library = Path(run(needs.program("g++"), "-print-file-name=libstdc++.so").stdout.strip())
    mangled = nm_functions(library, "--dynamic", "--without-symbol-versions")
    readable = run(
        "c++filt", "--no-params", "--no-verbose", stdin="\n".join(s.name for s in mangled).encode()
    )
    expected = {}
    for symbol, name in zip(mangled, readable.stdout.splitlines(), strict=True):
        expected.setdefault(symbol.start, set()).add(name)

    ours = {symbol.start: symbol.name for symbol in our_symbols(library)}
    assert len(expected) > 1000
    assert [names for start, names in expected.items() if ours.get(start) not in names] == []


def library_of_names(library, names):
    source = "".join(f".type {name}, @function\n{name}: .skip 4\n.size {name}, 4\n" for name in names)
    return elves.assemble(library, source)


def doubling_types(count, first):
    """Each is a pair of the one before, by substitution; `first` is the number that the first one gets."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    names = [f"S{digits[n // 36].strip('0')}{digits[n % 36]}_" for n in range(first - 1, first - 1 + count)]
    return "".join(f"Fv{name}{name}E" for name in names)


@pytest.mark.parametrize("linker", ["bfd", "gold"])
def test_megabytes_of_names_are_all_kept_whatever_their_order(tmp_path, linker):
    # A linker stores a name that ends another only once, so the strings are out of order.
    names = [f"{'x' * (n % 3)}function_{n // 3}_{'y' * (n // 3 % 400)}" for n in range(30000)]
    random.Random(0).shuffle(names)
    source = "".join(
        f".globl {name}\n.type {name}, @function\n{name}: .skip 16\n.size {name}, 16\n" for name in names
    )
    library = elves.assemble(
        tmp_path / "large.so", f".text\n{source}.data\n.skip 8 << 20\n", f"-fuse-ld={linker}"
    )

    assert [symbol.name for symbol in our_symbols(library) if "function_" in symbol.name] == names


def test_hostile_names_cost_only_their_own_demangling(tmp_path):
    hostile = [
        "_Z1fI1a" + doubling_types(60, 1) + "Evv",
        "_Z1fIDpFv1a" + doubling_types(60, 1) + "EEvv",
        "_Z1fI" + "P" * 1000 + "iEvv",
        "_Z1fI" + "P" * 4000 + "iEvv",
        "_RNvMINvC1a1bFGzzzzzzzzzz_EuEu1f",
        "_RNvB_1a",
    ]
    names = [
        symbol.name for symbol in our_symbols(library_of_names(tmp_path / "a.so", [*hostile, "_ZN1a1bEv"]))
    ]
    assert names[0].startswith("f<a, void (a, a), ")
    assert names[0].endswith("...")
    assert names[1:] == [hostile[1], "f<int" + "*" * 1000 + ">", *hostile[3:], "a::b"]


def test_file_full_of_slow_names_is_no_longer_demangled(tmp_path):
    slow = [f"_Z4f{n:03}IDpFv1a{doubling_types(60, 1)}EEvv" for n in range(40)]
    symbols = our_symbols(library_of_names(tmp_path / "a.so", ["_ZN1a1bEv", *slow, "_ZN1a1cEv"]))
    assert (symbols[0].name, symbols[-1].name) == ("a::b", "_ZN1a1cEv")


GO_BUILDS = {
    "plain": ((), False),
    "pie": (("-buildmode=pie",), False),
    "cgo": ((), True),
    "cgo-pie": (("-buildmode=pie",), True),
    "cgo-pie-lld": (("-buildmode=pie", "-ldflags=-extldflags=-fuse-ld=lld"), True),
}


@pytest.fixture(scope="module", params=GO_BUILDS)
def go_program(request, new_folder):
    flags, cgo = GO_BUILDS[request.param]
    return elves.gopher(new_folder() / "gopher", *flags, cgo=cgo)


def forget_text_start(program):
    """As Go 1.26 and later write the table."""
    (header,) = re.finditer(
        rb"[\xf0\xf1]\xff\xff\xff\0\0[\x01\x04]\x08..\0{6}..\0{6}", program.read_bytes(), re.DOTALL
    )
    elves.patch(program, header.start(), b"\xf1")
    elves.patch(program, header.end(), bytes(8))


@pytest.mark.parametrize("change", [None, forget_text_start, elves.drop_section_headers])
def test_stripped_go_program_has_the_names_that_its_symbol_table_had(go_program, tmp_path, change):
    stripped = tmp_path / "stripped"
    run("strip", "-o", stripped, go_program)
    if change:
        change(stripped)

    expected = [
        s for s in nm_functions(go_program) if re.fullmatch(r"(main|fmt|os|strconv)\.[\w.()*]+", s.name)
    ]
    ours = set(our_symbols(stripped))
    assert len(expected) > 50
    assert [symbol for symbol in expected if symbol not in ours] == []


def test_go_1_16_table_is_read(tmp_path):
    source = """
        .section .gopclntab, "a"
    table:  .long 0xfffffffa
            .byte 0, 0, 1, 8
            .quad 2, 0, names - table, 0, 0, values - table, entries - table
    names:  .asciz "main.one", "main.two"
    values: .byte 0, 2, 0x18, 0
    entries: .quad 0x1000, one - entries, 0x1020, two - entries, 0x1030
    one:    .quad 0x1000
            .long 0, 0, 0, 1
    two:    .quad 0x1020
            .long 9, 0, 0, 0
    """
    assert our_symbols(elves.assemble(tmp_path / "a.so", source)) == [
        elves.Symbol(0x1000, 0x18, "main.one"),
        elves.Symbol(0x1020, 0x10, "main.two"),
    ]


def claim_millions_of_sections(library):
    table = library.stat().st_size + 7 & ~7
    elves.patch(library, table, struct.pack("<32xQ24x", 4_000_000))
    elves.patch(library, 40, struct.pack("<Q", table))
    elves.patch(library, 60, bytes(2))
    os.truncate(library, 2**30)


def claim_huge_tables_in_a_hole(library):
    for section in (".symtab", ".strtab"):
        elves.patch_section_header(library, section, elves.SECTION_SIZE, 240_000_000)
    os.truncate(library, 2**30)


def add_xz_bomb(library):
    run("strip", library)
    elves.add_debug_data(library, lzma.compress(library.read_bytes() + bytes(100_000_000), preset=0))


def give_all_symbols_one_long_name(library):
    symbol = struct.pack("<IBBHQQ", 1, 2, 0, 1, 0x100000, 1)
    content = {".symtab": symbol * 50_000, ".strtab": b"\0" + b"x" * 5000}
    for section, data in content.items():
        end = library.stat().st_size + 7 & ~7
        elves.patch(library, end, data)
        elves.patch(
            library, elves.section_header_offset(library, section) + 24, struct.pack("<QQ", end, len(data))
        )


@pytest.mark.parametrize(
    "attack",
    [claim_millions_of_sections, claim_huge_tables_in_a_hole, add_xz_bomb, give_all_symbols_one_long_name],
)
def test_small_file_cannot_take_much_memory(tmp_path, attack):
    library = elves.plugin(tmp_path / "a.so")
    attack(library)
    result = run(needs.program("time"), "--format=%M", BUILD / "tests" / "tools" / "list_symbols", library)
    assert int(result.stderr) < 50_000, "KiB"
    assert "plugin_run" in result.stdout
