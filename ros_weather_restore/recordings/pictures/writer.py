"""Encode a restored picture like its original: same depth, alpha, orientation and tags."""

import io
import zlib
from typing import Any

import cv2
import numpy as np
from PIL import Image, PngImagePlugin
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.messages.compressed import JPEG_QUALITY
from ros_weather_restore.recordings.pictures.jpeg import (
    encode_jpeg,
    jpeg_only_segments,
    with_metadata,
)
from ros_weather_restore.recordings.pictures.png import with_chunks
from ros_weather_restore.recordings.pictures.reader import (
    Picture,
    Samples,
    as_stored,
    colour_of,
    upright,
)
from ros_weather_restore.recordings.pictures.thumbnails import EXIF_PREFIX, with_new_thumbnail

DEEP_FORMATS = ("PNG", "TIFF", "PPM")
ALPHA_FORMATS = ("PNG", "TIFF", "WEBP")
UNTAGGED_FORMATS = ("BMP", "PPM")
# TIFF tags that describe how the old pixels were stored, not the photo.
LAYOUT_TAGS = {
    *(254, 255, 256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 280, 281, 284, 317, 320),
    *(322, 323, 324, 325, 330, 332, 338, 339, 347, 513, 514, 529, 530, 531, 532),
    *(Tag.InterColorProfile, Tag.XMLPacket),
}
# Values of the TIFF tags Compression, PhotometricInterpretation and ExtraSamples.
UNCOMPRESSED, DEFLATE = 1, 8
GREY, RGB = 1, 2
UNASSOCIATED_ALPHA = 2
PNG_XMP_KEYWORD = "XML:com.adobe.xmp"


def encode_picture(picture: Picture, rgb: Pixels, suffix: str) -> bytes:
    """Return the file that shows `rgb`, in the format of `suffix`. An untouched one is a copy."""
    kind = _format_of(suffix)
    same_format = kind == picture.format
    if rgb is picture.rgb and same_format:
        return picture.data
    samples = _samples(picture, rgb, kind)
    if kind == "TIFF":
        return _tiff(samples, picture.image)
    if kind in UNTAGGED_FORMATS:
        shown = upright(samples, picture.orientation)
        return _opencv(np.atleast_3d(shown), ".bmp" if kind == "BMP" else ".pnm")
    stored = as_stored(rgb, picture.orientation)
    if kind == "PNG":
        plain = _pillow(samples, kind) if samples.shape[2] == 2 else _opencv(samples, ".png")
        # OpenCV is the faster, and writes 16-bit colour, but no tags.
        return with_chunks(plain, picture.data if same_format else _tagged_png(picture), stored)
    if kind == "JPEG" and same_format:
        plain = encode_jpeg(samples, picture.image)
        return with_metadata(plain, picture.image, picture.data, stored)
    options = {"quality": JPEG_QUALITY, "subsampling": "4:4:4", **_tags(picture.image)}
    if "exif" in options:
        options["exif"] = with_new_thumbnail(options["exif"], stored)
    return _pillow(samples, kind, **options)


def metadata_lost(picture: Picture, suffix: str) -> str:
    """Name the metadata that only the picture's own format can hold, if `suffix` is another."""
    if _format_of(suffix) == picture.format:
        return ""
    if segments := jpeg_only_segments(picture.image):
        return f"{', '.join(segments)} segments"
    keywords = getattr(picture.image, "text", {}).keys() - {PNG_XMP_KEYWORD}
    return "text chunks" if keywords else ""


def _format_of(suffix: str) -> str:
    return Image.registered_extensions()[suffix.lower()]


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
    has_alpha = channels in (2, 4)
    if not has_alpha or kind not in ALPHA_FORMATS:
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
    elif "exif" in tags and not tags["exif"].startswith(EXIF_PREFIX):
        tags["exif"] = EXIF_PREFIX + tags["exif"]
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
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def _opencv(samples: Samples, suffix: str) -> bytes:
    code = {3: cv2.COLOR_RGB2BGR, 4: cv2.COLOR_RGBA2BGRA}.get(samples.shape[2])
    _, file = cv2.imencode(suffix, samples if code is None else cv2.cvtColor(samples, code))
    return file.tobytes()


def _tagged_png(picture: Picture) -> bytes:
    """Return a PNG of one pixel with the tags of a picture of another format."""
    tags = _tags(picture.image)
    tags["pnginfo"] = PngImagePlugin.PngInfo()
    if "xmp" in tags:
        tags["pnginfo"].add_itxt(PNG_XMP_KEYWORD, tags.pop("xmp"))
    return _pillow(np.zeros((1, 1, 1), np.uint8), "PNG", **tags)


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
        Tag.Compression: DEFLATE if deflate else UNCOMPRESSED,
        Tag.PhotometricInterpretation: RGB if channels > 2 else GREY,
        Tag.SamplesPerPixel: channels,
        Tag.RowsPerStrip: height,
        Tag.StripOffsets: 0,  # Pillow counts it from the end of the tags.
        Tag.StripByteCounts: len(strip),
        Tag.ExtraSamples: UNASSOCIATED_ALPHA if channels in (2, 4) else None,
        Tag.InterColorProfile: source.info.get("icc_profile"),
        Tag.XMLPacket: source.info.get("xmp"),
    }
    tags.update({tag: value for tag, value in layout.items() if value is not None})
    return tags.tobytes().removeprefix(EXIF_PREFIX) + strip
