"""The config file, as people write it."""

import pytest

from harness.commands import run
from harness.daemon import Daemon

TEXT = (
    "# Ours\n[Recorder]\nFrequency = 49\n\n; two lines add up\nUnits=a.service, b\nUnit=c\nAttachDotnet=OFF\n"
)


@pytest.fixture
def configured(new_folder):
    def make(content):
        daemon = Daemon(new_folder())
        daemon.config.write_bytes(content)
        return daemon

    return make


@pytest.mark.parametrize(
    "content",
    [TEXT.encode(), TEXT.replace("\n", "\r\n").encode(), TEXT.encode("utf-8-sig"), TEXT.rstrip().encode()],
    ids=["plain", "CRLF", "byte-order mark", "no last line break"],
)
def test_settings_are_read_with_their_source(configured, content):
    with configured(content) as daemon:
        settings = {each["name"]: (each["value"], each["source"]) for each in daemon.status()["settings"]}

    assert settings["Frequency"] == ("49", "config")
    assert settings["Units"] == ("a.service b c", "config")
    assert settings["AttachDotnet"] == ("no", "config")
    assert settings["Backend"] == ("auto", "default")
    assert "warning" not in daemon.log


def test_unknown_key_warns_with_file_and_line(configured):
    with configured(b"Frequency=49\nFrequenzy=50\n") as daemon:
        assert daemon.status()["frequency"] == 49
    assert f'{daemon.config}:2: there is no key "Frequenzy". Did you mean Frequency?' in daemon.log


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"Dotnet=exception\n", "Did you mean exceptions?"),
        (b"\nFrequency=fast\n", ':2: Frequency cannot be "fast"'),
        (b"Frequency=0\n", "from 1 to 20000"),
        (b"Pids=,\n", ":1: Pids cannot be"),
        (b"Units=web # the front end\n", ":1: Units cannot be"),
        (b'Units="web"\n', "with no quotes"),
        ("Units=web\u00a0db\n".encode(), ":1: Units cannot be"),
        (b"Frequency 99\n", "write Key=Value"),
        (TEXT.encode("utf-16"), "Save it as UTF-8"),
        (b"# a comment\rUnits=web\r", ":1: a line ends in a bare CR"),
    ],
)
def test_bad_config_is_refused_with_its_place_and_remedy(configured, content, message):
    daemon = configured(content)
    refusal = run(*daemon.command, expect=1)
    assert str(daemon.config) in refusal.stderr
    assert message in refusal.stderr
