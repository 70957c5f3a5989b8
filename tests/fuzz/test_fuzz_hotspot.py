"""What reads a JVM's memory survives any content."""

import re
import struct
from collections import Counter

from harness import fuzz
from harness.paths import ROOT

BASE = 0x400000
EXPORTS, STACK, HEAP, HEAP_BYTES, SEGMENT = 0x100, 0x200, 0x400, 0x800, 0x40
SIZES = {"_pc_offset": 4, "_scope_decode_offset": 4, "_memory": 16, "_segmap": 16}
STATIC = {
    "Abstract_VM_Version",
    "Arguments",
    "CodeCache",
    "AbstractInterpreter",
    "StubRoutines",
    "PerfMemory",
    "Universe",
    "ClassLoaderDataGraph",
}
# Of the fields that only some versions have, those of Java 25.
LACKED = {
    "_code_begin",
    "_verified_entry_point",
    "_metadata_offset",
    "_scopes_data_begin",
    "_dependencies_offset",
}


class Jvm:
    """The image of a small one. Each field that the daemon asks for gets a word."""

    def __init__(self):
        self.image = bytearray(HEAP + HEAP_BYTES)
        source = (ROOT / "daemon/runtimes/hotspot/layout.c").read_text()
        wanted = re.findall(r'(?:NEED|MAYBE)\(\w+, "(.+?)", "(.*?)"\)', source)
        self.offsets, self.sizes, fields = {}, Counter(HeapBlock=8), b""
        for owner, name in (each for each in wanted if each[1] and each[1] not in LACKED):
            is_static = owner in STATIC or name in ("flags", "numFlags")
            family = {"CodeBlob": "nmethod", "CompiledMethod": "nmethod"}.get(owner, owner)
            family = "GrowableArray" if "GrowableArray" in owner else family
            offset = self.add(bytes(8)) if is_static else self.sizes[family]
            self.sizes[family] += 0 if is_static else SIZES.get(name, 8)
            self.offsets[name if owner != "Klass" else "class_name", family] = offset
            kind = "int" if SIZES.get(name) == 4 else "word"
            fields += struct.pack(
                "<5Q", self.text(owner), self.text(name), self.text(kind), is_static, offset
            )
        types = b"".join(
            struct.pack("<2Q", self.text(owner), self.sizes[owner] or 8) for owner, name in wanted if not name
        )
        tables = (
            self.add(fields + bytes(40)),
            40,
            0,
            8,
            16,
            24,
            32,
            32,
            self.add(types + bytes(16)),
            16,
            0,
            8,
        )
        self.put(BASE + EXPORTS, struct.pack("<12Q", *tables))

    def add(self, data):
        self.image += bytes(-len(self.image) % 8) + data
        return BASE + len(self.image) - len(data)

    def text(self, text):
        known = self.image.find(text.encode() + b"\0")
        return BASE + known if known > 0 else self.add(text.encode() + b"\0")

    def put(self, address, data):
        self.image[address - BASE : address - BASE + len(data)] = data

    def pack(self, owner, **values):
        data = bytearray(self.sizes[owner])
        for name, value in values.items():
            struct.pack_into("<Q", data, self.offsets[name, owner], value)
        return bytes(data)

    def set(self, owner, name, value):
        self.put(self.offsets[name, owner], struct.pack("<Q", value))

    def symbol(self, text):
        return self.add(struct.pack("<Q", len(text)) + text.encode())

    def method(self, name):
        holder = self.add(self.pack("Klass", class_name=self.symbol("shop/Cart$$Lambda$1+0x1")))
        slots = struct.pack("<2Q", 0, self.symbol(name))
        pool = self.add(self.pack("ConstantPool", _pool_holder=holder, _source_file_name_index=1) + slots)
        values = {"_constants": pool, "_constMethod_size": 16, "_flags": 1, "_code_size": 8, "_name_index": 1}
        constant = self.add(self.pack("ConstMethod", **values) + bytes(8) + b"\x01\xff\x03\x05\x00")
        return self.add(self.pack("Method", _constMethod=constant)), constant + self.sizes["ConstMethod"]

    def blob(self, number, name, code, **values):
        """Returns where its code is."""
        block, size = BASE + HEAP + number * 8 * SEGMENT, self.sizes["nmethod"]
        ends = dict.fromkeys(("_size", "_data_offset", "_stub_offset"), size + len(code))
        header = self.pack("nmethod", _name=self.text(name), _code_offset=size, **ends, **values)
        self.put(block, struct.pack("<Q", 1) + header + code)
        return block + 8 + size


