"""Read pictures as people have them: rotated, grey, transparent, 16-bit or CMYK."""

import io
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageFile, ImageSequence, UnidentifiedImageError

from ros_weather_restore.imaging.pixels import MAX_SIDE, Pixels
from ros_weather_restore.messages.bit_depth import BitDepth
from ros_weather_restore.messages.jpeg import decode_jpeg
from ros_weather_restore.recordings.files import PICTURE_SUFFIXES, MediaError, list_files

Samples = NDArray[Any]
"""(H, W, C) uint8 or uint16: grey or RGB, and then alpha if C is 2 or 4."""

# The bit of a TIFF page's NewSubfileType that marks a smaller copy of another page.
REDUCED_RESOLUTION = 1
# EXIF orientation: whether the stored picture is mirrored, and its quarter turns to the left.
ORIENTATIONS = {
    2: (True, 0),
    3: (False, 2),
    4: (True, 2),
    5: (True, 1),
    6: (False, 3),
    7: (True, 3),
    8: (False, 1),
}


@dataclass(frozen=True)
class Picture:
    """A decoded file. `rgb` is upright 8-bit RGB; `samples` are as stored, at full depth.

    `white` is the largest sample value. 16-bit grey of unknown depth is not `restorable`: it is
    usually thermal, and its values are measurements. Of several `pages`, this is the first.
    `bit_depth` is the significant bits of 16-bit samples, and otherwise, or if not known, 0.
    """

    rgb: Pixels
    samples: Samples
    white: int
    orientation: int
    image: Image.Image
    data: bytes
    restorable: bool
    pages: int
    bit_depth: int

    @property
    def format(self) -> str:
        """Pillow's name for the file's format. Drones write MPO: a JPEG with a preview appended."""
        return "JPEG" if self.image.format == "MPO" else str(self.image.format)


def list_pictures(folder: Path, *, recursive: bool = False) -> list[Path]:
    """Return the folder's pictures in natural order, without stray and hidden files."""
    return list_files(folder, PICTURE_SUFFIXES, recursive=recursive)


def read_picture(path: Path) -> Pixels:
    """Return the picture upright, as (H, W, 3) uint8 RGB. Raises MediaError."""
    return open_picture(path).rgb


def open_picture(path: Path, depth: BitDepth | None = None) -> Picture:
    """Decode a file and keep its tags. The frames of a sequence share one `depth`."""
    try:
        data = path.read_bytes()
        image = Image.open(io.BytesIO(data))
        if max(image.size) > MAX_SIDE:
            raise ValueError(f"{image.width}x{image.height} is over {MAX_SIDE} pixels a side")
        samples, pages = _samples(image, data), _pages(data)
    except UnidentifiedImageError:
        raise MediaError(f"{path}: not a picture, or a damaged one.") from None
    except Exception as error:  # Damaged files raise all kinds in Pillow's decoders.
        raise MediaError(f"{path}: {getattr(error, 'strerror', None) or error}.") from error

    orientation = 1
    with suppress(Exception):  # Viewers too show a picture whose tags are damaged.
        orientation = int(image.getexif().get(ExifTags.Base.Orientation, 1))
    depth = depth or BitDepth()
    colour, is_grey = colour_of(samples), samples.shape[2] <= 2
    white, bits, restorable = 255, 0, True
    if samples.dtype != np.uint8:
        if is_grey and not depth.given:
            white, restorable = 65535, False
        else:
            depth.observe(colour)
            white, bits = depth.white, depth.bits
        colour = cv2.convertScaleAbs(np.ascontiguousarray(colour), alpha=255 / white)
    rgb = cv2.cvtColor(colour, cv2.COLOR_GRAY2RGB) if is_grey else colour
    shown = upright(rgb, orientation)
    return Picture(shown, samples, white, orientation, image, data, restorable, pages, bits)


def colour_of(samples: Samples) -> Samples:
    """Return a view without the alpha channel."""
    return samples[..., : 3 if samples.shape[2] > 2 else 1]


def upright(stored: Samples, orientation: int) -> Samples:
    """Turn stored pixels the way that a viewer shows them."""
    mirrored, turns = ORIENTATIONS.get(orientation, (False, 0))
    return _turned(cv2.flip(stored, 1) if mirrored else stored, turns)


def as_stored(shown: Samples, orientation: int) -> Samples:
    """Undo `upright`."""
    mirrored, turns = ORIENTATIONS.get(orientation, (False, 0))
    stored = _turned(shown, -turns)
    return cv2.flip(stored, 1) if mirrored else stored


def _turned(pixels: Samples, turns: int) -> Samples:
    codes = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
    return cv2.rotate(pixels, codes[turns % 4]) if turns % 4 else np.ascontiguousarray(pixels)


def _pages(data: bytes) -> int:
    """Count the pages of a TIFF, or the frames of an animation."""
    with Image.open(io.BytesIO(data)) as image:
        if image.format == "TIFF":
            kinds = (
                page.getexif().get(ExifTags.Base.NewSubfileType, 0)
                for page in ImageSequence.Iterator(image)
            )
            return sum(not kind & REDUCED_RESOLUTION for kind in kinds)
        # The pictures that follow a JPEG are copied with it.
        return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)


def _samples(image: ImageFile.ImageFile, data: bytes) -> Samples:
    deep = any(";16" in str(tile[3]) or "65535" in str(tile[3]) for tile in image.tile)
    if image.format in ("JPEG", "MPO"):
        rgb = decode_jpeg(data)
        if rgb is not None and image.mode == "RGB":
            return rgb
    image.load()
    if deep and image.mode in ("RGB", "RGBA") and image.format != "BMP":
        # Pillow keeps only the high byte of 16-bit colour.
        stored = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        if stored is None:
            raise ValueError("its 16-bit samples are damaged")
        return cv2.cvtColor(
            stored, cv2.COLOR_BGRA2RGBA if stored.shape[2] > 3 else cv2.COLOR_BGR2RGB
        )
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format != "TIFF"):
        return np.atleast_3d(np.asarray(image).astype(np.uint16))
    if image.mode in ("I", "F"):
        raise ValueError("32-bit or signed samples are measurements, not a picture")
    if image.mode == "CMYK" and (profile := image.info.pop("icc_profile", None)):
        srgb = ImageCms.createProfile("sRGB")
        try:
            return np.array(
                ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
            )
        except ImageCms.PyCMSError as error:
            raise ValueError(f"its colour profile is damaged ({error})") from error
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return np.atleast_3d(np.array(image if image.mode == mode else image.convert(mode)))
