"""The reader of portable PDBs agrees with System.Reflection.Metadata."""

import itertools
import re
import shutil
from pathlib import Path

import pytest

from harness import dotnet, needs
from harness.commands import run
from harness.paths import BUILD


def ask(pdb, queries=(), assembly=None, pdb_id=None):
    assembly = assembly or pdb.assembly
    text = "".join(f"{method} {start} {end[0] if end else start + 1}\n" for method, start, *end in queries)
    program = BUILD / "tests/tools/pdb_lines"
    result = run(program, pdb_id or pdb.id.hex(), assembly, assembly.with_suffix(".pdb"), stdin=text.encode())
    return result.stdout.splitlines()


def assert_agrees(pdb):
    """At each point, and just before the next."""
    expected = {(method, offset): place for method, offset, place in pdb.points}
    for (method, _, place), (next_method, next_offset, _) in itertools.pairwise(pdb.points):
        if method == next_method:
            expected[method, next_offset - 1] = place
    assert ask(pdb, expected) == list(expected.values())


@pytest.fixture(scope="module")
def own():
    folder = dotnet.build("Lines")
    beside, embedded = dotnet.read_pdbs(folder / "Lines.dll", folder / "EmbeddedLines.dll")
    assert not (folder / "EmbeddedLines.pdb").exists()
    return beside, embedded


def test_pdbs_beside_and_in_an_assembly_give_the_same_lines(own):
    places = {re.sub(r" .*/", " ", place) for _, _, place in own[0].points}
    assert {"100000 Größe.razor", "0 Program.cs"} <= places
    for pdb in own:
        assert_agrees(pdb)


def test_the_sdks_own_pdbs_give_the_same_lines():
    version, folder = re.findall(r"(\S+) \[(.*)\]", run(needs.program("dotnet"), "--list-sdks").stdout)[-1]
    holders = [path for path in sorted(Path(folder, version).glob("*.dll")) if b"MPDB" in path.read_bytes()]
    pdbs = dotnet.read_pdbs(*holders[:8])

    assert sum(len(pdb.points) for pdb in pdbs) > 10_000
    for pdb in pdbs:
        assert_agrees(pdb)


def test_what_is_no_method_or_no_statement_has_no_line(own):
    method, _, place = own[0].points[0]
    file = place.partition(" ")[2]
    assert ask(own[0], [(0, 0), (100_000, 0), (method, -1)]) == ["none", "none", f"0 {file}"]


def test_a_stretch_of_il_has_a_line_only_if_all_its_statements_have_that_one(own):
    pairs = [(one, other) for one, other in itertools.pairwise(own[0].points) if one[0] == other[0]]
    lengths = {one[:2]: other[1] - one[1] for one, other in pairs}
    expected = {}
    for (method, start, place), (_, next_start, next_place) in pairs:
        is_short = lengths.get((method, next_start), 3) <= 2
        is_one = is_short or next_place == place or next_place.startswith("0 ")
        expected[method, start, next_start + 1] = place if is_one else "0 " + place.partition(" ")[2]
    assert ask(own[0], expected) == list(expected.values())


def test_another_builds_pdb_is_refused(own):
    for pdb in own:
        assert ask(pdb, pdb_id="00" * 16) == ["ESTALE"]


def test_a_stale_pdb_beside_an_assembly_does_not_hide_the_one_in_it(own, tmp_path):
    beside, embedded = own
    assembly = Path(shutil.copy(embedded.assembly, tmp_path))
    shutil.copy(beside.assembly.with_suffix(".pdb"), assembly.with_suffix(".pdb"))
    method, offset, place = embedded.points[0]
    assert ask(embedded, [(method, offset)], assembly) == [place]


def test_what_is_no_pdb_is_refused(own, tmp_path):
    assembly = Path(shutil.copy(own[0].assembly, tmp_path))
    path = assembly.with_suffix(".pdb")
    assert ask(own[0], assembly=assembly) == ["ENOENT"]
    run("mkfifo", path)
    assert ask(own[0], assembly=assembly) == ["ENOENT"]
    path.unlink()
    path.write_bytes(own[0].assembly.with_suffix(".pdb").read_bytes()[:1000])
    assert ask(own[0], assembly=assembly) == ["EBADMSG"]
    run("truncate", "--size=1G", path)
    assert ask(own[0], assembly=assembly) == ["ENOBUFS"]
