"""--symbols on traces that are made here, with addresses from nm."""

import json
import re
import shutil
from pathlib import Path

import pytest

from convert.traces import app_trace
from harness import elves, folded
from harness.commands import run
from harness.symbol_servers import SymbolServer, refusing_url
from harness.web_server import send

BASE = 0x7F0000000000
BUILD_ID = "0123456789abcdef"
DEBUG_KEY = f"_.debug/elf-buildid-sym-{BUILD_ID:0<40}/_.debug"
SIGNATURE = "00112233445566778899aabbccddeeff"
MAP_NAME = "Shop.ni.r2rmap"
MAP = f"FFFFFFFF 00 {SIGNATURE.upper()}\r\nFFFFFFFE 00 1\r\n00011000 20 Shop.Cart::Add(int32)\r\n"
NAMED = {"libShop.so!shop::total", "libShop.so!checkout", "libShop.so!?"}
UNNAMED = {"libShop.so!?"}
SOURCE = """
.text
.type _ZN4shop5totalEi, @function
_ZN4shop5totalEi: .skip 16
.size _ZN4shop5totalEi, 16
.skip 16
.type checkout, @function
checkout: .skip 16
.size checkout, 16
"""

pytestmark = pytest.mark.usefixtures("private_symbol_cache")


@pytest.fixture(scope="module")
def library(new_folder):
    """Its addresses lie 0x200000 above its file offsets."""
    flags = (f"-Wl,--build-id=0x{BUILD_ID}", "-Wl,-Ttext-segment=0x200000")
    return elves.assemble(new_folder() / "libShop.so", SOURCE, *flags)


@pytest.fixture
def server():
    with SymbolServer() as running:
        yield running


def save_trace(path, metadata, *offsets):
    trace = app_trace()
    trace.metadata(1, json.dumps(metadata))
    trace.mapping(1, BASE, BASE + 0x100000, path, metadata=1)
    for at_ms, offset in enumerate(offsets):
        trace.sample(at_ms, BASE + offset)
    trace.save(Path("trace"))


def native_trace(library, path="/opt/libShop.so", **changes):
    """A sample in the last byte of one function, in the gap after it, and in the first byte of the next."""
    text_offset = elves.section_span(library, ".text")[0]
    address = min(symbol.start for symbol in elves.nm_functions(library))
    metadata = {"type": "ELF", "build_id": BUILD_ID, "p_vaddr": hex(address), "p_offset": text_offset}
    save_trace(path, metadata | changes, text_offset + 15, text_offset + 16, text_offset + 32)


def assembly_trace(**changes):
    metadata = {
        "type": "PE",
        "perfmap_signature": SIGNATURE,
        "perfmap_name": MAP_NAME,
        "text_offset": 0x10000,
    }
    save_trace("/app/Shop.dll", metadata | changes, 0x101F, 0x1020)


@pytest.fixture
def convert(tracectl):
    """Gives the frames and the messages."""

    def frames(*flags, **options):
        result = tracectl("convert", "trace", "--format=folded", "-o-", *flags, **options)
        return folded.parse(result.stdout).frames, result.stderr

    return frames


def cached():
    return list(Path("cache").glob("tracectl/symbols/*"))


def test_functions_are_named_to_the_byte_and_demangled_and_a_gap_is_not(convert, library):
    native_trace(library)
    frames, messages = convert("--symbols", library.parent)
    assert frames == NAMED
    assert "--symbols" not in messages


def test_nettrace_output_carries_the_late_names(tracectl, library):
    native_trace(library)
    tracectl("convert", "trace", "--symbols", library.parent, "-o", "named.nettrace")
    assert tracectl.folded("convert", "named.nettrace").frames == NAMED


def test_trace_that_does_not_place_its_code_needs_the_file_beside_its_debug_file(convert, library):
    native_trace(library, p_vaddr=None, p_offset=None)
    elves.split_debug_file(Path(shutil.copy(library, "stripped")), Path("debug/only"))
    frames, messages = convert("--symbols=debug")
    assert frames == UNNAMED
    assert "the file itself is needed" in messages
    assert convert("--symbols=.")[0] == NAMED


