"""For tests/bench/interpreters.py, which describes its protocol. Its stacks are varied, and about 30 deep."""

import ast
import inspect
import os
import sys
import textwrap

TREE = ast.parse(inspect.getsource(textwrap))


def work(steps: int) -> None:
    for _ in range(steps):
        ast.unparse(TREE)


def work_in_children(steps: int, count: int) -> None:
    for _ in range(count):
        if os.fork() == 0:
            work(steps)
            os.write(done, b".")
            os.close(alive)
            os.read(parents_end, 1)
            os._exit(0)
    for _ in range(count):
        os.read(finished, 1)


workers = int(sys.argv[1])
(finished, done), (parents_end, alive) = os.pipe(), os.pipe()
print("ready", flush=True)
for line in sys.stdin:
    if workers > 0:
        work_in_children(int(line), workers)
    else:
        work(int(line))
    print("ready", flush=True)
