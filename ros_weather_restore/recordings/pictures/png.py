"""Put new pixels under an old PNG's metadata."""

import struct
import zlib
from collections.abc import Iterator

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.recordings.pictures.thumbnails import EXIF_PREFIX, with_new_thumbnail

SIGNATURE_BYTES = 8
HEADER_BYTES = 33
# The chunks that hold the old pixels, or that are only true of them.
PIXEL_CHUNKS = {
    *(b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"bKGD", b"sBIT", b"hIST", b"sPLT"),
    *(b"acTL", b"fcTL", b"fdAT", b"iDOT"),
}


def with_chunks(plain: bytes, tagged: bytes, pixels: Pixels) -> bytes:
    """Return the PNG `plain` with the text, tags and private chunks of the PNG `tagged`."""
    kept = b""
    for name, payload in _chunks(tagged):
        if name == b"eXIf":
            payload = with_new_thumbnail(EXIF_PREFIX + payload, pixels).removeprefix(EXIF_PREFIX)
        if name not in PIXEL_CHUNKS:
            checksum = struct.pack(">I", zlib.crc32(name + payload))
            kept += struct.pack(">I", len(payload)) + name + payload + checksum
    return plain[:HEADER_BYTES] + kept + plain[HEADER_BYTES:]


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    position = SIGNATURE_BYTES
    while position + 8 <= len(data):
        length, name = struct.unpack_from(">I4s", data, position)
        if name == b"IEND":
            return
        start = position + 8
        yield name, data[start : start + length]
        position = start + length + 4
