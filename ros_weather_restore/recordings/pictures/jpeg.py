"""Put new pixels under an old JPEG's metadata."""

import re
import struct

import numpy as np
import simplejpeg
from PIL import Image, JpegImagePlugin

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.messages.compressed import JPEG_QUALITY
from ros_weather_restore.messages.jpeg import END, START
from ros_weather_restore.recordings.pictures.thumbnails import preview, with_new_thumbnail

Segment = tuple[str, bytes]
"""A name such as "APP1" or "COM", and the bytes after the segment's length."""

SCAN_HEADER = re.compile(rb"\xff\xda\x00[\x08\x0a\x0c\x0e]")
# libjpeg begins every file with the start marker and a JFIF segment.
PLAIN_HEADER_BYTES = 20
# By Pillow's number for each.
SUBSAMPLINGS = {1: "422", 2: "420"}
EXIF, PROFILE, ADOBE, MULTI_PICTURE = b"Exif\0", b"ICC_PROFILE\0", b"Adobe", b"MPF\0"
# Segments that every format with tags has a place for, or that only describe the JPEG itself.
PORTABLE = (EXIF, PROFILE, ADOBE, MULTI_PICTURE, b"JFIF\0", b"http://ns.adobe.com/xap/1.0/\0")
# The multi-picture format (CIPA DC-007): the tag of its table, and the class of its previews.
PICTURE_TABLE, PREVIEW_CLASS = 0xB002, 0x01


def encode_jpeg(samples: Pixels, original: Image.Image) -> bytes:
    """Encode (H, W, 1) grey or (H, W, 3) RGB with the chroma subsampling of `original`."""
    samples = np.ascontiguousarray(samples)
    if samples.shape[2] == 1:
        return simplejpeg.encode_jpeg(samples, JPEG_QUALITY, "GRAY", "Gray", fastdct=False)
    subsampling = SUBSAMPLINGS.get(JpegImagePlugin.get_sampling(original), "444")
    return simplejpeg.encode_jpeg(samples, JPEG_QUALITY, "RGB", subsampling, fastdct=False)


def with_metadata(plain: bytes, original: Image.Image, data: bytes, pixels: Pixels) -> bytes:
    """Return `encode_jpeg`'s `plain` with the segments of the file `data`, and all that follows it.

    `original` is that file, opened. Its thumbnail and previews are drawn anew from `pixels`.
    """
    # These describe how the old pixels were stored.
    outdated = (ADOBE, PROFILE) if original.mode == "CMYK" else (ADOBE,)
    file = START
    for name, payload in _segments(original):
        if payload.startswith(EXIF):
            payload = with_new_thumbnail(payload, pixels)
        if not payload.startswith(outdated):
            marker = 0xFE if name == "COM" else 0xE0 + int(name.removeprefix("APP"))
            file += struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload
    file += plain[PLAIN_HEADER_BYTES:]
    end = _end_of_picture(original, data)
    for _, payload in _segments(original):
        if payload.startswith(MULTI_PICTURE):
            return _with_appended_pictures(file, data, end, payload[len(MULTI_PICTURE) :], pixels)
    return file + data[end:]


def jpeg_only_segments(original: Image.Image) -> list[str]:
    """Name the segments that no other format can hold: thermal data, IPTC, comments and such."""
    names = (name for name, payload in _segments(original) if not payload.startswith(PORTABLE))
    return list(dict.fromkeys(names))


def _segments(original: Image.Image) -> list[Segment]:
    return original.applist if isinstance(original, JpegImagePlugin.JpegImageFile) else []


def _end_of_picture(original: Image.Image, data: bytes) -> int:
    position = 0
    for _, payload in _segments(original):  # These may hold whole JPEGs of their own.
        position = data.index(payload, position) + len(payload)
    scan = SCAN_HEADER.search(data, position)
    end = data.find(END, scan.end()) if scan else -1
    return len(data) if end < 0 else end + len(END)


def _with_appended_pictures(
    file: bytes, data: bytes, end: int, index: bytes, pixels: Pixels
) -> bytes:
    """Append `data[end:]` to `file`, and correct the multi-picture `index` that both hold."""
    tags = Image.Exif()
    tags.load(index)
    old_table = tags.get(PICTURE_TABLE, b"")
    layout = f"{tags.endian}IIII"
    # A picture's offset counts from the index, but the first picture's is 0.
    old_origin, new_origin = data.index(index), file.index(index)
    new_table, appended = b"", b""
    for attributes, size, offset, dependents in struct.iter_unpack(layout, old_table):
        start = old_origin + offset
        if offset == 0:
            size = len(file)
        elif end <= start < len(data):
            picture = data[start : start + size]
            appended += data[end:start]
            end = start + size
            if (attributes >> 16) & 0xFF == PREVIEW_CLASS:
                picture = preview(pixels, picture)
            size, offset = len(picture), len(file) + len(appended) - new_origin
            appended += picture
        new_table += struct.pack(layout, attributes, size, offset, dependents)
    return file.replace(index, index.replace(old_table, new_table), 1) + appended + data[end:]
