"""An interpreter's frames are captured on Debian's kernels, in samples and in waits."""

import pytest

pytestmark = pytest.mark.vm

SCRIPT = """
import os, time
def work():
    end = time.process_time() + 0.2
    while time.process_time() < end:
        pass
def nap():
    time.sleep(0.1)
if os.fork() == 0:
    work()
    nap()
else:
    os.wait()
"""


def test_forked_python_in_a_pid_namespace_has_its_frames(vm, guest_daemon):
    (vm.share / "job.py").write_text(SCRIPT)
    guest_daemon.launch(Backend="bpf", OffCpu="yes")
    vm.run('cp "$SHARE/job.py" /opt/ && unshare --pid --fork /usr/bin/python3 -S /opt/job.py')

    assert guest_daemon.export().inclusive_ns("job.py!<module>", "job.py!work") > 100e6
    assert (
        guest_daemon.export("--last 1h --time blocked").inclusive_ns("job.py!<module>", "job.py!nap") > 90e6
    )
