"""Judges the stacks of tests/workloads/kernel_workers.c."""

from harness.folded import Profile
from harness.waiter import under


def assert_only_kernel_frames(profile: Profile, function: str) -> None:
    """There are stacks that hold the worker's main function, and each starts at the kernel's own entry."""
    roots = {stack[1] for stack in under(profile, function).stacks}

    assert roots, profile.stacks
    assert roots <= {"vmlinux!ret_from_fork", "vmlinux!ret_from_fork_asm"}, roots
