"""What users see of an interpreted program: its modules, its label, and its frames in every output."""

import json
import re
import shutil

import pytest

from convert import outputs
from harness import needs, pprof, traceevent
from harness.commands import run
from harness.daemon import Daemon
from harness.fuse import Fuse
from harness.ingest_server import IngestServer
from harness.interpreters import is_in_order
from harness.recording import Recording
from harness.stacks import TRUNCATED
from harness.workloads import FRAME_POINTERS, SOURCES, Workload

PYTHON = "/usr/bin/python3"
SERVE, CHECK_OUT = "serve.py!serve", "app/views.py!Cart.check_out"
TOTAL, TAX, SPIN = "app/views.py!Cart.total", "app/views.py!Cart.tax", "app/views.py!spin"
ADDING = (SERVE, CHECK_OUT, TOTAL, SPIN)
# With no bytecode files, and none of the site's start-up.
QUICKLY = (PYTHON, "-BS")


def is_the_interpreters(frame):
    return re.match(r"python3[.\d]*!", frame) is not None


def deploy(folder):
    return shutil.copytree(SOURCES / "shop", folder)


def line_of(file, text):
    return 1 + next(number for number, line in enumerate(file.read_text().splitlines()) if text in line)


@pytest.fixture(scope="module")
def release(new_folder):
    return deploy(new_folder() / "releases" / "20261231")


@pytest.fixture(scope="module")
def shop(release, new_folder):
    needs.root("sampling")
    command = (
        "env",
        "TOKEN=hidden-variable",
        *QUICKLY,
        "-X",
        "hidden-option",
        release / "serve.py",
        "hidden-word",
    )
    with Daemon(new_folder(), Backend="bpf") as daemon:
        with Workload(*command) as workload:
            recording = Recording.make(daemon, workload, cpu_ms=1000)
        yield recording


def export(shop, path, *flags):
    shop.daemon.tracectl("export", *shop.window, *flags, "-o", path)
    return path


def test_interpreter_is_folded_and_libraries_stay(shop):
    profile = shop.profile()
    native = shop.daemon.tracectl.folded("export", *shop.window, "--native")

    assert profile.percent(*ADDING) == pytest.approx(20, abs=5)
    whole = [stack for stack in profile.stacks if SERVE in stack and TRUNCATED not in stack]
    assert not [frame for stack in whole for frame in stack if is_the_interpreters(frame)]
    assert any(
        re.search(r"Cart\.digest;_hashlib[^;]*;.*libcrypto", ";".join(stack)) for stack in profile.stacks
    )
    assert native.total_ns == profile.total_ns
    assert all(any(map(is_the_interpreters, stack)) for stack in native.stacks if SERVE in stack)
    assert sum(
        ns for stack, ns in native.stacks.items() if is_in_order(stack, *ADDING)
    ) == profile.inclusive_ns(*ADDING)


def test_late_names_change_no_folding(shop, tmp_path, private_symbol_cache):
    for flags in ((), ("--native",)):
        with_symbols = shop.daemon.tracectl.folded("export", *shop.window, *flags, "--symbols", tmp_path)
        assert with_symbols == shop.daemon.tracectl.folded("export", *shop.window, *flags)


def test_folded_frames_bring_no_advice(shop):
    def unnamed(*flags):
        modules = shop.daemon.tracectl.json("report", *shop.window, *flags)["quality"]["modules"]
        return sum(each["unnamedFrames"] for each in modules if each["name"].startswith("python3"))

    assert unnamed() <= unnamed("--native") / 50


@pytest.mark.parametrize("kind", ["speedscope", "chromium", "folded"])
def test_frames_reach_each_format(shop, tmp_path, kind):
    stacks = outputs.stacks(export(shop, tmp_path / f"out{outputs.SUFFIXES[kind]}"))

    found = sum(weight for stack, weight in stacks.items() if ";".join(ADDING) in ";".join(stack))
    assert found == pytest.approx(shop.profile().inclusive_ns(*ADDING), rel=0.01)


