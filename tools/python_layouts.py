#!/usr/bin/python3
"""Prints daemon/runtimes/python/layouts.h, from the headers of CPython.

    tools/python_layouts.py PREFIX/include/python3.*...

Give it the first and the last release of each series: it fails where two disagree. Free-threaded layouts come
from the same headers. What the releases from 3.13 on say of themselves is listed by where they say it.
"""

import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

FIRST_FREE_THREADED = 13
FIRST_WITH_TABLE = 13

# Each member of struct python_layout: the C expression that gives it, from which minor version on.
MEMBERS: dict[str, dict[int, str | None]] = {
    "runtime_interpreters": {8: "offsetof(_PyRuntimeState, interpreters.head)"},
    "interpreter_next": {8: "offsetof(PyInterpreterState, next)"},
    "interpreter_threads": {
        8: "offsetof(PyInterpreterState, tstate_head)",
        11: "offsetof(PyInterpreterState, threads.head)",
    },
    "thread_previous": {8: "offsetof(PyThreadState, prev)"},
    "thread_next": {8: "offsetof(PyThreadState, next)"},
    "thread_interpreter": {8: "offsetof(PyThreadState, interp)"},
    "thread_id": {8: "offsetof(PyThreadState, thread_id)"},
    "thread_frame": {
        8: "offsetof(PyThreadState, frame)",
        11: None,
        13: "offsetof(PyThreadState, current_frame)",
    },
    "thread_cframe": {11: "offsetof(PyThreadState, cframe)", 13: None},
    "cframe_frame": {11: "offsetof(_PyCFrame, current_frame)", 13: None},
    "cframe_previous": {11: "offsetof(_PyCFrame, previous)", 13: None},
    "frame_previous": {8: "offsetof(PyFrameObject, f_back)", 11: "offsetof(_PyInterpreterFrame, previous)"},
    "frame_code": {
        8: "offsetof(PyFrameObject, f_code)",
        11: "offsetof(_PyInterpreterFrame, f_code)",
        13: "offsetof(_PyInterpreterFrame, f_executable)",
    },
    "frame_instruction": {
        8: "offsetof(PyFrameObject, f_lasti)",
        11: "offsetof(_PyInterpreterFrame, prev_instr)",
        13: "offsetof(_PyInterpreterFrame, instr_ptr)",
    },
    "frame_is_entry": {11: "offsetof(_PyInterpreterFrame, is_entry)", 12: None},
    "frame_size": {8: "sizeof(PyFrameObject)", 11: None},
    "frame_generator": {9: "offsetof(PyFrameObject, f_gen)", 11: None},
    "frame_saved_stack": {
        9: "offsetof(PyFrameObject, f_stacktop)",
        10: "offsetof(PyFrameObject, f_stackdepth)",
        11: None,
    },
    "frame_owner": {11: "offsetof(_PyInterpreterFrame, owner)"},
    "generator_owner": {11: "FRAME_OWNED_BY_GENERATOR", 12: None},
    "frame_copy_index": {14: "IF_FREE_THREADED(offsetof(_PyInterpreterFrame, tlbc_index))"},
    "first_marker_owner": {12: "FRAME_OWNED_BY_CSTACK", 14: "FRAME_OWNED_BY_INTERPRETER"},
    "object_type": {8: "offsetof(PyObject, ob_type)"},
    "object_size": {8: "offsetof(PyVarObject, ob_size)"},
    "type_basic_size": {8: "offsetof(PyTypeObject, tp_basicsize)"},
    "code_size": {8: "sizeof(PyCodeObject)", 11: "offsetof(PyCodeObject, co_code_adaptive)"},
    "code_name": {8: "offsetof(PyCodeObject, co_name)", 11: "offsetof(PyCodeObject, co_qualname)"},
    "code_file": {8: "offsetof(PyCodeObject, co_filename)"},
    "code_lines": {8: "offsetof(PyCodeObject, co_lnotab)", 10: "offsetof(PyCodeObject, co_linetable)"},
    "code_first_line": {8: "offsetof(PyCodeObject, co_firstlineno)"},
    "code_version": {12: "offsetof(PyCodeObject, co_version)"},
    "code_copies": {14: "IF_FREE_THREADED(offsetof(PyCodeObject, co_tlbc))"},
    "bytes_data": {8: "offsetof(PyBytesObject, ob_sval)"},
    "text_length": {8: "offsetof(PyASCIIObject, length)"},
    "text_hash": {8: "offsetof(PyASCIIObject, hash)"},
    "text_state": {8: "offsetof(PyASCIIObject, state)"},
    "text_kind_bit": {8: "STATE_BIT(kind)"},
    "text_compact_bit": {8: "STATE_BIT(compact)"},
    "text_ascii_bit": {8: "STATE_BIT(ascii)"},
    "text_ascii_data": {8: "sizeof(PyASCIIObject)"},
    "text_compact_data": {8: "sizeof(PyCompactUnicodeObject)"},
}

