"""Text that is saved in a way that is not read, and where damage is said to lie."""

import gzip
import io
import zipfile

import pytest

from convert.perf_texts import THREE_SAMPLES
from convert.traces import app_trace
from harness.commands import Tracectl

FOLDED = "main;parse 2\nmain;send 1\n"
TEXTS = {
    "perf": THREE_SAMPLES,
    "perf with a header": "# ========\n" + THREE_SAMPLES,
    "folded": FOLDED,
    "folded past the limit of a line": FOLDED * 200_000,
    "one deep stack first": "f;" * 50_000 + FOLDED,
}


def refusal(tracectl: Tracectl, data: bytes) -> str:
    return tracectl("report", "-", stdin=data, expect=1).stderr


def perfcollect(text: bytes) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("a.trace/perf.data.txt", text)
    return packed.getvalue()


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("ending", ["", "\n"])
def test_bare_returns_are_refused_with_the_remedy(tracectl: Tracectl, name: str, ending: str) -> None:
    message = refusal(tracectl, (TEXTS[name].replace("\n", "\r") + ending).encode())
    assert "bare CR" in message
    assert r"tr '\r' '\n'" in message


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_with_no_mark_is_refused_with_the_remedy(tracectl: Tracectl, name: str, encoding: str) -> None:
    message = refusal(tracectl, TEXTS[name].encode(encoding))
    assert "UTF-16 with no byte-order mark" in message
    assert "iconv" in message


def test_the_text_in_an_archive_is_refused_alike(tracectl: Tracectl) -> None:
    assert "no byte-order mark" in refusal(tracectl, perfcollect(THREE_SAMPLES.encode("utf-16-le")))
    assert "bare CR" in refusal(tracectl, perfcollect(THREE_SAMPLES.replace("\n", "\r").encode()))


def test_half_a_character_of_utf16_is_located(tracectl: Tracectl) -> None:
    whole = FOLDED.encode("utf-16")
    message = refusal(tracectl, whole + "\ud800;f 1\n".encode("utf-16-le", "surrogatepass"))
    assert f"damaged at byte {len(whole)}: its UTF-16" in message


@pytest.mark.parametrize(
    "damaged", [b"a;b 1\na;c -3\n", app_trace().finished() + b"junk"], ids=["text", "trace"]
)
def test_an_offset_says_when_it_is_in_unpacked_data(tracectl: Tracectl, damaged: bytes) -> None:
    packed = gzip.compress(damaged)
    assert "unpacked data" in refusal(tracectl, packed)
    assert "unpacked data" not in refusal(tracectl, damaged)
    assert "unpacked data" not in refusal(tracectl, packed[:-8] + bytes(8))