def test_files_and_lines_reach_speedscope_and_pprof(shop, release, tmp_path):
    views = release / "app" / "views.py"
    line = line_of(views, "def total") + 1

    frames = json.loads(export(shop, tmp_path / "out.speedscope.json").read_text())["shared"]["frames"]
    assert [frame["file"] for frame in frames if frame["name"] == TOTAL] == [str(views)]
    assert [frame["line"] for frame in frames if frame["name"] == TOTAL] in ([line], [line - 1])

    stacks = pprof.read_lines(export(shop, tmp_path / "out.pb.gz"))
    calls = [(CHECK_OUT, line_of(views, "self.total(")), (TOTAL, line), (SPIN, line_of(views, "sum("))]
    places = [pprof.Place(name, str(views), number) for name, number in calls]
    assert sum(ns for stack, ns in stacks.items() if is_in_order(stack, *places)) > 0.15 * stacks.total()


@pytest.mark.lengthy
def test_traceevent_finds_frames_files_and_lines_in_chunks(shop, release, tmp_path):
    run("zstd", "-d", "--output-dir-flat", tmp_path, *shop.daemon.closed_chunks())
    chunks = sorted(tmp_path.glob("*.nettrace"))
    views = release / "app" / "views.py"

    samples = traceevent.samples(*chunks)
    adding = [each for each in samples if any(frame.endswith("!Cart.total") for frame in each.stack)]
    assert len(adding) / len(samples) == pytest.approx(0.2, abs=0.05)

    events = traceevent.events("with-stacks", 10_000, *chunks)
    assert ("app/views.py", "Cart.total", str(views), line_of(views, "def total") + 1) in {
        tuple(event["fields"][name] for name in ("Module", "Function", "File", "Line"))
        for event in events
        if event["name"] == "Location"
    }


def test_push_sends_folded_stacks(shop, tmp_path):
    with IngestServer() as server:
        shop.daemon.tracectl("push", "--url", server.url, "--cursor", tmp_path / "cursor", "--once")

    stacks = []
    for upload in server.taken:
        (tmp_path / "body").write_bytes(upload.body)
        stacks += [[place.function for place in stack] for stack in pprof.read_lines(tmp_path / "body")]
    stacks = [stack for stack in stacks if TOTAL in stack and TRUNCATED not in stack]
    assert stacks
    assert not any(is_the_interpreters(frame) for stack in stacks for frame in stack)


def test_process_is_labelled_by_its_script_and_selected_by_its_program_too(shop):
    whole = shop.daemon.tracectl.json("report", *shop.window)
    assert [process["name"] for process in whole["processes"]] == ["serve.py"]

    for name in ("serve.py", "python3"):
        assert (
            shop.daemon.tracectl.json("report", *shop.window, "--comm", name)["samples"] == whole["samples"]
        )


def test_no_value_and_no_argument_reaches_the_store(shop):
    stored = run("zstd", "-dc", *shop.daemon.closed_chunks()).stdout_bytes

    assert b"Cart.digest" in stored
    assert b"hidden" not in stored
    assert "hidden" not in shop.daemon.log


def test_diff_sees_through_a_deploy_that_moves_the_folder_and_shifts_the_lines(
    shop, new_daemon, new_folder, tmp_path
):
    moved = deploy(new_folder() / "blue")
    views = moved / "app" / "views.py"
    views.write_text("\n" * 40 + views.read_text().replace("TOTAL_PART = 0.2", "TOTAL_PART = 0.6"))
    (moved.parent / "live").symlink_to(moved)
    with Workload(*QUICKLY, moved.parent / "live" / "serve.py") as workload:
        later = Recording.make(new_daemon(Backend="bpf"), workload, cpu_ms=1000)

    base, now = export(shop, tmp_path / "base.nettrace"), export(later, tmp_path / "now.nettrace")
    pairs = shop.daemon.tracectl("diff", now, "--base", base, "--format", "folded", "-o", "-").stdout
    rows = [line.rsplit(" ", 2) for line in pairs.splitlines()]

    def growth(frame):
        """Of its share, since a busy machine changes the rates."""
        shares = [
            sum(int(row[side]) for row in rows if frame in row[0].split(";"))
            / sum(int(row[side]) for row in rows)
            for side in (1, 2)
        ]
        return shares[1] / shares[0]

    assert [growth(frame) for frame in (CHECK_OUT, TOTAL, TAX)] == pytest.approx([1, 3, 1 / 3], rel=0.3)


