"""The daemon, whose converter can open no file, gives flame graphs too."""

import json

from harness import flame_graphs, speedscope, varlink


def test_svg_from_the_daemon_has_the_total_of_its_window(shares, tmp_path):
    result = shares.daemon.tracectl.json("export", *shares.window, "-o", tmp_path / "window.svg")
    figures = {name: text for name, text, _ in flame_graphs.still_of(tmp_path / "window.svg")}
    number, unit, _ = figures["all"].split()

    assert abs(float(number) * {"s,": 1e9, "ms,": 1e6}[unit] - result["totalNs"]) <= 1e6
    assert "shares!parse_json" in figures


def test_html_from_the_daemon_has_the_profile_inside(shares, tmp_path):
    env = {"NETTRACED_SPEEDSCOPE": str(speedscope.release_folder())}
    page = shares.daemon.tracectl("export", *shares.window, "--format", "html", "-o", "-", env=env).stdout
    profiles = json.loads(flame_graphs.profile_in(page))["profiles"]

    assert sum(sum(profile["weights"]) for profile in profiles) == shares.profile().total_ns


def test_client_that_asks_the_daemon_for_html_is_told_what_to_ask_for(shares, tmp_path):
    with (tmp_path / "out").open("wb") as file:
        parameters = {"output": 0, "format": "html"}
        reply = varlink.call(
            shares.daemon.socket, "io.nettraced.Recorder.Export", parameters, [file.fileno()]
        )

    assert reply["parameters"]["parameter"] == "format"
    assert "speedscope or svg" in reply["parameters"]["message"]
