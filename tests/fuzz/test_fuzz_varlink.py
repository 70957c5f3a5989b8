"""Nothing that a client sends makes the parser of calls crash, hang or leak."""

from harness import fuzz, varlink

SELECTION = {"since": "5min ago", "until": "@1766632200.5", "pids": [1, 2], "units": ["a"], "comms": ["*"]}


def test_varlink_parser_survives_fuzzing(tmp_path):
    export = {**SELECTION, "output": 0, "format": "pprof", "by": "all", "maxSize": "1M", "time": "wall"}
    (tmp_path / "export").write_bytes(varlink.encode("Export", export))
    (tmp_path / "pipelined").write_bytes(
        varlink.encode("Report", {"last": "1h 30min", "limit": 3, "inclusive": True, "folds": ["é"]})
        + varlink.encode(
            "Report", {"focus": ["a"], "ignore": ["b"], "callers": "c", "tree": True, "lines": "*"}
        )
        + varlink.encode("Events", {**SELECTION, "names": ["cpu"], "json": True})
    )
    fuzz.run("varlink", tmp_path)
