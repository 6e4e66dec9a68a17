"""Decode a JPEG only if it is whole."""

import re
from typing import Any

import simplejpeg

from ros_weather_restore.errors import FrameError
from ros_weather_restore.imaging.pixels import Pixels

START, END = b"\xff\xd8", b"\xff\xd9"
# Some encoders leave a few spare bytes before a marker. Damage leaves more, or too few.
MOST_SPARE_BYTES = 16


def decode_jpeg(data: bytes, **options: Any) -> Pixels | None:
    """Return the pixels, or None to leave an unusual file to Pillow or OpenCV.

    Raises FrameError for damage inside the file, which both of those paint over.
    `options` are simplejpeg's, whose default is RGB.
    """
    try:
        return simplejpeg.decode_jpeg(data, strict=True, **options)
    except ValueError as error:
        if _means_damage(str(error), data):
            raise FrameError(f"the JPEG is damaged or truncated ({error})") from None
        return None


def _means_damage(warning: str, data: bytes) -> bool:
    """Tell libjpeg's warnings about lost pixels from those about an encoder's harmless habits."""
    spare = re.search(r"(\d+) extraneous bytes before marker", warning)
    if spare is None:
        return warning.startswith(("Corrupt JPEG data", "Premature end"))
    # USB cameras fill up their frames with zeros. A zeroed end looks alike, until they are cut off.
    padded = data[: data.rfind(END)]
    if padded.endswith(bytes(MOST_SPARE_BYTES)):
        cut = padded.rstrip(b"\0") + bytes(MOST_SPARE_BYTES - 1) + END
        decode_jpeg(cut, colorspace="GRAY", min_height=1, min_width=1)
        return False
    return int(spare[1]) > MOST_SPARE_BYTES
