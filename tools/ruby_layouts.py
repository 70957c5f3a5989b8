#!/usr/bin/env python3
"""Writes where Ruby keeps things, as two C headers, from the headers of each series of Ruby.

    tools/ruby_layouts.py 3.1=/usr/include:ruby-3.1.2 3.3=/opt/ruby-3.3/include:ruby-3.3.8 ...

Each argument is a series, the `include` folder of an installed Ruby, and the source tree of a release, which
has the private headers. Give a series more than once to check that its releases agree.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

Series = tuple[int, int]
ROOT = Path(__file__).resolve().parent.parent

# The same in every series, so the walker has them as constants.
FIXED = {
    "TYPE_MASK": "RUBY_T_MASK",
    "TYPE_CLASS": "RUBY_T_CLASS",
    "TYPE_MODULE": "RUBY_T_MODULE",
    "TYPE_STRING": "RUBY_T_STRING",
    "TYPE_ARRAY": "RUBY_T_ARRAY",
    "TYPE_SYMBOL": "RUBY_T_SYMBOL",
    "TYPE_MOVED": "RUBY_T_MOVED",
    "INTERNAL_MASK": "RUBY_T_MASK | IMEMO_MASK << RUBY_FL_USHIFT",
    "INTERNAL_ISEQ": "RUBY_T_IMEMO | imemo_iseq << RUBY_FL_USHIFT",
    "INTERNAL_METHOD": "RUBY_T_IMEMO | imemo_ment << RUBY_FL_USHIFT",
    "INTERNAL_SVAR": "RUBY_T_IMEMO | imemo_svar << RUBY_FL_USHIFT",
    "STRING_ON_HEAP": "RSTRING_NOEMBED",
    "ARRAY_EMBEDDED": "RARRAY_EMBED_FLAG",
    "ARRAY_LENGTH_SHIFT": "RARRAY_EMBED_LEN_SHIFT",
    "ARRAY_ITEMS": "offsetof(struct RArray, as.ary)",
    "ARRAY_LENGTH": "offsetof(struct RArray, as.heap.len)",
    "ARRAY_POINTER": "offsetof(struct RArray, as.heap.ptr)",
    "STRING_POINTER": "offsetof(struct RString, as.heap.ptr)",
    "STRING_LENGTH": "offsetof(struct RString, as.heap.ptr) - sizeof(long)",
    "STATIC_SYMBOL": "RUBY_SYMBOL_FLAG",
    "STATIC_SYMBOL_SHIFT": "RUBY_SPECIAL_SHIFT",
    "ID_SHIFT": "RUBY_ID_SCOPE_SHIFT",
    "CONTEXT_STACK": "offsetof(rb_execution_context_t, vm_stack)",
    "CONTEXT_STACK_WORDS": "offsetof(rb_execution_context_t, vm_stack_size)",
    "CONTEXT_FRAME": "offsetof(rb_execution_context_t, cfp)",
    "FRAME_PC": "offsetof(rb_control_frame_t, pc)",
    "FRAME_ISEQ": "offsetof(rb_control_frame_t, iseq)",
    "FRAME_ENVIRONMENT": "offsetof(rb_control_frame_t, ep)",
    "MAGIC_MASK": "VM_FRAME_MAGIC_MASK",
    "MAGIC_METHOD": "VM_FRAME_MAGIC_METHOD",
    "MAGIC_BLOCK": "VM_FRAME_MAGIC_BLOCK",
    "MAGIC_CLASS": "VM_FRAME_MAGIC_CLASS",
    "MAGIC_TOP": "VM_FRAME_MAGIC_TOP",
    "MAGIC_CFUNC": "VM_FRAME_MAGIC_CFUNC",
    "MAGIC_IFUNC": "VM_FRAME_MAGIC_IFUNC",
    "MAGIC_EVAL": "VM_FRAME_MAGIC_EVAL",
    "MAGIC_RESCUE": "VM_FRAME_MAGIC_RESCUE",
    "MAGIC_DUMMY": "VM_FRAME_MAGIC_DUMMY",
    "FLAG_FINISH": "VM_FRAME_FLAG_FINISH",
    "FLAG_LOCAL": "VM_ENV_FLAG_LOCAL",
    "SVAR_METHOD": "offsetof(struct vm_svar, cref_or_me)",
    "METHOD_DEFINITION": "offsetof(rb_callable_method_entry_t, def)",
    "METHOD_OWNER": "offsetof(rb_callable_method_entry_t, owner)",
    "DEFINITION_CODE": "offsetof(rb_method_definition_t, body)",
    "DEFINITION_ID": "offsetof(rb_method_definition_t, original_id)",
    "DEFINITION_SERIAL": "offsetof(rb_method_definition_t, method_serial)",
    "ISEQ_BODY": "offsetof(rb_iseq_t, body)",
    "BODY_WORDS": "offsetof(Body, iseq_size)",
    "BODY_CODE": "offsetof(Body, iseq_encoded)",
    "BODY_PATH": "offsetof(Body, location.pathobj)",
    "BODY_BASE_LABEL": "offsetof(Body, location.base_label)",
    "BODY_LABEL": "offsetof(Body, location.label)",
}

# A field's expression, by the first series that it holds for. It is 0 before the first.
VARYING: dict[str, dict[Series, str]] = {
    "context_thread": {(2, 7): "offsetof(rb_execution_context_t, thread_ptr)"},
    "context_native_start": {(2, 7): "offsetof(rb_execution_context_t, machine.stack_start)"},
    "context_native_bytes": {(2, 7): "offsetof(rb_execution_context_t, machine.stack_maxsize)"},
    "thread_context": {(2, 7): "offsetof(rb_thread_t, ec)"},
    "thread_id": {(2, 7): "offsetof(rb_thread_t, thread_id)", (3, 0): "0"},
    "frame_bytes": {(2, 7): "sizeof(rb_control_frame_t)"},
    "body_lines": {(2, 7): "offsetof(Body, insns_info.body)"},
    "body_line_count": {(2, 7): "offsetof(Body, insns_info.size)"},
    "body_line_index": {(2, 7): "offsetof(Body, insns_info.succ_index_table)"},
    "body_method": {(2, 7): "offsetof(Body, local_iseq)"},
    "line_bytes": {(2, 7): "sizeof(struct iseq_insn_info_entry)"},
    "string_text": {(2, 7): "offsetof(struct RString, as)", (3, 2): "offsetof(struct RString, as.embed.ary)"},
    "string_length_shift": {(2, 7): "RSTRING_EMBED_LEN_SHIFT", (3, 2): "0"},
    "array_length_mask": {(2, 7): "RARRAY_EMBED_LEN_MASK >> RARRAY_EMBED_LEN_SHIFT"},
    "class_singleton": {(2, 7): "RUBY_FL_SINGLETON"},
    "class_extension": {(2, 7): "offsetof(struct RClass, ptr)", (3, 2): "0"},
    "class_variables": {
        (2, 7): "offsetof(rb_classext_t, iv_tbl)",
        (3, 2): "sizeof(struct RClass) + offsetof(rb_classext_t, iv_ptr)",
        (3, 3): "0",
    },
    "class_path": {(3, 3): "offsetof(struct RClass_and_rb_classext_t, classext.classpath)"},
    "class_attached": {
        (3, 3): "offsetof(struct RClass_and_rb_classext_t, classext.as.singleton_class.attached_object)"
    },
    "table_entries": {(2, 7): "offsetof(st_table, entries)", (3, 2): "0"},
    "table_bound": {(2, 7): "offsetof(st_table, entries_bound)", (3, 2): "0"},
    "vm_shapes": {(3, 2): "offsetof(rb_vm_t, shape_list)", (3, 3): "0"},
    "shape_bytes": {(3, 2): "sizeof(rb_shape_t)", (3, 3): "0"},
    "shape_id": {(3, 2): "offsetof(rb_shape_t, edge_name)", (3, 3): "0"},
    "shape_count": {(3, 2): "offsetof(rb_shape_t, next_iv_index)", (3, 3): "0"},
    "shape_parent": {(3, 2): "offsetof(rb_shape_t, parent_id)", (3, 3): "0"},
    "last_operator_id": {(2, 7): "tLAST_OP_ID"},
    "first_free_id": {(2, 7): "tNEXT_ID"},
    "attached_id": {(2, 7): "id__attached__", (3, 3): "0"},
}

PROBE = """
#include <stdio.h>
#include "ruby/ruby.h"
#include "internal.h"
#include "vm_core.h"
#include "iseq.h"
#if __has_include("internal/class.h")
#include "internal/class.h"
#endif
typedef struct rb_iseq_constant_body Body;
int main(void) {
"""


def evaluate(expressions: dict[str, str], include: Path, source: Path) -> dict[str, int]:
    public = [file.parent for file in include.rglob("ruby.h") if (file.parent / "ruby").is_dir()]
    configured = [file.parent.parent for file in include.rglob("ruby/config.h")]
    prints = "".join(f'printf("%ld\\n", (long) ({expression}));\n' for expression in expressions.values())
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder) / "probe"
        flags = [f"-I{path}" for path in (source, *public, *configured)]
        compiler = ["cc", "-w", "-D_GNU_SOURCE", "-O1", *flags, "-xc", "-", "-o", str(probe)]
        subprocess.run(compiler, input=f"{PROBE}{prints}}}\n", text=True, check=True)
        return dict(zip(expressions, map(int, subprocess.check_output([probe]).split()), strict=True))


def measure(series: Series, include: Path, source: Path) -> tuple[dict[str, int], dict[str, int]]:
    """The fixed values, and the varying ones."""
    varying = {
        name: next((text for first, text in reversed(choices.items()) if first <= series), "0")
        for name, choices in VARYING.items()
    }
    values = evaluate(FIXED | varying, include, source)
    return {name: values[name] for name in FIXED}, {name: values[name] for name in VARYING}


def require_equal(known: dict[str, int], found: dict[str, int], argument: str) -> None:
    if differing := [name for name in known if known[name] != found[name]]:
        sys.exit(f"{argument} differs in {', '.join(differing)}")


def write_header(path: str, subject: str, *lines: str) -> None:
    opening = f"/* {subject} Generated by tools/ruby_layouts.py, which explains the names. */\n#pragma once\n"
    (ROOT / path).write_text("\n".join((opening, *lines, "")))
    subprocess.run(["clang-format", "-i", ROOT / path], check=True)


def write_headers(fixed: dict[str, int], layouts: dict[Series, dict[str, int]]) -> None:
    def row(series: Series) -> str:
        fields = {"major": series[0], "minor": series[1]} | layouts[series]
        return "{" + ", ".join(f".{name} = {value}" for name, value in fields.items() if value) + "},"

    write_header(
        "bpf/ruby-series.h",
        "What all series of Ruby have in common on x86-64, and what they differ in.",
        "#include <linux/types.h>\n",
        "enum {",
        *(f"RUBY_{name} = {hex(value) if value > 1024 else value}," for name, value in fixed.items()),
        "};\n",
        "/* What a series does not have is 0. */",
        "struct ruby_series {",
        *(f"__u16 {name};" for name in ("major", "minor", *VARYING)),
        "};",
    )
    write_header(
        "daemon/runtimes/ruby/series.h",
        "The series of Ruby that are known.",
        '#include "bpf/ruby-series.h"\n',
        "static const struct ruby_series known_series[] = {",
        *map(row, sorted(layouts)),
        "};",
    )


def main(arguments: list[str]) -> None:
    if not arguments:
        sys.exit(__doc__)
    fixed: dict[str, int] = {}
    layouts: dict[Series, dict[str, int]] = {}
    for argument in arguments:
        name, folders = argument.split("=", 1)
        major, minor = map(int, name.split("."))
        its_fixed, layout = measure((major, minor), *map(Path, folders.split(":")))
        fixed = fixed or its_fixed
        require_equal(fixed, its_fixed, argument)
        require_equal(layouts.setdefault((major, minor), layout), layout, argument)
    write_headers(fixed, layouts)


if __name__ == "__main__":
    main(sys.argv[1:])
