"""Redraw the small copies that a camera puts in a file, so that they show the restored picture."""

import io
import struct

from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from ros_weather_restore.imaging.pixels import Pixels

EXIF_PREFIX = b"Exif\0\0"
# What a JPEG segment holds after its length.
MOST_EXIF_BYTES = 65533
TIFF_LONG = 4
QUALITIES = (85, 70, 50, 30, 10)


def preview(pixels: Pixels, old: bytes, room: int | None = None) -> bytes:
    """Return a JPEG of `pixels` no larger than the JPEG `old`, in at most `room` bytes.

    `pixels` is RGB. If `old` is no picture, or nothing fits, it is returned.
    """
    try:
        with Image.open(io.BytesIO(old)) as opened:
            size, exif = opened.size, opened.info.get("exif", b"")
    except (OSError, Image.DecompressionBombError):
        return old
    small = Image.fromarray(pixels)
    small.thumbnail(size)
    for quality in QUALITIES:
        file = io.BytesIO()
        small.save(file, "JPEG", quality=quality, optimize=True, exif=exif)
        if room is None or file.tell() <= room:
            return file.getvalue()
    return old


def with_new_thumbnail(exif: bytes, pixels: Pixels) -> bytes:
    """Return the EXIF block with its thumbnail redrawn, if it has one.

    Nothing else moves, because makers' notes point into the block by offsets of their own.
    """
    tags = Image.Exif()
    try:
        tags.load(exif)
        directory = tags.get_ifd(IFD.IFD1)
        start = len(EXIF_PREFIX) + directory[Tag.JpegIFOffset]
        length = directory[Tag.JpegIFByteCount]
        end = start + length
    except (KeyError, TypeError, SyntaxError, struct.error):  # No thumbnail, or damaged tags.
        return exif
    before, old, after = exif[:start], exif[start:end], exif[end:]
    new = preview(pixels, old, room=length if after else MOST_EXIF_BYTES - start)

    def length_entry(value: int) -> bytes:
        return struct.pack(f"{tags.endian}HHII", Tag.JpegIFByteCount, TIFF_LONG, 1, value)

    before = before.replace(length_entry(len(old)), length_entry(len(new)))
    return before + new.ljust(len(old), b"\0") + after
