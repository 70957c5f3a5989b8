"""PHP's functions are frames, from the command line, under a server and embedded."""

import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pytest

from harness import needs, php, pprof, stacks
from harness.commands import now, run, wait_until
from harness.daemon import Daemon
from harness.folded import Profile
from harness.interpreters import MIN_WHOLE_PERCENT, assert_shares, assert_whole_and_named, is_in_order
from harness.paths import ROOT
from harness.php import CALLERS, CART, TOTAL, TOUR, Php, Server
from harness.recording import Recording
from harness.stacks import TRUNCATED, HeldCommand
from harness.workloads import SOURCES, Workload

DEBIAN, DEBIAN_JIT, NEWEST, NEWEST_JIT = (
    Php(version, mode) for version in ("8.2", "8.5") for mode in ("plain", "tracing-jit")
)
TOUR_MS = 120


def is_php(frame):
    module = frame.partition("!")[0]
    return module.endswith(".php") or module == "php"


def callers_of(profile, callee, under):
    """The chains of PHP's frames from one function to the other, less those two."""
    chains = (tuple(filter(is_php, stack[1:])) for stack in profile.stacks)
    return {
        chain[chain.index(under) + 1 : chain.index(callee)]
        for chain in chains
        if is_in_order(chain, under, callee)
    }


def assert_complete(profile):
    """Names count where a script runs. As a stripped worker starts and ends, nothing folds its own frames."""

    def is_uncut(stack):
        return stack[1:2] != (TRUNCATED,)

    assert stacks.percent_of(profile, is_uncut) >= MIN_WHOLE_PERCENT, stacks.worst(profile, is_uncut)
    in_scripts = Counter({s: ns for s, ns in profile.stacks.items() if any(map(is_php, s[1:]))})
    libraries = {frame.partition("!")[0] for frame in profile.frames if frame.startswith(("libxml2", "xml."))}
    assert_whole_and_named(Profile(in_scripts), "libc.so.6", *libraries)


@pytest.fixture
def daemon(new_daemon):
    """Not shared, since reading one large binary after another uses up MaxCPU's savings."""
    return new_daemon(Backend="bpf", ChunkSec=60)


@pytest.fixture(scope="module", params=php.params(DEBIAN, DEBIAN_JIT, NEWEST, NEWEST_JIT))
def tour(request, new_folder):
    """A script that was running before the recording began."""
    needs.root("sampling")
    build = request.param
    with Daemon(new_folder(), Backend="bpf", ChunkSec=60) as daemon:
        with Workload(*build.command(php.deploy(new_folder()) / "tour.php", "secret")) as workload:
            recording = Recording.make(daemon, workload, TOUR_MS)
        yield build, recording, recording.profile()


def test_mode_is_in_force(tour):
    build, _, _ = tour
    script = (
        "$it = opcache_get_status(false); echo $it ? (empty($it['jit']['on']) ? 'opcache' : 'jit') : 'plain';"
    )

    assert run(*build.command("-r", script)).stdout == build.mode.split("-")[-1]


def test_script_is_labelled_and_its_stacks_are_whole_and_named(tour):
    _, _, profile = tour

    assert profile.processes == {"tour.php"}
    assert_complete(profile)
    assert stacks.percent_of(profile, lambda stack: "tour.php!{main}" in stack or f"{TOUR}task" in stack) > 99


def test_generators_that_delegate_are_callers(tour):
    _, _, profile = tour

    assert callers_of(profile, TOTAL, f"{TOUR}Tour::generators") == {
        (f"{TOUR}outer", f"{TOUR}middle", f"{TOUR}inner")
    }
    assert callers_of(profile, TOTAL, f"{TOUR}Tour::delegation") == {(f"{TOUR}delegate",) * 100}


