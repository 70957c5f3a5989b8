"""No trace of the .NET runtime crashes its reader, hangs it or takes all memory."""

from pathlib import Path

from convert.runtime_traces import reusing_trace, shop_trace
from harness import fuzz


def test_runtime_trace_reader_survives_fuzzing(tmp_path: Path) -> None:
    shop = shop_trace()
    shop.sequence_point(30)
    shop.drop_samples(3)
    shop.sample(31, 0x1010, managed=False)
    (tmp_path / "shop").write_bytes(shop.finished())
    (tmp_path / "reusing").write_bytes(reusing_trace().finished())
    (tmp_path / "joined").write_bytes(shop.finished() + reusing_trace().finished()[:-200])
    fuzz.run("input", tmp_path)
