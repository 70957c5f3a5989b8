"""Django under gunicorn, with numpy, has the profile that py-spy finds, also across a reload of its code."""

import math
import os
import re
import signal
import socket
import subprocess
import urllib.request
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from harness import needs, processes, python
from harness.commands import TIMEOUT_S, now, run, wait_until
from harness.daemon import Daemon
from harness.folded import Profile
from harness.interpreters import MIN_WHOLE_PERCENT, Build, is_in_order
from harness.stacks import TRUNCATED, percent_of, worst

pytestmark = pytest.mark.matrix

BUILD = Build("python", "3.12", extras=("django=5.2", "gunicorn", "numpy"), program_name="gunicorn")
LOAD_S = 20
# A difference that chance gives to one of 40 functions once in 30,000 runs.
DEVIATIONS = 5
# Left out: py-spy also counts the wait for a CPU, which on a busy machine follows each reply.
SOCKETS = "sockets"

SITE = """
import django.conf, django.core.wsgi
django.conf.settings.configure(
    ROOT_URLCONF="shop.views", ALLOWED_HOSTS=["*"], SECRET_KEY="none",
    MIDDLEWARE=["django.middleware.security.SecurityMiddleware", "django.middleware.common.CommonMiddleware"],
)
application = django.core.wsgi.get_wsgi_application()
"""
VIEWS = """
import numpy
from django.http import HttpResponse
from django.template import Context, Engine
from django.urls import path

ROWS = "{% for row in rows %}<p>{{ row.name|title }} {{ row.price|floatformat }}{% endfor %}"
PAGE = Engine().from_string(ROWS)

class Cart:
    def METHOD(self):
        return numpy.sort(numpy.random.default_rng(1).random(500_000))[::1000]

def index(request):
    rows = [{"name": f"item {price}", "price": price} for price in Cart().METHOD().tolist()]
    return HttpResponse("METHOD" + PAGE.render(Context({"rows": rows})))

urlpatterns = [path("", index)]
"""


@dataclass(frozen=True)
class Recorded:
    before: Profile
    after: Profile
    spied: Counter


def plain(file, function):
    if file.startswith(("gunicorn/", "socket.py")):
        return SOCKETS
    return f"{os.path.basename(file)} {function.rpartition('.')[2]}"


def deploy(folder, method, blank_lines):
    (folder / "shop/views.py").write_text("\n" * blank_lines + VIEWS.replace("METHOD", method))


def serve(folder, cleanup):
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    command = [BUILD.program, f"--bind=fd://{listener.fileno()}", "--workers=1", "shop.site"]
    settings = {"HOME": str(folder), "PYTHONDONTWRITEBYTECODE": "1", "OPENBLAS_NUM_THREADS": "1"}
    server = cleanup.enter_context(
        subprocess.Popen(command, cwd=folder, env=settings, pass_fds=[listener.fileno()])
    )
    cleanup.callback(server.terminate)
    return server, f"http://127.0.0.1:{listener.getsockname()[1]}/"


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=TIMEOUT_S) as reply:
        return reply.read().decode()


def spy_on(pid, output):
    """The samples of each innermost function. Stopping the worker spares py-spy torn stacks."""
    options = ("--format=raw", "--nolineno", f"--duration={LOAD_S}", f"--output={output}")
    run(python.py_spy(), "record", f"--pid={pid}", *options)
    counts = Counter()
    for function, file, count in re.findall(
        r"([^;\n]+) \(([^;\n]*)\) (\d+)$", output.read_text(), re.MULTILINE
    ):
        counts[plain(file, function)] += int(count)
    return counts


@pytest.fixture(scope="module")
def recorded(new_folder):
    needs.root("sampling")
    folder = new_folder()
    (folder / "shop").mkdir()
    (folder / "shop/__init__.py").touch()
    (folder / "shop/site.py").write_text(SITE)
    deploy(folder, "total", 0)

    with ExitStack() as cleanup:
        daemon = cleanup.enter_context(Daemon(new_folder(), Backend="bpf"))
        server, url = serve(folder, cleanup)
        fetch(url)
        daemon.record(server.pid, frequency_hz=499)
        load = (needs.program("wrk"), "--threads=1", "--connections=4", f"--duration={TIMEOUT_S}", url)
        cleanup.callback(cleanup.enter_context(subprocess.Popen(load, stdout=subprocess.DEVNULL)).terminate)

        [worker] = processes.children(server.pid)
        since = now()
        spied = spy_on(worker, folder / "spied")
        until = now()

        deploy(folder, "subtotal", 7)
        server.send_signal(signal.SIGHUP)
        wait_until(lambda: worker not in processes.children(server.pid), "the old worker to end")
        fetch(url)
        reloaded = now()
        assert all(fetch(url).startswith("subtotal") for _ in range(20))
        yield Recorded(
            daemon.tracectl.folded("export", "--since", since, "--until", until),
            daemon.tracectl.folded("export", "--since", reloaded),
            spied,
        )


def test_top_functions_agree_with_py_spy(recorded):
    ours = Counter()
    for stack, ns in recorded.before.stacks.items():
        frames = [frame for frame in stack if re.match(r"[^!]*(\.py|>)!", frame)]
        ours[plain(*frames[-1].split("!")) if frames else "none"] += ns

    del ours[SOCKETS], recorded.spied[SOCKETS]
    count = recorded.spied.total()
    assert count > 500
    for function, _ in ours.most_common(20) + recorded.spied.most_common(20):
        found, spied = ours[function] / ours.total(), recorded.spied[function] / count
        share = max(found, spied)
        # Our own samples are five times as many.
        noise = math.sqrt(share * (1 - share) * 1.2 / count)
        print(f"{100 * found:5.1f} {100 * spied:5.1f} {function}")
        assert found == pytest.approx(spied, abs=DEVIATIONS * noise), function


def test_stacks_are_whole_from_gunicorn_through_django_into_numpy(recorded):
    def is_uncut(stack):
        return stack[1] != TRUNCATED

    profile = recorded.before + recorded.after
    assert percent_of(profile, is_uncut) >= MIN_WHOLE_PERCENT, worst(profile, is_uncut)
    calls = (
        "gunicorn/arbiter.py!Arbiter.spawn_worker",
        "django/core/handlers/wsgi.py!WSGIHandler.__call__",
        "shop/views.py!index",
        "shop/views.py!Cart.total",
        "numpy/_core/fromnumeric.py!sort",
    )
    sorting = [stack for stack in recorded.before.stacks if calls[-1] in stack]
    assert all(is_in_order(stack, *calls) for stack in sorting)
    assert any(stack[-1].startswith("_multiarray_umath") for stack in sorting)


def test_reloaded_code_has_its_new_names_and_the_rest_keep_theirs(recorded):
    def views(profile):
        return {frame.partition("!")[2] for frame in profile.frames if frame.startswith("shop/views.py!")}

    assert views(recorded.before) == {"index", "Cart.total"}
    assert views(recorded.after) == {"index", "Cart.subtotal"}