def test_fiber_has_a_stack_of_its_own(tour):
    build, _, profile = tour
    roots = {stack[1:3] for stack in profile.stacks if is_in_order(stack, f"{TOUR}task", TOTAL)}

    assert roots == (set() if build.version < "8.1" else {(f"{TOUR}task", TOTAL)})


def test_exception_leaves_no_frame_behind(tour):
    _, _, profile = tour

    assert profile.inclusive_ns(f"{TOUR}Tour::exceptions", f"{TOUR}fail") > 0
    assert callers_of(profile, TOTAL, f"{TOUR}Tour::exceptions") == {()}


def test_recursion_keeps_every_frame(tour):
    _, _, profile = tour

    assert callers_of(profile, TOTAL, f"{TOUR}Tour::recursion") == {
        (f"{TOUR}descend",) * 500,
        ((f"{TOUR}descend_natively", "php!array_map") * 20)[:-1],
    }


def test_destructor_runs_after_its_function_has_left(tour):
    _, _, profile = tour

    assert callers_of(profile, TOTAL, f"{TOUR}Tour::destructors") == {(f"{TOUR}Guard::__destruct",)}


def test_names_hold_no_path_line_or_value(tour):
    _, _, profile = tour

    assert callers_of(profile, TOTAL, f"{TOUR}Tour::anonymous") == {
        ("src/Tour.php!class@anonymous::__call", "src/Tour.php!{eval}")
    }
    assert not [frame for frame in profile.frames if "hunter2" in frame]


def test_call_without_a_frame_is_shown_unless_it_is_compiled(tour):
    build, _, profile = tour
    caller = f"{TOUR}Tour::frameless"
    share = profile.inclusive_ns(caller, "php!in_array") / profile.inclusive_ns(caller)

    assert share > 0.8 or (build.version >= "8.4" and "jit" in build.mode)


def test_compiled_pattern_is_unwound(tour):
    _, _, profile = tour
    matching = Profile(Counter({s: ns for s, ns in profile.stacks.items() if f"{TOUR}Tour::patterns" in s}))

    assert matching.percent("php!preg_match_all") > 80
    assert stacks.percent_of(matching, lambda stack: stack[1] != TRUNCATED) > 95


def line_of(text):
    lines = (SOURCES / "php/src/Tour.php").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def test_line_is_the_one_that_runs_or_else_none(tour, tmp_path):
    build, recording, _ = tour
    recording.daemon.tracectl("export", *recording.window, "-o", tmp_path / "tour.pb.gz")
    places = pprof.read_lines(tmp_path / "tour.pb.gz")

    pairs = (pair for stack in places for pair in pairwise(stack))
    (call,) = {
        caller for caller, callee in pairs if (caller.function, callee.function) == (f"{TOUR}inner", TOTAL)
    }
    assert Path(call.file).read_text().splitlines()[call.line - 1].strip() == "yield Cart::total($ms);"

    leaves, long, short = Counter(), line_of("three quarters"), line_of("one quarter")
    for stack, weight in places.items():
        leaves.update({place.line: weight for place in stack if place.function == f"{TOUR}Tour::lines"})
    assert leaves[long] + leaves[short] + leaves[0] > 0.9 * leaves.total()
    if "jit" not in build.mode:
        assert leaves[long] > leaves[short] > leaves[0]


@pytest.mark.parametrize("build", php.params(DEBIAN, NEWEST_JIT))
def test_callers_get_their_shares_in_forked_workers(build, daemon, new_folder):
    page = php.deploy(new_folder()) / "index.php"

    with Server(build, new_folder(), max_requests=1) as server, ThreadPoolExecutor(2) as clients:
        daemon.record(*server.pids)
        assert server.get(page, "ms=100") == "done"
        daemon.tracectl("report")  # by its answer the files are read
        since = now()
        assert list(clients.map(lambda _: server.get(page, "ms=600"), range(4))) == ["done"] * 4
        daemon.tracectl("stop")

    profile = daemon.tracectl.folded("export", "--since", since)
    assert profile.processes == {f"php-fpm{build.version}" if build.is_debian else "php-cgi"}
    assert_shares(profile, TOTAL, CALLERS)
    assert_complete(profile)
    # The library lies between PHP's frames, and the interpreter's own do not.
    assert profile.inclusive_ns(*next(iter(CALLERS)), TOTAL) > 0
    for stack in (
        stack for stack in profile.stacks if f"{CART}Cart::read" in stack and TRUNCATED not in stack
    ):
        between = stack[stack.index("php!xml_parse") : stack.index(f"{CART}Cart::read")]
        assert any(frame.startswith("libxml2") for frame in between), stack


