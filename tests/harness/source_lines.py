"""Chains of inlined functions and lines: ours, and llvm-symbolizer's."""

import json
import random
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from harness import elves, needs
from harness.commands import Argument, Result, run
from harness.paths import BUILD


class Frame(NamedTuple):
    function: str  # empty in the outermost
    file: str
    line: int


Chains = dict[int, list[Frame]]


def addresses(file: Path, count: int) -> list[int]:
    """Of its functions' bytes, this many at most."""
    spans = sorted({(symbol.start, symbol.size) for symbol in elves.nm_functions(file)})
    every = sorted({address for start, size in spans for address in range(start, start + size)})
    return random.Random(1).sample(every, min(count, len(every)))


def ask(file: Path, queries: Iterable[str], *arguments: Argument, expect: int = 0) -> Result:
    stdin = "".join(f"{query}\n" for query in queries).encode()
    return run(BUILD / "tests/tools/list_lines", file, *arguments, stdin=stdin, expect=expect)


def parse(result: Result) -> Chains:
    chains: Chains = {}
    for row in result.stdout.splitlines():
        address, function, file, line = row.split("\t")
        chains.setdefault(int(address, 16), []).append(Frame(function, file, int(line)))
    return chains


def ours(file: Path, wanted: Iterable[int], *arguments: Argument) -> Chains:
    return parse(ask(file, map(hex, wanted), *arguments))


def _without_dots(path: str) -> str:
    return re.sub(r"(?<![^/])\./", "", re.sub("/+", "/", path))


def llvm(file: Path, wanted: Iterable[int]) -> Chains:
    symbolizer = (needs.program("llvm-symbolizer"), "--output-style=JSON", "--no-demangle", f"--obj={file}")
    output = run(*symbolizer, stdin="".join(f"{address:#x}\n" for address in wanted).encode()).stdout
    answers = [json.loads(row) for row in output.splitlines()]
    names = sorted({frame["FunctionName"] for answer in answers for frame in answer["Symbol"]})
    filtered = run("c++filt", "--no-params", "--no-verbose", stdin="\n".join([*names, ""]).encode()).stdout
    demangled = dict(zip(names, filtered.splitlines(), strict=True))

    chains: Chains = {}
    for answer in answers:
        chain = [
            Frame(
                demangled[frame["FunctionName"]].removeprefix("__GI_"),
                _without_dots(frame["FileName"]) if frame["Line"] else "",
                frame["Line"],
            )
            for frame in answer["Symbol"]
        ]
        if len(chain) > 1 or chain[0].line:
            chains[int(answer["Address"], 16)] = [*chain[:-1], chain[-1]._replace(function="")]
    return chains


def _agree(our: Frame, their: Frame) -> bool:
    """LLVM leaves out the scopes of a function that has no linkage name. In DWARF 5, it puts a unit's folder
    before itself if that is relative."""
    folder = their.file.removesuffix(our.file)
    return (
        our.line == their.line
        and (our.function == their.function or our.function.endswith(f"::{their.function}"))
        and (our.file == their.file or (folder.endswith("/") and our.file.startswith(folder)))
    )


def differences(our: Chains, their: Chains) -> dict[str, tuple[list[Frame], list[Frame]]]:
    pairs = {hex(key): (our.get(key, []), their.get(key, [])) for key in sorted(our | their)}
    return {key: (a, b) for key, (a, b) in pairs.items() if len(a) != len(b) or not all(map(_agree, a, b))}
