"""No field list or payload makes the decoder crash, hang or write bad JSON."""

import struct

from convert.payloads import every_type
from harness import fuzz


def test_payload_decoder_survives_fuzzing(tmp_path):
    field_list, payload, _ = every_type()
    (tmp_path / "every-type").write_bytes(struct.pack("<H", len(field_list)) + field_list + payload)
    # The size of the field list also picks a built-in layout.
    for event_id in (22, 143, 190, 204):
        (tmp_path / str(event_id)).write_bytes(struct.pack("<H", event_id) + bytes(event_id) + b"\1\0" * 100)
    fuzz.run("payload", tmp_path)