@pytest.mark.parametrize("build", php.params(DEBIAN, NEWEST))
def test_script_of_100_ms_is_named(build, daemon, new_folder):
    with HeldCommand(build.command(php.deploy(new_folder()) / "index.php", 100)) as command:
        daemon.record(command.pid)
        since = now()
        command.run()
        daemon.tracectl("stop")

    profile = daemon.tracectl.folded("export", "--since", since)
    assert profile.inclusive_ns(TOTAL) > 40e6, stacks.worst(profile, lambda stack: TOTAL in stack)
    assert (
        set()
        < callers_of(profile, TOTAL, "index.php!{main}")
        <= {(f"{CART}Cart::checkOut", *c) for c in CALLERS}
    )


@pytest.mark.parametrize("build", php.params(DEBIAN_JIT))
def test_waits_have_frames(build, new_daemon, new_folder):
    daemon, script = new_daemon(Backend="bpf"), new_folder() / "idle.php"
    script.write_text(
        '<?php function nap() { usleep(50000); } function idle() { print "ready\\n"; return fgets(STDIN); }'
        "while (idle()) nap();"
    )

    with Workload(*build.command(script)) as workload:
        daemon.tracectl("start", "--off-cpu", f"--pid={workload.pid}")
        workload.work_unwatched(1)

        def has_both():
            profile = daemon.tracectl.folded("export", "--time", "blocked", expect=None)
            calls = (("idle.php!nap", "php!usleep"), ("idle.php!idle", "php!fgets"))
            return all(profile.inclusive_ns("idle.php!{main}", *call) for call in calls)

        wait_until(has_both, "a wait that is over, and one that is open")


PAGE = """<?php
require __DIR__ . '/src/Cart.php';
class {0} {{
    static function {1}_page() {{
        $text = str_repeat('x', 100000);
        for ($end = App\\cpu_ms() + 10; App\\cpu_ms() < $end;) for ($i = 0; $i < 20; $i++) {2}($text);
    }}
}}
{0}::{1}_page();
echo 'done';
"""
# Ez and FY have the same hash in PHP. Each page differs from the first in one name, and in what it calls.
PAGES = {
    ("Ez.php", "Ez", "Ez"): "crc32",
    ("FY.php", "Ez", "Ez"): "strrev",
    ("Ez.php", "FY", "Ez"): "sha1",
    ("Ez.php", "Ez", "FY"): "md5",
}


@pytest.mark.parametrize("build", php.params(DEBIAN, Php("8.2", "opcache"), NEWEST))
def test_new_code_at_the_same_addresses_gets_its_own_names(build, daemon, new_folder):
    folder = php.deploy(new_folder())
    (folder / "reset.php").write_text("<?php opcache_reset();")

    with Server(build, new_folder(), workers=1) as server:
        daemon.record(*server.pids)
        since = now()
        for (file, owner, name), callee in [*PAGES.items()] * 3:
            (folder / file).write_text(PAGE.format(owner, name, callee))
            assert server.get(folder / file) == "done"
            server.get(folder / "reset.php")
        daemon.tracectl("stop")

    chains = [
        tuple(filter(is_php, stack[1:]))
        for stack in daemon.tracectl.folded("export", "--since", since).stacks
    ]
    calls = {chain[-2:] for chain in chains if chain and chain[-1].removeprefix("php!") in PAGES.values()}
    assert calls == {
        (f"{file}!{owner}::{name}_page", f"php!{callee}") for (file, owner, name), callee in PAGES.items()
    }


