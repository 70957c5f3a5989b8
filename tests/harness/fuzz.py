"""Builds and runs the libFuzzer targets of tests/fuzz."""

import fcntl
import functools
import os
import re
from pathlib import Path

from harness import commands, needs
from harness.paths import BUILD, ROOT

_FOLDER = BUILD / "fuzz"
_SECONDS = int(os.environ.get("NETTRACED_FUZZ_SECONDS", "3"))
_BUILD_TIMEOUT_S = 900
# An input takes milliseconds, so only a hang reaches this, even on a busy machine.
_INPUT_TIMEOUT_S = 20
_MEMORY_MB = 1024
_ALLOCATION_MB = 300
_OPTIONS = (
    "-Dfuzz=true",
    "-Doptimization=1",
    "-Db_sanitize=address,undefined",
    "-Db_lundef=false",
    "-Dc_args=-fsanitize=fuzzer-no-link -fno-sanitize-recover=all",
)


@functools.cache
def build(name: str) -> Path:
    """All targets share one instrumented build of the project's libraries."""
    compiler = needs.program("clang")
    with (BUILD / "fuzz.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (_FOLDER / "build.ninja").exists():
            commands.run("meson", "setup", *_OPTIONS, _FOLDER, ROOT, env={"CC": compiler})
        # Its many jobs would crowd out the tests beside it.
        ninja = ("nice", "-n", 5, "ninja", "-C", _FOLDER)
        commands.run(*ninja, f"tests/fuzz/fuzz_{name}", timeout_s=_BUILD_TIMEOUT_S)
    return _FOLDER / "tests" / "fuzz" / f"fuzz_{name}"


def run(name: str, seeds_folder: Path) -> None:
    """Runs tests/fuzz/fuzz_NAME.c, which adds to the seeds. An input that fails stays in the build folder."""
    seed_count = len(list(seeds_folder.iterdir()))
    assert seed_count > 0, f"{seeds_folder} holds no seeds"
    result = commands.run(
        build(name),
        f"-max_total_time={_SECONDS}",
        # A brief run repeats itself, so that it fails for a change and not by chance. Seed 0 is a random one.
        f"-seed={int('NETTRACED_FUZZ_SECONDS' not in os.environ)}",
        f"-timeout={_INPUT_TIMEOUT_S}",
        f"-rss_limit_mb={_MEMORY_MB}",
        f"-malloc_limit_mb={_ALLOCATION_MB}",
        f"-artifact_prefix={_FOLDER}/{name}-",
        seeds_folder,
        env={"ASAN_OPTIONS": "quarantine_size_mb=64", "UBSAN_OPTIONS": "print_stacktrace=1"},
        timeout_s=_SECONDS + commands.TIMEOUT_S,
    )
    done = re.search(r"^Done (\d+) runs", result.stderr, re.MULTILINE)
    assert done, result.stderr
    assert int(done[1]) >= seed_count, result.stderr
