"""What the soak records. Each part does a fixed amount of work a second, and together they leave most of a
CPU idle."""

import shutil
from contextlib import ExitStack
from pathlib import Path

from harness import dotnet, workloads
from harness.dotnet import Spinner
from harness.workloads import Workload

SHORT_PROCESSES_A_SECOND = 100
STEADY_MS_A_SECOND = 100
DOTNET_MS_A_SECOND = 50
SECONDS_BETWEEN_DOTNET_STARTS = 30
_FUNCTION = b"brief_work"

# Runs the program that was just deployed, which deletes itself; or, on request, a .NET app.
_DEPLOYER = """
echo ready
while read kind; do
    if [ "$kind" = 0 ]; then "$0" /dev/null delete; else dotnet "$1" 200 >/dev/null; fi || exit 1
    echo ready
done"""


class Load:
    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        def compiled(name: str) -> Path:
            return workloads.compile_to(folder, name, sanitize=False)

        app = shutil.copytree(dotnet.build("Spinner"), folder / "app") / "Spinner.dll"
        self._template = compiled("brief").read_bytes()
        self._deployed = folder / "deployed"
        self._deployer = cleanup.enter_context(Workload("sh", "-c", _DEPLOYER, self._deployed, app))
        self._swarm = cleanup.enter_context(Workload(compiled("swarm"), "/bin/true"))
        self._app = Spinner("dotnet", app)
        cleanup.enter_context(self._app)
        self.steady = cleanup.enter_context(Workload(compiled("shares")))
        self.pids = [part.pid for part in (self._deployer, self._swarm, self._app, self.steady)]
        self.seconds = self.processes = 0

    def work_for_a_second(self) -> None:
        self.seconds += 1
        self.processes += SHORT_PROCESSES_A_SECOND + 1
        self._swarm.work_unwatched(SHORT_PROCESSES_A_SECOND)
        self.steady.work_unwatched(STEADY_MS_A_SECOND)
        self._app.ask(DOTNET_MS_A_SECOND, "generate" if self.seconds % 2 else "")

        # Its function has a new name each time, so no cache has seen it.
        self._deployed.write_bytes(self._template.replace(_FUNCTION, b"f%09d" % self.seconds))
        self._deployed.chmod(0o755)
        self._deployer.work_unwatched(0)
        if self.seconds % SECONDS_BETWEEN_DOTNET_STARTS == 0:
            self.processes += 1
            self._deployer.work_unwatched(1)
