"""Writes daemon/runtimes/php/layouts.c to standard output, from the headers of each version of PHP.

A folder is one that `php-config --include-dir` names, of a 64-bit release build without thread safety.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# The members of struct php_offsets.
OFFSETS = {
    "current_frame": "offsetof(zend_executor_globals, current_execute_data)",
    "error_jump": "offsetof(zend_executor_globals, bailout)",
    "frame_op": "offsetof(zend_execute_data, opline)",
    "frame_generator": "offsetof(zend_execute_data, return_value)",
    "frame_function": "offsetof(zend_execute_data, func)",
    "frame_object": "offsetof(zend_execute_data, This.value.obj)",
    "frame_flags": "offsetof(zend_execute_data, This.u1.type_info)",
    "frame_caller": "offsetof(zend_execute_data, prev_execute_data)",
    "function_flags": "offsetof(zend_function, common.fn_flags)",
    "function_name": "offsetof(zend_function, common.function_name)",
    "function_class": "offsetof(zend_function, common.scope)",
    "function_handler": "offsetof(zend_internal_function, handler)",
    "function_module": "offsetof(zend_internal_function, module)",
    "function_ops": "offsetof(zend_op_array, opcodes)",
    "function_op_count": "offsetof(zend_op_array, last)",
    "function_file": "offsetof(zend_op_array, filename)",
    "function_lines": "offsetof(zend_op_array, line_start)",
    "op_operand": "offsetof(zend_op, extended_value)",
    "op_line": "offsetof(zend_op, lineno)",
    "op_code": "offsetof(zend_op, opcode)",
    "class_name": "offsetof(zend_class_entry, name)",
    "generator_frame": "offsetof(zend_generator, execute_data)",
    "generator_delegate": "offsetof(zend_generator, node.parent)",
    "generator_delegator_count": "offsetof(zend_generator, node.children)",
    "generator_delegator": "offsetof(zend_generator, ONLY_CHILD)",
    "generator_placeholder": "offsetof(zend_generator, execute_fake)",
}
FLAGS = {
    "entry_flag": "ZEND_CALL_TOP",
    "trampoline_flag": "ZEND_ACC_CALL_VIA_TRAMPOLINE",
    "closure_flag": "ZEND_ACC_CLOSURE",
    "first_frameless_op": "FIRST_FRAMELESS_OP",
}

# What bpf/php-layout.h takes to be the same in every version.
CONSTANTS = (
    "PHP_INTERNAL_FUNCTION == ZEND_INTERNAL_FUNCTION",
    "PHP_USER_FUNCTION == ZEND_USER_FUNCTION",
    "PHP_EVAL_CODE == ZEND_EVAL_CODE",
    "PHP_OP_BYTES == sizeof(zend_op)",
    "PHP_FRAME_BYTES == offsetof(zend_execute_data, prev_execute_data) + 8",
    "PHP_STRING_HASH == offsetof(zend_string, h)",
    "PHP_STRING_SIZE == offsetof(zend_string, len)",
    "PHP_STRING_TEXT == offsetof(zend_string, val)",
    "offsetof(zend_internal_function, module) < offsetof(zend_op_array, line_start)",
    "offsetof(zend_op_array, filename) < offsetof(zend_op_array, line_start)",
    "offsetof(zend_op_array, opcodes) < offsetof(zend_op_array, line_start)",
    "offsetof(zend_op_array, line_end) == offsetof(zend_op_array, line_start) + 4",
    "sizeof(void *) == 8 && !ZEND_DEBUG && !USING_ZTS",
)

PREAMBLE = """
#include "php.h"
#include "zend_generators.h"
#include "bpf/php-layout.h"

#if PHP_VERSION_ID >= 80100
#define ONLY_CHILD node.child.single
#else
#define ONLY_CHILD node.child.single.child
#endif

#if PHP_VERSION_ID >= 80400
#define FIRST_FRAMELESS_OP ZEND_FRAMELESS_ICALL_0
_Static_assert(ZEND_FRAMELESS_ICALL_3 - ZEND_FRAMELESS_ICALL_0 + 1 == PHP_FRAMELESS_OPS, "");
#else
#define FIRST_FRAMELESS_OP 0
#endif
"""


def measure(folder: Path) -> dict[str, int]:
    values = {"major": "PHP_MAJOR_VERSION", "minor": "PHP_MINOR_VERSION", "api": "ZEND_MODULE_API_NO"}
    values |= OFFSETS | FLAGS
    checks = "".join(f'_Static_assert({constant}, "");\n' for constant in CONSTANTS)
    prints = "".join(f'printf("%lu\\n", (unsigned long) ({value}));\n' for value in values.values())
    includes = [f"-I{path}" for path in (folder / "main", folder / "Zend", folder / "TSRM", folder, ROOT)]

    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch) / "measure"
        compiler = ("cc", "-w", "-D_GNU_SOURCE", "-O1", *includes, "-x", "c", "-", "-o", str(program))
        source = f"{PREAMBLE}{checks}int main(void) {{\n{prints}}}\n"
        subprocess.run(compiler, input=source, text=True, check=True)
        return dict(zip(values, map(int, subprocess.check_output(program).split()), strict=True))


def row(found: dict[str, int]) -> str:
    members = "".join(f"{' ' * 24}.{name} = {found[name]},\n" for name in OFFSETS | FLAGS)
    return (
        "        {\n"
        f'                "{found["major"]}.{found["minor"]}",\n'
        f"                {found['api']},\n"
        f"                {{\n{members}                }},\n"
        "        },\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    versions = sorted(map(measure, parser.parse_args().folders), key=lambda found: found["api"])
    sys.stdout.write(
        "/* Generated by tools/php_layouts.py. */\n"
        '#include "daemon/runtimes/php/layouts.h"\n\n'
        f"const PhpVersion php_versions[] = {{\n{''.join(map(row, versions))}}};\n\n"
        "const size_t php_version_count = ELEMENTSOF(php_versions);\n"
    )


if __name__ == "__main__":
    main()
