"""No profile makes its reader crash, hang or take memory without bound."""

from convert import lined_traces, profiles
from harness import fuzz


def test_readers_of_pprof_speedscope_and_chromium_survive_fuzzing(tracectl, tmp_path):
    (seeds := tmp_path / "seeds").mkdir()
    trace = lined_traces.shop().save(tmp_path / "trace")
    for name in "speedscope", "chromium":
        tracectl("convert", trace, "--format", name, "-o", seeds / name)
    (seeds / "packed").write_bytes(profiles.pprof())
    (seeds / "unpacked").write_bytes(profiles.pprof(("a/count", "growth/bytes"), default="a", packed=False))
    (seeds / "sampled").write_text(profiles.speedscope(profiles.sampled("none", 1.5, 2)))
    (seeds / "evented").write_text(profiles.speedscope(profiles.evented("seconds", 0, 1, 2.5)))
    fuzz.run("input", seeds)


def test_readers_of_stack_counts_survive_fuzzing(tmp_path):
    for index, text in enumerate([*profiles.STACK_COUNTS, profiles.BCC_OFF_CPU, "@growth[\n f\n]: 1\n"]):
        (tmp_path / str(index)).write_text(text)
    fuzz.run("input", tmp_path)
