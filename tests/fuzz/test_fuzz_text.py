"""No text makes its reader crash, hang or take memory without bound."""

from convert.dotnet_names import NAMES
from convert.perf_texts import THREE_SAMPLES, frame, record, switch
from harness import fuzz


def test_perf_script_reader_survives_fuzzing(tmp_path):
    texts = [
        "# ========\n" + THREE_SAMPLES + "app 100 5000.003000: PERF_RECORD_LOST lost 17\n",
        record(0, "f", event="cycles:u") + record(1, "f", period=None) + record(2, "f", period=None),
        switch(0, 100, 0, "wait") + switch(1, 0, 100, short=True) + "app 100 5001.0: PERF_RECORD_SWITCH IN\n",
        record(0, frame("_Z4betav"), frame("g", "inlined"), frame("void [A] B::C()", "/tmp/perf-1.map")),
        "   app 1 1.000000: 1 block:issue: 8,0 R () ffffffff8beead90 start (/lib/a-b.ko (deleted))\n",
        f"app    12    1000000 cpu-clock:\n{frame('f')}\n",
        f"\n{frame('f')}\n" * 2,
        record(0, "_$LT$a..B$GT$::f::h0123456789abcdef", event="cpu_atom/cycles:u/").replace("\t", ""),
        f"app  7 U     2026-01-02 03:04:05.6 {0x1234:16x} f (/a) ABI:2 AX:0x1{0:16x} 4K\n|3 code\n",
        "@[\n    f+1\n]: 1\n  a`f\n  1\n",
    ]
    for index, text in enumerate(texts):
        (tmp_path / str(index)).write_text(text)
    (tmp_path / "wide").write_text(record(0, "\N{CRAB}"), encoding="utf-16")
    fuzz.run("input", tmp_path)


def test_folded_reader_and_that_of_dotnet_names_survive_fuzzing(tmp_path):
    for index, name in enumerate(NAMES):
        (tmp_path / str(index)).write_text(name)
    (tmp_path / "ours").write_text("app;pool (7);[truncated];app!main;?!?;BLOCKED_TIME 1000000\n")
    (tmp_path / "others").write_text("# comment\r\njava;run (a.py:3);read_[k] 30\r\nidle 1.5e+01")
    fuzz.run("input", tmp_path)
