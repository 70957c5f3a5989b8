"""Each form of DWARF gives the chains that the source has, and that llvm-symbolizer finds."""

import shutil
import struct
from pathlib import Path

import pytest

from harness import debian, elves, needs, source_lines
from harness.commands import run
from harness.source_lines import Frame, addresses, differences, llvm, ours
from harness.workloads import SOURCES

SOURCE = SOURCES / "inlined.cpp"
SPLIT = "-gsplit-dwarf"
GCC_AND_CLANG = [(compiler, f"-gdwarf-{version}") for compiler in ("g++", "clang++") for version in (4, 5)]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frame(function, mark):
    line = next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1) if mark in text)
    return Frame(function, str(SOURCE), line)


DEEPEST = [
    frame("shop::Cart<int>::add", "// in add"),
    frame("shop::tax", "// in tax"),
    frame("shop::(anonymous namespace)::Till::ring", "// in ring"),
    frame("", "// in the entry"),
]


def build(compiler, *flags):
    for entry in ("first", "second"):
        run(compiler, "-O2", "-g", "-fPIC", *flags, f"-DENTRY={entry}", "-c", "-o", f"{entry}.o", SOURCE)
    run(compiler, "-O2", "-g", *flags, "-shared", "-nostdlib", "-o", "lib.so", "first.o", "second.o")
    return Path("lib.so").resolve()


def every_address(file):
    return addresses(file, 10_000)


def assert_both_have_the_known_chain(library, chains):
    symbols = elves.nm_functions(library)
    owners = {elves.name_at(symbols, address) for address, chain in chains.items() if chain == DEEPEST}
    assert owners == {"first", "second"}


@pytest.mark.parametrize(
    "flags",
    [
        *GCC_AND_CLANG,
        ("g++", "-gdwarf-2"),
        ("g++", "-gdwarf64"),
        ("g++", "-m32"),
        ("g++", "-flto", "-fno-ipa-icf"),
        ("g++", "-fdebug-types-section"),
        ("clang++", "-flto", "-fuse-ld=lld"),
        ("clang++", "--target=aarch64-linux-gnu", "-fuse-ld=lld"),
    ],
    ids=" ".join,
)
def test_chains_are_those_of_the_source_and_of_llvm(flags):
    library = build(*flags)
    wanted = every_address(library)
    chains = ours(library, wanted)
    assert_both_have_the_known_chain(library, chains)
    assert differences(chains, llvm(library, wanted)) == {}


def test_function_without_a_linkage_name_is_named_by_its_scopes():
    library = build("g++")
    names = {frame.function for chain in ours(library, every_address(library)).values() for frame in chain}
    lambdas = {f"{entry}::{{lambda}}::operator()" for entry in ("first", "second")}
    assert names == {frame.function for frame in DEEPEST} | {"in_c"} | lambdas


@pytest.mark.parametrize("method", ["zlib-gabi", "zlib-gnu", "zstd"])
def test_compressed_debug_file_gives_the_same(method):
    library = build("g++")
    wanted = every_address(library)
    expected = ours(library, wanted)
    elves.split_debug_file(library, Path("plain"))
    run("objcopy", f"--compress-debug-sections={method}", "plain", "packed")
    assert Path("packed").stat().st_size < Path("plain").stat().st_size
    assert ours(library, wanted) == {}
    assert ours(library, wanted, "packed") == expected != {}
    assert "File too large" in source_lines.ask(library, map(hex, wanted), "packed", 100, expect=1).stderr


def test_compressed_units_that_refer_to_each_other_need_no_room_for_all():
    """After link-time optimization, the code's unit takes its names from the others."""
    Path("main.cpp").write_text(
        "#include <map>\nint work(int k) { std::map<int, int> m; while (k--) m[k] = k; return m.size(); }\n"
    )
    for name in "abcd":
        run("g++", "-O2", "-g", "-fPIC", "-flto", f"-Dwork={name}", "-c", "-o", f"{name}.o", "main.cpp")
    run("g++", "-O2", "-g", "-flto", "-shared", "-o", "lib.so", *sorted(Path().glob("*.o")))
    library = Path("lib.so")
    wanted = every_address(library)
    run("objcopy", "--compress-debug-sections", library, "packed")
    room = elves.section_span(library, ".debug_info")[1] - 1
    expected = ours(library, wanted)
    assert ours(library, wanted, "packed", room) == ours(library, wanted, "packed") == expected != {}


def test_units_that_the_list_of_ranges_lacks_are_found():
    build("g++")
    run("objcopy", "--remove-section=.debug_aranges", "second.o")
    run("g++", "-shared", "-nostdlib", "-o", "lib.so", "first.o", "second.o")
    library = Path("lib.so")
    assert_both_have_the_known_chain(library, ours(library, every_address(library)))


@pytest.mark.parametrize("version", [4, 5])
def test_common_file_of_dwz_is_followed_and_one_of_another_build_is_not(version):
    library = build("g++", f"-gdwarf-{version}")
    wanted = every_address(library)
    expected = ours(library, wanted)
    run(needs.program("dwz"), "-m", "common", "-M", "common", library, shutil.copy(library, "twin"))
    assert ours(library, wanted) == expected

    common = Path("common")
    common.write_bytes(common.read_bytes().replace(bytes.fromhex(elves.build_id(common)), bytes(20)))
    result = source_lines.ask(library, map(hex, wanted))
    assert result.stderr == "missing common\n"
    chains = source_lines.parse(result)
    assert DEEPEST not in chains.values()
    assert all(chain == expected[address][-len(chain) :] for address, chain in chains.items())


