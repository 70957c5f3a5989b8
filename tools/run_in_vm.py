"""Runs a bash script as root in the test VM, in the checkout, with the built programs on PATH."""

import argparse
import shlex
import shutil
import sys
from pathlib import Path

from harness.kernels import KERNELS
from harness.paths import ROOT
from harness.vm import Vm


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev vm", description=__doc__)
    parser.add_argument("script", type=argparse.FileType(), help="a file, or - for standard input")
    parser.add_argument("--kernel", choices=KERNELS, default="6.12")
    parser.add_argument("--timeout", type=float, default=300, metavar="SECONDS")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="gets what the script leaves in $OUT")
    arguments = parser.parse_args()

    with Vm(arguments.kernel) as vm:
        out = vm.share / "out"
        out.mkdir()
        prelude = f"exec 2>&1; export OUT={shlex.quote(str(out))}; cd {shlex.quote(str(ROOT))}; "
        result = vm.run(prelude + arguments.script.read(), expect=None, timeout_s=arguments.timeout)
        if arguments.keep:
            shutil.copytree(out, arguments.keep, dirs_exist_ok=True)
    sys.stdout.buffer.write(result.stdout_bytes)
    return result.returncode


if __name__ == "__main__":
    sys.exit(main())
