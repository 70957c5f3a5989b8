"""No events of heaps crash or hang the job that sums them."""

from pathlib import Path

from convert.test_heaps import ENDED, LEFT, Heap, chunk
from harness import fuzz


def test_allocated_and_live_survive_fuzzing(tmp_path: Path) -> None:
    trace = chunk()
    first, second = Heap(trace), Heap(trace, key=2)
    first.tell(1)
    first.allocate(2, 1, 100, "main", "leak", "operator new(unsigned long)")
    first.allocate(3, 2, 20, "main")
    first.allocate(4, 0, 20, "main")
    first.frees += 1
    first.free(5, 2, is_unseen=True)
    first.tell(6, ENDED)
    trace.loss(7, "ring-full", 3)
    second.allocate(8, 1, 5, "main")
    second.tell(9, LEFT)
    trace.value_type(1, "allocated", "bytes")
    trace.value(10, 1, 20, "main")
    trace.save(tmp_path / "trace")
    fuzz.run("heaps", tmp_path)