@pytest.mark.parametrize("sections", [(), ("-ffunction-sections",)], ids=["one range", "sections"])
@pytest.mark.parametrize("flags", GCC_AND_CLANG, ids=" ".join)
def test_split_dwarf_gives_the_same_from_objects_and_from_a_package(flags, sections):
    library = build(*flags, *sections)
    wanted = every_address(library)
    expected = ours(library, wanted)
    build(*flags, *sections, SPLIT)
    assert ours(library, wanted) == expected

    # Neither packer reads GCC's DWARF 5.
    if flags != ("g++", "-gdwarf-5"):
        run("dwp" if flags[0] == "g++" else "llvm-dwp", "-o", "lib.so.dwp", "first.dwo", "second.dwo")
        for name in ("first.dwo", "second.dwo"):
            Path(name).unlink()
        assert ours(library, wanted) == expected


def test_object_of_another_unit_gives_no_lines():
    library = build("g++", SPLIT)
    shutil.copy("first.dwo", "second.dwo")
    result = source_lines.ask(library, map(hex, every_address(library)))
    assert result.stderr == "missing second.dwo\n"
    symbols = elves.nm_functions(library)
    assert {elves.name_at(symbols, address) for address in source_lines.parse(result)} == {"first"}


def link_c(linker, *flags, **sources):
    for name, text in sources.items():
        Path(f"{name}.c").write_text(text)
    options = ("-O1", "-g", "-ffunction-sections", "-fPIC", "-shared", "-nostdlib", f"-fuse-ld={linker}")
    run("gcc", *options, *flags, "-o", "lib.so", *(f"{name}.c" for name in sources))
    return Path("lib.so")


def chains_by_function(library):
    """Each function is asked for under its own name."""
    return {
        symbol.name: source_lines.parse(
            source_lines.ask(library, (f"{symbol.start + i:x} {symbol.name}" for i in range(symbol.size)))
        )
        for symbol in elves.nm_functions(library)
    }


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_discarded_function_that_reaches_real_code_gives_it_no_lines(linker):
    source = (
        "extern volatile int sink;\n"
        "void kept(void) { sink = 1; sink = 2; sink = 3; sink = 4; sink = 5; }\n"
        "static inline void step(void) { sink = 6; }\n"
        '__attribute__((visibility("hidden"))) void gone(void) {\n' + "step();\n" * 1500 + "}\n"
    )
    chains = chains_by_function(link_c(linker, "-Wl,--gc-sections", code=source))
    assert "gone" not in chains
    assert len(chains["kept"]) > 30
    assert max(chains["kept"]) < 1500 * 6
    assert {tuple(chain) for chain in chains["kept"].values()} == {
        (Frame("", str(Path.cwd() / "code.c"), 2),)
    }


@pytest.mark.parametrize("units", [1, 2])
@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
def test_folded_function_never_gets_the_lines_of_its_twin(linker, units):
    twins = [
        f'__attribute__((visibility("hidden"))) int {name}(int x) {{ return x * 77; }}\n' for name in "ab"
    ]
    user = "int a(int), b(int); int both(int x) { return a(x) + b(x + 1); }\n"
    sources = {"one": twins[0] + twins[1]} if units == 1 else {"one": twins[0], "two": "\n" + twins[1]}
    library = link_c(linker, "-Wl,--icf=all", user=user, **sources)
    assert len({symbol.start for symbol in elves.nm_functions(library) if symbol.name in "ab"}) == 1

    chains = chains_by_function(library)
    assert chains["both"]
    for name, line in (("a", 1), ("b", 2)):
        assert {chain[0].line for chain in chains.get(name, {}).values()} <= {line}


def test_damaged_unit_leaves_the_next_its_lines():
    library = build("clang++")
    elves.patch(library, elves.section_span(library, ".debug_info")[0] + 4, struct.pack("<H", 99))
    symbols = elves.nm_functions(library)
    assert {elves.name_at(symbols, key) for key in ours(library, every_address(library))} == {"second"}


def assert_as_llvm(file, *arguments):
    wanted = addresses(file, 10_000)
    chains = ours(file, wanted, *arguments)
    assert len(wanted) == 10_000
    assert sum(len(chain) > 1 for chain in chains.values()) > 500
    assert differences(chains, llvm(file, wanted)) == {}


def test_python_has_the_chains_of_llvm():
    assert_as_llvm(debian.program("python3.11-dbg", "usr/bin/python3.11d"))


@pytest.mark.matrix
def test_compressed_c_library_has_the_chains_of_llvm():
    assert_as_llvm(max(debian.root("libc6-dbg").rglob("*.debug"), key=lambda file: file.stat().st_size))


def test_cpp_has_the_chains_of_llvm():
    assert_as_llvm(Path(run("g++", "-print-file-name=libasan.so").stdout.strip()))


def test_rust_has_the_chains_of_llvm():
    run(needs.program("rustc"), "-g", "-O", "-o", "crab", SOURCES / "crab.rs")
    assert_as_llvm(Path("crab"))
