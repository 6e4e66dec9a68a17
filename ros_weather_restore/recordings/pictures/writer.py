"""Encode a restored picture like its original: same depth, alpha, orientation and tags."""

import os
import zlib
from typing import Any

import cv2
import numpy as np
from PIL import Image, JpegImagePlugin, PngImagePlugin
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.messages.compressed import JPEG_QUALITY
from ros_weather_restore.recordings.pictures.reader import (
    Picture,
    Samples,
    as_stored,
    colour_of,
    upright,
)

DEEP_FORMATS = ("PNG", "TIFF", "PPM")
ALPHA_FORMATS = ("PNG", "TIFF", "WEBP")
UNTAGGED_FORMATS = ("BMP", "PPM")
# TIFF tags that describe how the old pixels were stored, not the photo.
LAYOUT_TAGS = {
    *(254, 255, 256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 280, 281, 284, 317, 320),
    *(322, 323, 324, 325, 330, 332, 338, 339, 347, 513, 514, 529, 530, 531, 532),
    *(Tag.InterColorProfile, Tag.XMLPacket),
}
PNG_HEADER_BYTES = 33


def encode_picture(picture: Picture, rgb: Pixels, suffix: str) -> bytes:
    """Return the file that shows `rgb`, in the format of `suffix`. An untouched one is a copy."""
    kind = Image.registered_extensions()[suffix.lower()]
    # Drones write MPO: a JPEG with a preview appended.
    if rgb is picture.rgb and kind == str(picture.image.format).replace("MPO", "JPEG"):
        return picture.data
    samples = _samples(picture, rgb, kind)
    if kind == "TIFF":
        return _tiff(samples, picture.image)
    if kind in UNTAGGED_FORMATS:
        shown = upright(samples, picture.orientation)
        return _opencv(np.atleast_3d(shown), ".bmp" if kind == "BMP" else ".pnm")
    options = _tags(picture.image)
    if kind == "PNG":
        return _png(samples, options)
    if kind == "JPEG":
        options["subsampling"] = max(JpegImagePlugin.get_sampling(picture.image), 0)
    return _pillow(samples, kind, quality=JPEG_QUALITY, **options)


def _samples(picture: Picture, rgb: Pixels, kind: str) -> Samples:
    old, channels = picture.samples, picture.samples.shape[2]

    def stored(shown: Pixels) -> Samples:
        pixels = shown if channels > 2 else cv2.cvtColor(shown, cv2.COLOR_RGB2GRAY)
        return np.atleast_3d(as_stored(pixels, picture.orientation))

    new = stored(rgb)
    deep = old.dtype != np.uint8 and kind in DEEP_FORMATS
    if deep:
        # The networks see 8 bits. Adding their change to the original keeps its finer steps.
        change = (new.astype(np.float32) - stored(picture.rgb)) * (picture.white / 255)
        new = (colour_of(old) + change).round().clip(0, picture.white).astype(np.uint16)
    if channels % 2 or kind not in ALPHA_FORMATS:
        return new
    alpha = old[..., -1] if deep or old.dtype == np.uint8 else (old[..., -1] >> 8).astype(np.uint8)
    return np.dstack([new, alpha])


def _tags(source: Image.Image) -> dict[str, Any]:
    tags = {
        key: source.info[key]
        for key in ("exif", "icc_profile", "xmp", "dpi")
        if source.info.get(key)
    }
    if "exif" not in tags and (exif := _exif(source)):
        tags["exif"] = exif.tobytes()
    elif "exif" in tags and not tags["exif"].startswith(b"Exif"):
        tags["exif"] = b"Exif\0\0" + tags["exif"]
    return tags


def _exif(source: Image.Image) -> Image.Exif:
    old, new = source.getexif(), Image.Exif()
    for tag in old.keys() - LAYOUT_TAGS:
        new[tag] = dict(old.get_ifd(tag)) if tag in (IFD.Exif, IFD.GPSInfo) else old[tag]
    if IFD.Exif in new:
        new[IFD.Exif].pop(IFD.Interop, None)
    return new


def _pillow(samples: Samples, kind: str, **options: Any) -> bytes:
    image = Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)
    # Pillow lets the other threads run only while it encodes into a real file.
    with open(os.memfd_create("picture"), "w+b") as file:
        image.save(file, kind, **options)
        file.seek(0)
        return file.read()


def _opencv(samples: Samples, suffix: str) -> bytes:
    code = {3: cv2.COLOR_RGB2BGR, 4: cv2.COLOR_RGBA2BGRA}.get(samples.shape[2])
    return cv2.imencode(suffix, samples if code is None else cv2.cvtColor(samples, code))[
        1
    ].tobytes()


def _png(samples: Samples, tags: dict[str, Any]) -> bytes:
    tags["pnginfo"] = PngImagePlugin.PngInfo()
    if "xmp" in tags:
        tags["pnginfo"].add_itxt("XML:com.adobe.xmp", tags.pop("xmp"))
    if samples.shape[2] == 2:
        return _pillow(samples, "PNG", **tags)
    # OpenCV is the faster, and writes 16-bit colour, but no tags. Pillow puts those on a pixel.
    tagged = _pillow(np.zeros((1, 1, 1), np.uint8), "PNG", **tags)
    chunks = tagged[PNG_HEADER_BYTES : tagged.rindex(b"IDAT") - 4]
    plain = _opencv(samples, ".png")
    return plain[:PNG_HEADER_BYTES] + chunks + plain[PNG_HEADER_BYTES:]


def _tiff(samples: Samples, source: Image.Image) -> bytes:
    """Append one strip to the tags, which are a TIFF header: no library has GPS and 16-bit RGB."""
    height, width, channels = samples.shape
    strip = samples.astype(samples.dtype.newbyteorder("<")).tobytes()
    deflate = source.info.get("compression", "raw") != "raw"
    strip = zlib.compress(strip, 1) if deflate else strip
    tags = _exif(source)
    tags.endian = "<"
    layout = {
        Tag.ImageWidth: width,
        Tag.ImageLength: height,
        Tag.BitsPerSample: (8 * samples.itemsize,) * channels,
        Tag.Compression: 8 if deflate else 1,
        Tag.PhotometricInterpretation: 2 if channels > 2 else 1,
        Tag.SamplesPerPixel: channels,
        Tag.RowsPerStrip: height,
        Tag.StripOffsets: 0,  # Pillow counts it from the end of the tags.
        Tag.StripByteCounts: len(strip),
        Tag.ExtraSamples: None if channels % 2 else 2,
        Tag.InterColorProfile: source.info.get("icc_profile"),
        Tag.XMLPacket: source.info.get("xmp"),
    }
    tags.update({tag: value for tag, value in layout.items() if value is not None})
    return tags.tobytes().removeprefix(b"Exif\0\0") + strip
