"""nettraced inside the test VM, on its default socket and store."""

from typing import Any

from harness import folded
from harness.vm import Vm

_LAUNCH = """
nettraced {options} >>/tmp/nettraced.log 2>&1 &
echo $! >/tmp/nettraced.pid
until tracectl status &>/dev/null; do
    kill -0 $! || {{ cat /tmp/nettraced.log >&2; exit 1; }}
    sleep 0.2
done
"""
_TERMINATE = """
[[ -e /tmp/nettraced.pid ]] || exit 0
pid=$(</tmp/nettraced.pid)
rm /tmp/nettraced.pid
cat /tmp/nettraced.log
kill "$pid"
while kill -0 "$pid" 2>/dev/null; do sleep 0.1; done
"""


class GuestDaemon:
    def __init__(self, vm: Vm) -> None:
        self._vm = vm

    def __enter__(self) -> "GuestDaemon":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.terminate()
        finally:
            self._vm.run("rm -rf /var/lib/nettraced /tmp/nettraced.log")

    def launch(self, **settings: str | int) -> None:
        options = " ".join(f"-o {key}={value}" for key, value in settings.items())
        self._vm.run(_LAUNCH.format(options=options))

    def terminate(self) -> None:
        # pytest shows the daemon's log if the test fails.
        print(self._vm.run(_TERMINATE).stdout)

    def status(self) -> Any:
        return self._vm.run("tracectl status --json").json()

    def export(self, selection: str = "--last 1h") -> folded.Profile:
        return folded.parse(self._vm.run(f"tracectl export {selection} --format folded -o -").stdout)
