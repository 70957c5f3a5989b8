"""Judges the stacks of tests/workloads/kernel_workers.c."""

from harness.folded import Profile
from harness.waiter import BLOCKED, RUNNABLE, under


def assert_only_kernel_frames(profile: Profile, function: str) -> None:
    """There are stacks that hold the worker's main function, and they have no user frame and no mark."""
    frames = under(profile, function).frames - {BLOCKED, RUNNABLE}

    assert function in frames, profile.stacks
    assert {frame for frame in frames if not frame.startswith(("vmlinux!", "vhost", "bpf!"))} == set()
