"""The source text of `report --lines`, whose paths an untrusted trace chooses."""

import os
from pathlib import Path

import pytest

from convert.traces import START_S, app_trace

CODE = "int price(void) {\n\treturn  sum(\t1);\r\n}\n"


def write(path, text=CODE, mode=0o644, written_s=START_S - 100):
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="surrogateescape"))
    path.chmod(mode)
    os.utime(path, (written_s, written_s))
    return path


def naming(file, line=2, function="price", binary="/no/such/app"):
    trace = app_trace(format="2")
    trace.mapping(1, 0x1000, 0x2000, str(binary))
    trace.location(1, 0x1001, ("app", function, str(file), line))
    trace.sample(1, 0x1001)
    return trace.save(Path("in.nettrace").absolute())


def source(tracectl, trace):
    [row] = tracectl.json("report", trace, "--lines")["lines"]["rows"]
    assert (row["source"] is None) != (row["sourceProblem"] is None)
    return row["source"] or row["sourceProblem"]


def test_line_is_shown_with_its_place_and_its_text(tracectl):
    path = write("shop.c")
    text = tracectl("report", naming("shop.c"), "--lines").stdout
    assert f"app!price  shop.c:2\n{' ' * 30}│ return  sum( 1);\n" in text
    assert source(tracectl, naming(path)) == "return  sum( 1);"


def test_what_is_not_source_code_is_never_shown(tracectl):
    secret = write("shadow", "price:x\nprice:secret\n")
    Path("link.c").symlink_to(secret)
    os.mkfifo("fifo.c")
    Path("zero.c").symlink_to("/dev/zero")
    Path("folder.c").mkdir()

    for path in (secret, "link.c", "fifo.c", "zero.c", "folder.c", write("binary.c", CODE + "\0")):
        assert source(tracectl, naming(path)) == "notSource", path
    assert source(tracectl, naming("gone.c")) == "unreadable"


def test_code_in_a_private_folder_is_shown_only_from_within_it(tracectl, monkeypatch):
    path, hidden = write("private/settings.py"), write("private/.config/settings.py")
    path.parent.chmod(0o700)
    Path("elsewhere").mkdir()

    monkeypatch.chdir("elsewhere")
    assert source(tracectl, naming(path)) == "private"
    monkeypatch.chdir(path.parent)
    assert source(tracectl, naming(path)) == "return  sum( 1);"
    assert source(tracectl, naming(hidden)) == "private"


def test_root_is_not_shown_code_that_others_may_not_read(tracectl):
    expected = "private" if os.geteuid() == 0 else "return  sum( 1);"
    assert source(tracectl, naming(write("wp-config.php", mode=0o640))) == expected


def test_file_that_is_not_the_one_that_was_built_is_not_shown(tracectl):
    assert source(tracectl, naming(write("edited.c", written_s=START_S + 5))) == "newer"
    binary = write("app", written_s=START_S - 200)
    assert source(tracectl, naming(write("shop.c"), binary=binary)) == "newer"
    assert source(tracectl, naming("shop.c", function="checkout")) == "different"
    trace = naming("shop.c", line=4)
    assert source(tracectl, trace) == "different"
    assert "No source: shop.c: lacks that function or line" in tracectl("report", trace, "--lines").stdout


@pytest.mark.parametrize(
    "function",
    [
        "price.constprop.0",
        "shop::price(int)",
        "<module>",
        "operator()",
        "Program::<Main>$(string[])",
        "main.price.func1",
    ],
)
def test_name_that_a_compiler_added_to_is_still_found_in_its_file(tracectl, function):
    assert source(tracectl, naming(write("shop.c"), function=function)) == "return  sum( 1);"


def test_text_stays_text_and_short(tracectl):
    trace = naming(write("shop.c", "price\n\x1b[2J\u202e\udcff" + "é" * 5000))
    assert "│ \\x1b[2J\\xe2\\x80\\xae" in tracectl("report", trace, "--lines").stdout
    assert source(tracectl, trace).endswith("\ufffd" + "é" * 96)

    huge = write("huge.c")
    os.truncate(huge, 2**30)
    os.utime(huge, (0, 0))
    assert source(tracectl, naming(huge)) == "tooBig"
