"""No input makes a reader of names crash, hang or take memory without bound."""

from harness import fuzz, workloads


def test_elf_reader_survives_fuzzing(tmp_path):
    workloads.compile_to(tmp_path, "shares", sanitize=False)
    fuzz.run("elf", tmp_path)