# It refers to the executor's globals, so the linker gives it a copy, which the library then uses too.
HOST = b"""
#include <pthread.h>
#include <sapi/embed/php_embed.h>
void *spin(void *unused) { for (;;); }
int main(int argc, char **argv) {
        zend_file_handle script;
        pthread_t thread;
        pthread_create(&thread, NULL, spin, NULL);
        PHP_EMBED_START_BLOCK(argc, argv)
        zend_stream_init_filename(&script, argv[1]);
        php_execute_script(&script);
        PHP_EMBED_END_BLOCK()
}
"""


def test_embedded_library_is_walked_on_its_own_thread_alone(daemon, new_folder):
    folder, library = php.deploy(new_folder()), DEBIAN.prefix / "lib/libphp8.2.so"
    includes = [f"-I{DEBIAN.headers / part}" for part in (".", "main", "Zend", "TSRM")]
    (folder / "libphp.so").symlink_to(library)
    (folder / "plugin.php").write_text(
        "<?php require __DIR__ . '/src/Cart.php'; (new App\\Cart())->sort(200);"
    )
    link = ("-x", "none", library, f"-Wl,-rpath,{folder}:{library.parent}")
    run("gcc", "-O2", *includes, "-o", folder / "host", "-x", "c", "-", *link, stdin=HOST)

    with HeldCommand([folder / "host", folder / "plugin.php"]) as command:
        daemon.record(command.pid)
        since = now()
        command.run()
        daemon.tracectl("stop")

    profile = daemon.tracectl.folded("export", "--since", since)
    calls = ("host!main", "plugin.php!{main}", *next(iter(CALLERS)), TOTAL)
    assert profile.inclusive_ns(*calls) == profile.inclusive_ns(TOTAL) > 0, stacks.worst(
        profile, lambda _: False
    )
    spinning = [stack for stack in profile.stacks if "host!spin" in stack]
    assert spinning
    assert not [stack for stack in spinning if TRUNCATED in stack or any(map(is_php, stack))]


@pytest.mark.parametrize(
    ("build", "reason"),
    [(b"API20990101,NTS", "this version is not known"), (b"API20220829,NTS,debug", "a debug build")],
)
def test_build_that_is_not_known_is_refused_with_the_reason(build, reason, daemon, new_folder):
    folder = php.deploy(new_folder())
    # The first text of that form counts, so it takes the place of a message before the real one.
    original, program = (DEBIAN.prefix / "bin/php8.2").read_bytes(), folder / "php"
    place = original.index(b"idate format is one char")
    program.write_bytes(original[:place] + build + b"\0" + original[place + len(build) + 1 :])
    program.chmod(0o755)

    with Workload(program, "-n", folder / "tour.php") as workload:
        daemon.record(workload.pid)
        since = now()
        workload.work_unwatched(20)
        wait_until(lambda: reason in daemon.tracectl("status", "--full").stdout, "the reason")
        daemon.tracectl("stop")

    profile = daemon.tracectl.folded("export", "--since", since)
    assert not [frame for frame in profile.frames if ".php!" in frame]
    assert stacks.percent_of(profile, lambda stack: stack[1] == TRUNCATED) > 90


@pytest.mark.parametrize("build", [build for build in php.params(DEBIAN, NEWEST) if "plain" in build.id])
def test_layout_is_what_the_headers_say(build):
    generated = run(sys.executable, ROOT / "tools/php_layouts.py", build.headers).stdout
    row = generated[generated.index('"' + build.version) : generated.rindex("},")]

    assert row in (ROOT / "daemon/runtimes/php/layouts.c").read_text()