# The members that _Py_DebugOffsets has, and from which minor version on.
TABLE: dict[str, tuple[int, str]] = {
    "runtime_interpreters": (13, "runtime_state.interpreters_head"),
    "interpreter_next": (13, "interpreter_state.next"),
    "interpreter_threads": (13, "interpreter_state.threads_head"),
    "thread_previous": (13, "thread_state.prev"),
    "thread_next": (13, "thread_state.next"),
    "thread_interpreter": (13, "thread_state.interp"),
    "thread_id": (13, "thread_state.thread_id"),
    "thread_frame": (13, "thread_state.current_frame"),
    "frame_previous": (13, "interpreter_frame.previous"),
    "frame_code": (13, "interpreter_frame.executable"),
    "frame_instruction": (13, "interpreter_frame.instr_ptr"),
    "frame_owner": (13, "interpreter_frame.owner"),
    "frame_copy_index": (14, "interpreter_frame.tlbc_index"),
    "object_type": (13, "pyobject.ob_type"),
    "code_size": (13, "code_object.co_code_adaptive"),
    "code_name": (13, "code_object.qualname"),
    "code_file": (13, "code_object.filename"),
    "code_lines": (13, "code_object.linetable"),
    "code_first_line": (13, "code_object.firstlineno"),
    "code_copies": (14, "code_object.co_tlbc"),
    "bytes_data": (13, "bytes_object.ob_sval"),
    "text_length": (13, "unicode_object.length"),
    "text_state": (13, "unicode_object.state"),
    "text_ascii_data": (13, "unicode_object.asciiobject_size"),
}

PROLOGUE = r"""
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <internal/pycore_pystate.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#ifdef Py_GIL_DISABLED
#define IF_FREE_THREADED(value) (value)
#else
#define IF_FREE_THREADED(value) 0
#endif

#define STATE_BIT(member) ({ \
        PyASCIIObject text = { .state.member = 1 }; \
        unsigned state; \
        memcpy(&state, &text.state, sizeof state); \
        __builtin_ctz(state); \
})
"""

Values = dict[str, int]


def evaluate(include: Path, expressions: dict[str, str], *flags: str) -> Values:
    lines = "".join(f'printf("%zu\\n", (size_t) ({each}));\n' for each in expressions.values())
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "layout")
        compiler = [
            "cc",
            "-w",
            *flags,
            f"-I{include}",
            f"-I{include}/internal",
            "-xc",
            "-",
            "-o",
            str(program),
        ]
        subprocess.run(compiler, input=f"{PROLOGUE}int main(void) {{\n{lines}}}\n", text=True, check=True)
        output = subprocess.run([program], stdout=subprocess.PIPE, check=True).stdout
    return dict(zip(expressions, map(int, output.split()), strict=True))


def minor_of(include: Path) -> int:
    (minor,) = re.findall(r"#define PY_MINOR_VERSION\s+(\d+)", (include / "patchlevel.h").read_text())
    return int(minor)


def layout(include: Path, minor: int, is_free_threaded: bool) -> Values:
    expressions = {"minor": str(minor), "is_free_threaded": str(int(is_free_threaded))}
    for member, history in MEMBERS.items():
        known = [expression for since, expression in history.items() if since <= minor]
        if known and known[-1]:
            expressions[member] = known[-1]
    return evaluate(include, expressions, *(["-DPy_GIL_DISABLED=1"] if is_free_threaded else []))


def table_places(include: Path, minor: int) -> Values:
    fields = {member: field for member, (since, field) in TABLE.items() if since <= minor}
    places = {member: f"offsetof(_Py_DebugOffsets, {field})" for member, field in fields.items()}
    return evaluate(include, {"minor": str(minor), **places})


def keep(rows: dict[tuple[int, bool], Values], key: tuple[int, bool], values: Values, include: Path) -> None:
    earlier = rows.setdefault(key, values)
    if changes := {name: (earlier[name], value) for name, value in values.items() if value != earlier[name]}:
        sys.exit(f"{include} differs from another release of 3.{key[0]}: {changes}")


def array(name: str, rows: dict[tuple[int, bool], Values]) -> str:
    text = f"static const struct python_layout {name}[] = {{\n"
    for _, values in sorted(rows.items()):
        members = " ".join(f".{each}={value}," for each, value in values.items() if value)
        text += (
            textwrap.fill(f"{{ {members} }},", 110, initial_indent=8 * " ", subsequent_indent=10 * " ") + "\n"
        )
    return text + "};"


def main(includes: list[Path]) -> None:
    layouts: dict[tuple[int, bool], Values] = {}
    places: dict[tuple[int, bool], Values] = {}
    for include in includes:
        minor = minor_of(include)
        for is_free_threaded in (False, True) if minor >= FIRST_FREE_THREADED else (False,):
            keep(layouts, (minor, is_free_threaded), layout(include, minor, is_free_threaded), include)
        if minor >= FIRST_WITH_TABLE:
            keep(places, (minor, False), table_places(include, minor), include)

    print("/* The layouts of CPython. Made by tools/python_layouts.py: do not edit. */")
    print('#pragma once\n\n#include "bpf/python-layout.h"\n\n// clang-format off')
    print(array("python_layouts", layouts))
    print("\n/* Where _Py_DebugOffsets holds each member; 0 for those that it lacks. */")
    print(array("python_table_places", places))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main([Path(each) for each in sys.argv[1:]])