def test_source_folder_that_hangs_holds_nothing_up(new_daemon, new_folder, cleanup):
    fuse = Fuse(new_folder, cleanup)
    deploy(fuse.source / "shop")
    workload, daemon = fuse.launch(*QUICKLY, fuse.mount / "shop" / "serve.py"), new_daemon(Backend="bpf")
    fuse.hang()

    recording = Recording.make(daemon, workload, cpu_ms=300)
    assert recording.profile().percent(SERVE, CHECK_OUT) > 90
    assert daemon.status()["lost"] == 0


def record(tracectl, folder, *command, **options):
    needs.root("sampling")
    flags = ("--backend", "bpf", "--frequency", 999, "--native", "-o", folder / "out.nettrace")
    tracectl("record", *flags, "--", *command, **options)
    return tracectl.folded("convert", folder / "out.nettrace")


def test_package_in_a_container_that_is_gone_keeps_its_name(tracectl, tmp_path):
    inside = f"""
        mount -t tmpfs app /mnt; cp -r {SOURCES}/shop/app /mnt/billing; cd /mnt
        echo 'from billing import views; views.spin(0.3)' >billing/job.py
        exec {PYTHON} -BSm billing.job hidden
    """
    profile = record(tracectl, tmp_path, "unshare", "--mount", "sh", "-ec", inside)

    assert {stack[0].split()[0] for stack in profile.stacks if "billing/views.py!spin" in stack} == {
        "billing.job"
    }


def test_odd_script_name_stays_one_frame(tracectl, new_folder):
    shown_names = {"größe 😀": "größe 😀", "a;b!c\n.py": "a:b!c\\x0a.py", "\udcff.py": "\ufffd.py"}
    folder = new_folder() / "my shop (1)"
    folder.mkdir()
    for name in shown_names:
        (folder / name).write_text("import time\nwhile time.process_time() < 0.3: pass\n")
    each = f'for script in *; do {PYTHON} -BS "$script"; done'
    profile = record(tracectl, folder.parent, "sh", "-ec", each, cwd=folder)

    for shown in shown_names.values():
        labels = [stack[0] for stack in profile.stacks if f"{shown}!<module>" in stack]
        assert labels, profile.frames
        assert all(label.startswith(shown) for label in labels)


def test_program_that_links_the_interpreter_in_keeps_its_own_functions(tracectl, tmp_path):
    library = needs.path("/usr/lib/x86_64-linux-gnu/libpython3.11.a", "libpython3-dev")
    host = tmp_path / "python_host"
    libraries = (library, "-lm", "-lz", "-lexpat")
    run("gcc", *FRAME_POINTERS, "-no-pie", "-rdynamic", "-o", host, SOURCES / "python_host.c", *libraries)
    script = "import ctypes\ndef show(): ctypes.CDLL(None).render_page(300)\nshow()"
    profile = record(tracectl, tmp_path, host, "hidden", env={"SCRIPT": script})

    order = ("python_host!run_script", "<string>!show", "python_host!render_page")
    stacks = [stack for stack in profile.stacks if is_in_order(stack, *order)]
    assert sum(profile.stacks[stack] for stack in stacks) > profile.total_ns / 2
    assert not [frame for stack in stacks for frame in stack if re.match("python_host!_?Py", frame)]
    assert {stack[0].split()[0] for stack in stacks} == {"python_host"}
