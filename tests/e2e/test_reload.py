"""Drop-ins add to the config, and a reload takes all of it or nothing."""

import os
import signal

import pytest

from harness.commands import run, wait_until


def settings_of(daemon):
    return {item["name"]: (item["value"], item["source"]) for item in daemon.status()["settings"]}


@pytest.fixture
def daemon(new_daemon):
    daemon = new_daemon()
    daemon.drop_ins = daemon.config.with_suffix(".conf.d")
    daemon.drop_ins.mkdir()
    return daemon


def test_drop_ins_override_the_file_in_the_order_of_their_names(daemon):
    daemon.config.write_text("Frequency=11\nMaxUse=1G\nKeepFree=5M\n")
    (daemon.drop_ins / "20-late.conf").write_text("Frequency=33\n")
    (daemon.drop_ins / "10-early.conf").write_text("[Recorder]\nFrequency=22\nMaxUse=2G\n")
    (daemon.drop_ins / "30-old.conf.dpkg-old").write_text("Frequency=44\n")
    daemon.terminate()
    daemon.launch()

    settings = settings_of(daemon)
    assert [settings[key][0] for key in ("Frequency", "MaxUse", "KeepFree")] == ["33", "2G", "5M"]


def test_sighup_changes_the_rate_of_a_recording_and_weights_stay_true(daemon, launch):
    workload = launch("shares")
    daemon.config.write_text("Frequency=499\n")
    daemon.tracectl("reload")
    daemon.tracectl("start", "--pid", workload.pid)
    slow_ns = workload.work(400, 499)

    daemon.config.write_text("Frequency=1999\n")
    os.kill(daemon.pid, signal.SIGHUP)
    wait_until(lambda: daemon.status()["frequency"] == 1999, "the reload")
    fast_ns = workload.work(400, 1999)

    report = daemon.tracectl.json("report")
    assert report["totalNs"] == pytest.approx(slow_ns + fast_ns, rel=0.1)
    assert report["samples"] == pytest.approx((slow_ns * 499 + fast_ns * 1999) / 1e9, rel=0.1)


def test_reload_leaves_alone_what_start_set_and_the_open_chunk(daemon, launch):
    workload = launch("shares")
    daemon.record(workload.pid, frequency_hz=777)
    daemon.config.write_text("Frequency=11\nMaxUse=1G\n")
    daemon.tracectl("reload")

    settings = settings_of(daemon)
    assert (settings["Frequency"], settings["MaxUse"]) == (("777", "start"), ("1G", "config"))
    assert settings["Pids"] == (str(workload.pid), "start")
    assert daemon.log.count("recording the processes in scope") == 1


def test_bad_file_is_named_and_leaves_the_old_settings_in_force(daemon):
    daemon.config.write_text("Frequency=11\n")
    (daemon.drop_ins / "site.conf").write_text("\nMaxUse=plenty\n")

    result = daemon.tracectl("reload", expect=1)
    assert f"{daemon.drop_ins}/site.conf:2: MaxUse" in result.stderr
    assert "old settings stay" in result.stderr
    assert settings_of(daemon)["Frequency"] == ("99", "default")


def test_message_that_repeats_is_limited(daemon):
    for _ in range(50):
        daemon.tracectl("reload")
    assert daemon.log.count("read the config again") == 30


def test_caller_of_a_reload_is_told_of_a_misspelt_key(daemon):
    daemon.config.write_text("MaxUs=1G\n")
    assert "unknown key" in daemon.tracectl("reload").stderr

    daemon.config.write_text("MaxUse=1G\n")
    assert daemon.tracectl("reload").stderr == ""


def test_daemon_that_cannot_resume_an_earlier_start_names_the_file_that_holds_it(daemon):
    daemon.tracectl("start", "--unit", f"absent-{daemon.pid}")
    daemon.terminate()
    daemon.config.write_text("Pids=4194303\n")
    saved = daemon.store / "started.conf"
    saved.write_text(saved.read_text().replace("Pids=\n", ""))

    refusal = run(*daemon.command, expect=1).stderr
    assert "no process 4194303" in refusal
    assert str(saved) in refusal
