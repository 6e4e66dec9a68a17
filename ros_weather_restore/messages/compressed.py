"""JPEG and PNG as compressed_image_transport writes and reads them."""

import re
import struct
import zlib
from typing import Any

import cv2
import numpy as np

from ros_weather_restore.errors import FrameError
from ros_weather_restore.imaging.pixels import check_size
from ros_weather_restore.messages import jpeg
from ros_weather_restore.messages.pixel_formats import DEPTH_ENCODINGS, FORMATS, Samples

JPEG_QUALITY = 95

_PNG = b"\x89PNG\r\n\x1a\n"
_PNG_BIT_DEPTH = 24  # The offset of that byte in the file.
_JPEG_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])")
_JPEG_END = 0xD9
_JPEG_SEGMENTS = {*range(0xC0, 0xD0), *range(0xDA, 0xF0), 0xFE}
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def codec_of(message: Any) -> str:
    """Return "png" or "jpeg" for a CompressedImage that decodes, whatever its format string."""
    return "png" if bytes(message.data[: len(_PNG)]) == _PNG else "jpeg"


def decompress(message: Any) -> tuple[Samples, str]:
    """Return a CompressedImage's pixels and their encoding."""
    declared, _, stored = (part.strip() for part in message.format.partition(";"))
    if declared in DEPTH_ENCODINGS or "compressedDepth" in message.format:
        raise FrameError(
            f"format {message.format[:60]!r} is depth, not a picture. "
            "Choose a colour or mono topic."
        )
    samples = _decode_file(bytes(message.data))
    if samples is None:
        raise _corrupt(codec_of(message))
    bits = 8 * samples.itemsize
    if samples.ndim == 2:
        mosaic = declared.startswith("bayer_") and declared in FORMATS
        layout = declared.rstrip("0123456789") if mosaic else "mono"
        return samples, f"{layout}{bits}"
    # "compressed rgb8" marks a publisher that handed RGB to OpenCV's BGR encoder.
    swapped = "compressed rgb" in stored
    order = "rgb" if swapped else "bgr"
    alpha = "a" if samples.shape[2] == 4 else ""
    if declared.startswith("rgb" if order == "bgr" else "bgr"):
        samples = cv2.cvtColor(samples, cv2.COLOR_BGRA2RGBA if alpha else cv2.COLOR_BGR2RGB)
        order = declared[:3]
    return samples, f"{order}{alpha}{bits}"


def compress(
    samples: Samples, encoding: str, codec: str = "jpeg", quality: int = JPEG_QUALITY
) -> dict[str, Any]:
    """Return a CompressedImage's `format` and `data`. mono16 is always PNG, which can hold it."""
    codec = "png" if encoding == "mono16" else codec
    encoding = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8"}.get(encoding, encoding)
    stored = encoding if samples.ndim == 2 else "bgr8"
    if samples.ndim == 3 and encoding != "bgr8":
        order = cv2.COLOR_RGB2BGR if encoding.startswith("rgb") else cv2.COLOR_BGRA2BGR
        samples = cv2.cvtColor(samples, order)
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if codec == "jpeg" else []
    _, data = cv2.imencode(f".{codec}", samples, options)
    return {"format": f"{encoding}; {codec} compressed {stored}", "data": data.reshape(-1)}


def reusable_format(message: Any, encoding: str) -> str:
    """Return the full format under which a message's own bytes show `encoding`, or "" if none."""
    declared, separator, stored = (part.strip() for part in message.format.partition(";"))
    if separator and declared != encoding:
        return ""
    if declared.startswith("bayer") or "compressed rgb" in stored:
        return ""
    codec = codec_of(message)
    if codec == "png" and message.data[_PNG_BIT_DEPTH] == 16 and encoding != "mono16":
        return ""
    stored = encoding.replace("rgb", "bgr")
    return f"{encoding}; {codec} compressed {stored}"


def _decode_file(data: bytes) -> Samples | None:
    """Return grey, BGR or BGRA. The structure and the size are checked before anything is decoded.

    Left to itself, OpenCV makes a picture of some broken files, and prints a line for each.
    """
    if data.startswith(_PNG):
        check_size(*_png_size(memoryview(data)))
    elif data.startswith(jpeg.START):
        width, height, channels = _jpeg_shape(data)
        check_size(width, height)
        samples = jpeg.decode_jpeg(data, colorspace="GRAY" if channels == 1 else "BGR")
        if samples is not None:
            return samples[..., 0] if channels == 1 else samples
    else:
        raise FrameError(
            "the data is neither JPEG nor PNG, and its format does not say H.264 or H.265. "
            "Choose one of those, or the raw topic."
        )
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)


def _png_size(data: memoryview) -> tuple[int, int]:
    position = len(_PNG)
    while position + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, position)
        end = position + 8 + length
        if bytes(data[end : end + 4]) != zlib.crc32(data[position + 4 : end]).to_bytes(4, "big"):
            break
        if kind == b"IEND" and bytes(data[12:16]) == b"IHDR":
            width, height = struct.unpack_from(">II", data, 16)
            return width, height
        position = end + 4
    raise _corrupt("png")


def _jpeg_shape(data: bytes) -> tuple[int, int, int]:
    """Return the width, the height and the number of channels."""
    position, shape = len(jpeg.START), None
    while marker := _JPEG_MARKER.search(data, position):
        code, start = marker[1][0], marker.end()
        if code == _JPEG_END and shape:
            return shape
        if code not in _JPEG_SEGMENTS or start + 8 > len(data):
            break
        length, _, height, width, channels = struct.unpack_from(">HBHHB", data, start)
        if code in _JPEG_FRAMES:
            shape = shape or (width, height, channels)
        position = start + length
    raise _corrupt("jpeg")


def _corrupt(codec: str) -> FrameError:
    return FrameError(
        f"the {codec.upper()} is corrupt or truncated. Check the camera and its link."
    )