def make_seed(leaf):
    """A stub, called by a compiled method with an inlined loop, called by an interpreted one."""
    jvm = Jvm()
    (outer, bytecodes), (inner, _) = jvm.method("outer"), jvm.method("inner")
    pcs, scopes = struct.pack("<4i", 5, 4, 14, 4), bytes([0, 1, 2, 2, 2, 3, 2]) + bytes(16)
    compiled = jvm.blob(
        0,
        "nmethod",
        bytes.fromhex("55 4883ec10 8502 75fc e800000000 4883c410 5d c3"),
        _method=outer,
        _frame_size=4,
        _frame_complete_offset=5,
        _immutable_data=jvm.add(pcs + scopes),
        _scopes_data_offset=len(pcs),
        _mutable_data=jvm.add(struct.pack("<2Q", outer, inner)),
    )
    stub = jvm.blob(1, "StubRoutines", bytes.fromhex("55 488bec 7401 90 c9 c3"))
    entry = bytes.fromhex("58 6a00 50 55 488bec 90 c9 415d 488be3 41ffe5")
    size = jvm.sizes["InterpreterCodelet"] + len(entry)
    codelet = jvm.pack("InterpreterCodelet", _size=size, _description=jvm.text("method entry point"))
    interpreter = jvm.blob(2, "Interpreter", codelet + entry)
    adapter = jvm.blob(3, "I2C/C2I adapters", bytes.fromhex("58 50 ffe1"))

    segments = jvm.add(bytes(range(8)) * 4)
    heap = jvm.add(struct.pack("<5Q", BASE + HEAP, BASE + HEAP + HEAP_BYTES, segments, 0, 6))
    heaps = struct.pack("<3Q", 1, 1, jvm.add(struct.pack("<Q", heap)))
    jvm.set("CodeCache", "_heaps", jvm.add(heaps))
    jvm.set("Universe", "_collectedHeap", jvm.add(bytes(8)))
    queue = jvm.pack("StubQueue", _stub_buffer=interpreter, _queue_end=size)
    jvm.set("AbstractInterpreter", "_code", jvm.add(queue))
    jvm.set("Abstract_VM_Version", "_vm_major_version", 25)
    jvm.set("Arguments", "_java_command", jvm.text("shop/shop.Shop now"))
    jvm.set("StubRoutines", "_call_stub_return_address", stub + 7)

    sp, fp, returns = BASE + STACK, BASE + STACK + 0x80, interpreter + len(codelet) + 8
    jvm.put(sp, struct.pack("<5Q", compiled + 14, 0, 0, fp, returns))
    jvm.put(fp - 64, struct.pack("<10Q", bytecodes, 0, 0, 0, 0, outer, 0, fp + 16, fp + 32, stub + 7))
    pc = {"stub": stub, "adapter": adapter, "loop": compiled + 7, "entry": returns - 7}[leaf]
    jvm.put(BASE, struct.pack("<17Q", 0, 0, HEAP, outer, 0, 0, fp, sp + 8 * (leaf == "loop"), *[0] * 8, pc))
    return jvm.image


def test_reading_a_jvm_survives_fuzzing(tmp_path):
    for leaf in ("stub", "adapter", "loop", "entry"):
        (tmp_path / leaf).write_bytes(make_seed(leaf))
    fuzz.run("hotspot", tmp_path)
