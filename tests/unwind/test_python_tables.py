"""CPython's layouts and line tables are read as its own headers and its own code have them."""

import pytest

from harness import python
from harness.commands import run
from harness.interpreters import params
from harness.paths import BUILD, ROOT

# Writes what python_lines.c reads, and to standard error what it should print.
DUMP = """
import argparse, ctypes, struct, sys
line_at = ctypes.pythonapi.PyCode_Addr2Line
line_at.argtypes = ctypes.py_object, ctypes.c_int
def dump(code):
    table = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    count = len(code.co_code) // 2
    head = struct.pack("4I", sys.version_info[1], code.co_firstlineno, count, len(table))
    sys.stdout.buffer.write(head + table)
    print("".join(f"{max(line_at(code, 2 * offset), 0)} " for offset in range(count)), file=sys.stderr)
    for inner in code.co_consts:
        if isinstance(inner, type(code)):
            dump(inner)
dump(compile(open(argparse.__file__).read(), "", "exec"))
dump(compile("while a:" + 5000 * "\\n" + " b(" + 300 * "c, " + 200 * "\\n" + "d)", "", "exec"))
"""


@pytest.mark.parametrize("build", params(python.BUILDS))
def test_each_instruction_has_the_line_that_python_gives_it(build):
    dumped = run(build.program, "-c", DUMP)
    found = run(BUILD / "tests/tools/python_lines", stdin=dumped.stdout_bytes).stdout.splitlines()
    assert len(found) > 100
    assert found == dumped.stderr.splitlines()


@pytest.mark.matrix
def test_layouts_are_those_of_the_headers():
    builds = [build for build in python.BUILDS if build.runtime == "python" and not build.is_debian]
    includes = [folder for build in builds for folder in build.prefix.glob("include/python3.*")]
    generated = run(ROOT / "tools/python_layouts.py", *includes).stdout
    assert generated == (ROOT / "daemon/runtimes/python/layouts.h").read_text()