def test_file_of_another_build_is_ignored_and_the_next_place_is_tried(convert, library):
    native_trace(library)
    other = SOURCE.replace("checkout", "wrong")
    elves.assemble(Path("libShop.so"), other, "-Wl,--build-id=0xfeedface", "-Wl,-Ttext-segment=0x200000")
    frames, messages = convert("--symbols=.")
    assert frames == UNNAMED
    assert f"libShop.so (build id {BUILD_ID}): ./libShop.so is of another build (feedface)" in messages
    assert convert("--symbols=.", "--symbols", library.parent)[0] == NAMED


def test_download_follows_a_redirection_and_is_not_repeated(convert, library, server):
    native_trace(library)
    server.files["blob"] = library.read_bytes()
    server.answer = lambda request: (
        send(request, b"", 302, Location=f"{server.url}/blob")
        if request.path == f"/symbols/libshop.so/elf-buildid-{BUILD_ID:0<40}/libshop.so"
        else server.serve(request)
    )
    assert convert("--symbols", server.url)[0] == NAMED
    server.asked.clear()
    assert convert("--symbols", server.url)[0] == NAMED
    assert server.asked == []


def test_damaged_cache_is_fetched_again_and_an_unwritable_one_is_done_without(convert, library, server):
    native_trace(library)
    server.files[DEBUG_KEY] = library.read_bytes()
    convert("--symbols", server.url)
    (file,) = cached()
    file.write_bytes(b"rot")
    assert convert("--symbols", server.url)[0] == NAMED
    assert file.read_bytes() == library.read_bytes()

    frames, messages = convert("--symbols", server.url, env={"XDG_CACHE_HOME": str(file.absolute())})
    assert frames == NAMED
    assert "downloads are not kept" in messages


def test_full_cache_drops_its_oldest_file(convert, library, server):
    native_trace(library)
    server.files[DEBUG_KEY] = library.read_bytes()
    old = Path("cache/tracectl/symbols/download-old")
    old.parent.mkdir(parents=True)
    run("truncate", "--size=4G", old)
    run("touch", "--date=yesterday", old)
    convert("--symbols", server.url)
    assert [file.stat().st_size for file in cached()] == [library.stat().st_size]


LIES = {
    "is not an ELF file": lambda request, _: send(request, b"<html>Please sign in</html>"),
    "of another build": lambda request, elf: send(request, elf.replace(bytes.fromhex(BUILD_ID), b"\1" * 8)),
    "damaged or cut short": lambda request, elf: send(request, elf[:-200]),
    "gave up on": lambda request, elf: send(request, elf, Content_Length=len(elf) + 1),
    "over the limit of 2 GiB": lambda request, _: send(request, b"", Content_Length=3 << 30),
    "HTTP status 500": lambda request, elf: send(request, elf, 500),
    "redirects": lambda request, _: send(request, b"", 302, Location=request.path),
}


@pytest.mark.parametrize("complaint", LIES)
def test_lying_server_gives_a_warning_no_names_and_nothing_to_cache(convert, library, server, complaint):
    native_trace(library)
    server.answer = lambda request: LIES[complaint](request, library.read_bytes())
    frames, messages = convert("--symbols", server.url)
    assert frames == UNNAMED
    assert complaint in messages
    assert cached() == []


def test_redirection_to_a_local_file_is_refused(convert, library, server):
    native_trace(library)
    server.answer = lambda request: send(request, b"", 302, Location=library.as_uri())
    frames, messages = convert("--symbols", server.url)
    assert frames == UNNAMED
    assert "gave up on" in messages


def test_silent_server_is_asked_once_and_the_next_place_is_tried(convert, library, server):
    native_trace(library)
    server.answer = lambda _: server.closing.wait()
    frames, messages = convert("--symbols", server.url, "--symbols", library.parent, "--symbols-timeout=1s")
    assert frames == NAMED
    assert "raise --symbols-timeout" in messages
    assert len(server.asked) == 1


def test_server_that_is_down_is_warned_of_once(convert, library):
    native_trace(library)
    with refusing_url() as url:
        frames, messages = convert("--symbols", url)
    assert frames == UNNAMED
    assert messages.count(f"gave up on {url}") == 1


@pytest.mark.parametrize("flags", [(), ("--symbols=.",)])
def test_nothing_is_fetched_and_libcurl_is_not_loaded_without_a_url(convert, library, server, flags):
    native_trace(library)
    server.files[f"buildid/{BUILD_ID}/debuginfo"] = library.read_bytes()
    frames, messages = convert(*flags, env={"DEBUGINFOD_URLS": server.url, "LD_DEBUG": "files"})
    assert frames == UNNAMED
    assert server.asked == []
    assert "libelf" in messages
    assert "libcurl" not in messages


