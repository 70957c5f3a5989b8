"""Makes zips, and what perfcollect puts in them, from the formats' rules alone."""

import io
import struct
import zipfile
from collections.abc import Mapping

from convert.traces import MS, START_S

UST = "app.trace/lttngTrace/auto-20260101-000000/ust/uid/0/64-bit/"
TEXT = "app.trace/perf.data.txt"
GUID = "{3fd6c14e-0000-1111-2222-be5c67c31706}"

METADATA = f"""/* CTF 1.8 */
typealias integer {{ size = 8; align = 8; signed = false; }} := u8;
typealias integer {{ size = 16; align = 8; signed = false; }} := u16;
typealias integer {{ size = 32; align = 8; signed = false; }} := u32;
typealias integer {{ size = 32; align = 8; signed = true; }} := i32;
typealias integer {{ size = 64; align = 8; signed = false; }} := u64;
typealias integer {{ size = 8; align = 8; signed = true; encoding = UTF8; }} := letter;
trace {{ major = 1; minor = 8; byte_order = le; packet.header := struct {{ u32 magic; }}; }};
clock {{ name = monotonic; freq = 1000000000; offset_s = {START_S}; absolute = true; }};
typealias integer {{ size = 64; align = 8; signed = false; map = clock.monotonic.value; }} := time;
stream {{
    packet.context := struct {{
        time timestamp_begin; time timestamp_end; u64 content_size; u64 packet_size; u64 events_discarded;
    }};
    event.header := struct {{ u16 id; time timestamp; }};
    event.context := struct {{ i32 _vpid; i32 _vtid; letter _procname[17]; }};
}};
event {{
    name = "DotNETRuntime:ExceptionThrown_V1"; id = 0;
    fields := struct {{ string _Type; string _Message; u64 _EIP; u32 _HRESULT; u16 _Flags; u16 _Clr; }};
}};
event {{
    name = "DotNETRuntime:GCEnd_V1"; id = 1;
    fields := struct {{ u32 _length; u32 ____data___length; u8 ___data__[____data___length]; }};
}};
event {{
    name = "Shop:Order"; id = 2;
    fields := struct {{
        i32 _change; string _item; floating_point {{ exp_dig = 11; mant_dig = 53; align = 8; }} _price;
        u16 _sizes[2]; struct {{ u8 _row; }} _shelf;
    }};
}};
""".encode()


class _Pipe(io.BytesIO):
    def seek(self, *_: int) -> int:
        raise OSError


def zipped(members: Mapping[str, bytes], method: int = zipfile.ZIP_DEFLATED, piped: bool = False) -> bytes:
    """A zip that is written to a pipe has each member's sizes after its content."""
    out = _Pipe() if piped else io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def perf_sample(at_ms: int, *frames: str, pid: int = 7) -> bytes:
    header = f"app {pid}/{pid} [000] {100 + at_ms / 1000:.6f}: {MS} cpu-clock:\n"
    return (header + "".join(f"\t{frame}\n" for frame in frames) + "\n").encode()


def _event(kind: int, at_ms: int, payload: bytes, tid: int = 7, thread: str = "app") -> bytes:
    return struct.pack("<HQii17s", kind, at_ms * MS, 7, tid, thread.encode()) + payload


def exception(at_ms: int, message: str) -> bytes:
    return _event(0, at_ms, f"Oops\0{message}\0".encode() + struct.pack("<QIHH", 1, 2, 0, 0))


def gc_end(at_ms: int, count: int) -> bytes:
    """In the form of an event that has too many fields for LTTng."""
    return _event(1, at_ms, struct.pack("<IIIIH", 10, 10, count, 2, 0))


def order(at_ms: int) -> bytes:
    payload = struct.pack("<i", -3) + "thé\0".encode() + struct.pack("<dHHB", 1.5, 38, 40, 9)
    return _event(2, at_ms, payload, tid=8, thread="worker")


def packet(*events: bytes, from_ms: int = 0, discarded: int = 0) -> bytes:
    """It covers 10 s."""
    content = b"".join(events)
    bits = 8 * (44 + len(content))
    times = (from_ms * MS, (from_ms + 10_000) * MS)
    return struct.pack("<I5Q", 0xC1FC1FC1, *times, bits, bits, discarded) + content


def lttng_folder(*streams: bytes) -> dict[str, bytes]:
    return {f"{UST}channel0_{cpu}": stream for cpu, stream in enumerate(streams)} | {
        f"{UST}metadata": METADATA
    }


def recording() -> dict[str, bytes]:
    """Three samples that only the maps, which follow them, can name."""
    return {
        TEXT: perf_sample(1, "7f0000001008 [unknown] (/tmp/perf-7.map)")
        + perf_sample(2, "2010 [unknown] (/app/Shop.dll)")
        + perf_sample(3, "7e0000003010 [unknown] (/app/Shop.dll)"),
        "app.trace/perf-7.map": b"7f0000001000 20 void [Shop] A::Jitted()\n"
        b"0x7f0000001000 20 void [Shop] A::Jitted()\n",
        "app.trace/perfinfo-7.map": f"ImageLoad;/app/Shop.dll;{GUID};7e0000000000;\n".encode(),
        f"app.trace/Shop.ni.{GUID}.map": b"2000 20 void [Shop] A::ByOffset()\n"
        b"3000 20 void [Shop] A::ByAddress()\n",
    }
