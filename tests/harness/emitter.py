"""Drives tests/workloads/emitter.c in the guest, and builds what it writes."""

import itertools
import shlex
import struct

from harness import workloads
from harness.vm import Vm

MULTI_FORMAT = 2
EVENT_HEADER = "u8 eventheader_flags; u8 version; u16 id; u16 tag; u8 opcode; u8 level"
_numbers = itertools.count()


def install(vm: Vm) -> None:
    """With no frame pointers, so that only unwinding gives its stacks."""
    # At the very top of the address space, a stack's copy would be far smaller than on a real host.
    vm.run("echo 2 >/proc/sys/kernel/randomize_va_space")
    workloads.compile_to(vm.share, "emitter", flags=("-O2", "-fomit-frame-pointer"), sanitize=False)
    vm.run("""
        cp "$SHARE/emitter" /opt/
        [[ -e /sys/kernel/tracing/events ]] || mount -t tracefs tracefs /sys/kernel/tracing
    """)


class Emitter:
    """Lasts for a `with` block. `launcher` is a command that ends by running its arguments."""

    def __init__(self, vm: Vm, launcher: str = "") -> None:
        self._vm = vm
        self._pipes = f"/tmp/emitter-{next(_numbers)}"
        started = vm.run(f"""
            mkfifo {self._pipes}.{{in,out}}
            {launcher} emitter <>{self._pipes}.in 1<>{self._pipes}.out &
            echo $!
            {self.script("state")} >/dev/null
        """)
        self.pid = int(started.stdout)

    def __enter__(self) -> "Emitter":
        return self

    def __exit__(self, *_: object) -> None:
        self._vm.run(
            f"echo quit >{self._pipes}.in; while [[ -e /proc/{self.pid}/fd/0 ]]; do sleep 0.02; done"
        )

    def send(self, command: str) -> str:
        """A shell command that does not wait for the answer."""
        return f"echo {shlex.quote(command)} >{self._pipes}.in"

    def receive(self) -> str:
        """Shell commands that print the next answer."""
        return f'read -r -t 200 answer <{self._pipes}.out; echo "$answer"'

    def script(self, *commands: str) -> str:
        """Shell commands that print the answers."""
        return "\n".join(f"{self.send(command)}; {self.receive()}" for command in commands)

    def ask(self, *commands: str) -> str:
        """Gives the last answer."""
        return self._vm.run(self.script(*commands)).stdout.splitlines()[-1]


def event_header(
    name: str, fields: list[tuple[bytes, bytes]], activities: bytes = b"", event_id: int = 0
) -> bytes:
    """An event of level 4. Each field is its definition and its value."""
    metadata = name.encode() + b"\0" + b"".join(definition for definition, _ in fields)
    header = struct.pack("<BBHHBB", 7, 0, event_id, 0, 0, 4)
    if activities:
        header += struct.pack("<HH", len(activities), 0x8002) + activities
    return header + struct.pack("<HH", len(metadata), 1) + metadata + b"".join(value for _, value in fields)


def _counted(data: bytes, unit_bytes: int = 1) -> bytes:
    return struct.pack("<H", len(data) // unit_bytes) + data


def every_header_field() -> tuple[bytes, dict[str, object]]:
    """An EventHeader event named Order, and the values that it stands for."""
    uuid = "00112233-4455-6677-8899-aabbccddeeff"
    uuid_bytes = bytes.fromhex(uuid.replace("-", ""))
    rows: list[tuple[str, bytes, bytes, object]] = [
        ("byte", b"\x02", b"\xfe", 254),
        ("signed;unit=ms", b"\x84\x02", struct.pack("<i", -5), -5),
        ("tagged", b"\x85\x81\x34\x12", struct.pack("<Q", 2**63), 2**63),
        ("flag", b"\x82\x07", b"\1", True),
        ("ratio", b"\x85\x08", struct.pack("<d", 0.25), 0.25),
        ("single", b"\x84\x08", struct.pack("<f", 1.5), 1.5),
        ("letter", b"\x82\x0a", b"\xe9", "é"),
        ("uuid", b"\x86\x0f", uuid_bytes, uuid),
        ("port", b"\x83\x10", struct.pack(">H", 8080), 8080),
        ("v4", b"\x84\x11", bytes([192, 0, 2, 1]), "192.0.2.1"),
        ("v6", b"\x86\x11", bytes(15) + b"\1", "::1"),
        ("utf8", b"\x07", "größe\0".encode(), "größe"),
        ("utf16", b"\x08", "a😀\0".encode("utf-16-le"), "a😀"),
        ("utf32", b"\x0c", _counted("b😀".encode("utf-32-le"), 4), "b😀"),
        ("counted", b"\x0a", _counted(b"text"), "text"),
        ("marked", b"\x8a\x0e", _counted("\ufeff{}".encode("utf-16-le")), "{}"),
        ("blob", b"\x0d", _counted(b"\0\1\2"), [0, 1, 2]),
        ("present", b"\x8d\x02", _counted(struct.pack("<h", -7)), "-7"),
        ("absent", b"\x8d\x02", _counted(b""), ""),
        ("fixed", b"\x23\2\0", struct.pack("<HH", 1, 2), [1, 2]),
        ("names", b"\x47", b"\2\0a\0bc\0", ["a", "bc"]),
        ("none", b"\x44", b"\0\0", []),
        (
            "PartB",
            b"\x81\2body\0\x0ainner\0\x81\1n\0\x02",
            _counted(b"hi") + b"\7",
            {"body": "hi", "inner": {"n": 7}},
        ),
        ("points", b"\xc1\2x\0\x02y\0\x07", b"\2\0\1p\0\2q\0", [{"x": 1, "y": "p"}, {"x": 2, "y": "q"}]),
        ("last", b"\x02", b"\x09", 9),
    ]
    fields = [(name.encode() + b"\0" + definition, value) for name, definition, value, _ in rows]
    values = {name.partition(";")[0]: meaning for name, _, _, meaning in rows}
    return event_header("Order;a=b", fields, uuid_bytes, 12), {**values, "ActivityId": uuid}