def test_only_files_that_lack_names_or_lines_in_the_selection_are_asked_for(convert, server):
    trace = app_trace()
    for key, build_id in enumerate(("aaaa", "bbbb", "cccc", "dddd", "eeee"), 1):
        trace.metadata(key, json.dumps({"type": "ELF", "build_id": build_id, "p_vaddr": 0, "p_offset": 0}))
        trace.mapping(key, key << 20, key + 1 << 20, "/lib/library", metadata=key)
    trace.symbol(2, 2 << 20, 3 << 20, "named")
    trace.symbol(5, 5 << 20, 6 << 20, "lined")
    trace.location(5, 5 << 20, ("library", "lined", "a.c", 1))
    trace.sample(0, 1 << 20, 2 << 20, 5 << 20)
    trace.sample(5000, 3 << 20)
    trace.save(Path("trace"))
    convert("--symbols", server.url, "--until=+1s")
    assert {re.findall(r"([a-e])\1{3}", path)[0] for path in server.asked} == {"a", "b"}


@pytest.mark.parametrize("name", ["..", "a?b", "a#b", "%2e%2e", "a b", "a\r\nb", "..\\a", "a" * 300])
def test_odd_name_in_a_trace_is_in_no_request(convert, library, server, name):
    native_trace(library, f"/opt/{name}")
    convert("--symbols", server.url)
    keys = [f"buildid/{BUILD_ID}/debuginfo", DEBUG_KEY, f"buildid/{BUILD_ID}/executable"]
    assert server.asked == [f"/symbols/{key}" for key in keys]


def test_id_that_is_not_hex_is_not_looked_for(convert, library, server):
    native_trace(library, build_id="../../private")
    assert "nothing was looked for" in convert("--symbols", server.url)[1]
    assert server.asked == []


def test_maps_name_cannot_lead_out_of_the_folder(convert):
    assembly_trace(perfmap_name=f"../{MAP_NAME}")
    Path(MAP_NAME).write_text(MAP)
    Path("inner").mkdir()
    assert convert("--symbols=inner")[0] == {"Shop.dll!?"}


def test_ready_to_run_code_is_named_from_a_folder_and_from_a_server(convert, server):
    assembly_trace()
    Path("renamed").write_text("\ufeff" + MAP)
    server.files[f"{MAP_NAME}/r2rmap-v1-{SIGNATURE}/{MAP_NAME}".lower()] = MAP.encode()
    for place in (".", server.url):
        assert convert("--symbols", place)[0] == {"Shop.dll!Shop.Cart::Add(int32)", "Shop.dll!?"}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (MAP.replace("0011", "9999", 1), "of another build"),
        (MAP.replace("00 1\r", "00 2\r"), "only version 1"),
        (MAP[:-8], "cut short"),
    ],
)
def test_map_that_does_not_fit_gives_a_warning_and_no_name(convert, content, complaint):
    assembly_trace()
    Path(MAP_NAME).write_text(content)
    frames, messages = convert("--symbols=.")
    assert frames == {"Shop.dll!?"}
    assert complaint in messages


@pytest.mark.parametrize(
    ("flag", "code"),
    [
        ("--symbols=absent", 1),
        ("--symbols=http://", 2),
        ("--symbols=file:///", 2),
        ("--symbols-timeout=x", 2),
    ],
)
def test_bad_flag_is_refused_before_the_input_is_opened(tracectl, flag, code):
    assert "--symbols" in tracectl("convert", "no-input", flag, expect=code).stderr


def test_assemblys_name_in_one_chunk_does_not_change_another_chunk(tracectl):
    for start_s in (0, 10):
        trace = app_trace(start_s, start_s + 10)
        trace.metadata(1, json.dumps({"type": "PE", "perfmap_signature": SIGNATURE}))
        trace.mapping(1, BASE, BASE + 0x1000, "/app/Shop.dll", metadata=1)
        trace.sample(start_s * 1000, BASE)
        if start_s == 10:
            trace.symbol(1, BASE, BASE + 1, "late")
        trace.save_chunk(Path())
    assert tracectl.folded("convert", ".").frames == {"Shop.dll!?", "Shop.dll!late"}
