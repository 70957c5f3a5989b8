"""No answer of a converter makes `diff` crash."""

from pathlib import Path

from harness import fuzz


def test_stack_table_reader_survives_fuzzing(tmp_path: Path) -> None:
    names = b"\2" + b"\3app" + b"\10app!main"
    (tmp_path / "table").write_bytes(names + bytes([7, 2, 5, 1, 2, 0, 1]) + bytes([9, 1, 9, 0, 1, 1]))
    fuzz.run("stack_table", tmp_path)
