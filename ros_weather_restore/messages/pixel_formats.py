"""One table of the camera encodings, and the bytes of each as an array."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ros_weather_restore.errors import FrameError
from ros_weather_restore.imaging.pixels import Pixels, check_size
from ros_weather_restore.messages.yuv import YuvColours

Samples = NDArray[Any]
"""Pixels of 8 or 16 bits, (H, W) or (H, W, C)."""


@dataclass(frozen=True)
class Format:
    """How an encoding lays out a pixel, its `cv2.cvtColor` code, and the encoding it leaves as."""

    channels: int
    bits: int
    to_rgb: int | None
    output: str = "rgb8"
    chroma_step: int = 0
    """For two-plane YUV, the pixels that share one chroma sample in each direction."""
    order: str = ""
    """For YUV, the order of the bytes of two pixels, or of one sample of the chroma plane."""


# OpenCV names a Bayer pattern by its second row and column.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
_COLOUR = {
    "rgb": None,
    "bgr": cv2.COLOR_BGR2RGB,
    "rgba": cv2.COLOR_RGBA2RGB,
    "bgra": cv2.COLOR_BGRA2RGB,
}
FORMATS = {
    **{f"{order}8": Format(len(order), 8, code, f"{order}8") for order, code in _COLOUR.items()},
    **{f"{order}16": Format(len(order), 16, code) for order, code in _COLOUR.items()},
    "mono8": Format(1, 8, cv2.COLOR_GRAY2RGB, "mono8"),
    "mono16": Format(1, 16, cv2.COLOR_GRAY2RGB, "mono8"),
    "8UC1": Format(1, 8, cv2.COLOR_GRAY2RGB, "8UC1"),
    "8UC3": Format(3, 8, cv2.COLOR_BGR2RGB, "8UC3"),
    "8UC4": Format(4, 8, cv2.COLOR_BGRA2RGB, "8UC4"),
    "16UC3": Format(3, 16, cv2.COLOR_BGR2RGB),
    "16UC4": Format(4, 16, cv2.COLOR_BGRA2RGB),
    **{
        f"bayer_{pattern}{bits}": Format(1, bits, code)
        for pattern, code in _BAYER.items()
        for bits in (8, 16)
    },
    **dict.fromkeys(["yuv422", "uyvy"], Format(2, 8, cv2.COLOR_YUV2RGB_UYVY, order="uyvy")),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], Format(2, 8, cv2.COLOR_YUV2RGB_YUY2, order="yuyv")),
    "nv12": Format(1, 8, cv2.COLOR_YUV2RGB_NV12, chroma_step=2, order="uv"),
    "nv21": Format(1, 8, cv2.COLOR_YUV2RGB_NV21, chroma_step=2, order="vu"),
    "nv24": Format(1, 8, None, chroma_step=1, order="uv"),
}
DEPTH_ENCODINGS = ("16UC1", "16SC1", "32FC1", "64FC1")

# The only YUV that `cv2.cvtColor` knows. It is faster than a matrix of our own.
_OPENCV_COLOURS = YuvColours("bt601", full_range=False)
# Hardware pads the height of each plane to a multiple of one of these: 1080 rows become 1088.
_ROW_ALIGNMENTS = (16, 32, 64, 128)


def format_of(encoding: str) -> Format:
    """Return the table's row, or say why the encoding is not a picture."""
    if encoding in DEPTH_ENCODINGS:
        raise FrameError(
            f"encoding {encoding!r} is depth, not a picture. Choose a colour or mono topic."
        )
    if encoding not in FORMATS:
        raise FrameError(f"encoding {encoding[:40]!r} is unknown. Known: {', '.join(FORMATS)}.")
    return FORMATS[encoding]


def unpack(image: Any, colours: YuvColours) -> tuple[Samples, str]:
    """Return an Image's pixels and their encoding; a view of its data, except for YUV."""
    width, height, step = int(image.width), int(image.height), int(image.step)
    layout = format_of(image.encoding)
    check_size(width, height)
    data = np.frombuffer(image.data, np.uint8)
    if layout.chroma_step:
        return _two_planes_to_rgb(data, width, height, step, layout, colours), "rgb8"
    rows = _rows(data, height, step, width * layout.channels * layout.bits // 8)
    if layout.channels == 2:
        return _pairs_to_rgb(rows, width, layout, colours), "rgb8"
    samples: Samples = rows[:, : width * layout.channels * layout.bits // 8]
    if layout.bits == 16:
        # OpenCV misreads 16-bit rows whose step is odd.
        words = np.ascontiguousarray(samples).view(">u2" if image.is_bigendian else "<u2")
        samples = words.astype("=u2", copy=False)
    shape = (height, width) if layout.channels == 1 else (height, width, layout.channels)
    return samples.reshape(shape), image.encoding


def _rows(data: Pixels, count: int, step: int, needed: int) -> Pixels:
    if step < needed:
        raise FrameError(
            f"step is {step}, but a row needs {needed} bytes. Check the camera's driver."
        )
    if data.size < count * step:
        raise FrameError(
            f"the data is truncated: {count * step - data.size} bytes are missing. "
            "Check the camera's driver."
        )
    return data[: count * step].reshape(count, step)


def _pairs_to_rgb(rows: Pixels, width: int, layout: Format, colours: YuvColours) -> Samples:
    assert layout.to_rgb is not None
    even = width + width % 2
    if rows.shape[1] < 2 * even:
        # The last pixel of an odd row has no V: borrow its neighbour's, or take grey.
        spare = rows[:, 2 * width - 4 : 2 * width - 2] if width > 1 else np.uint8(128)
        rows = np.hstack([rows[:, : 2 * width], np.broadcast_to(spare, (len(rows), 2))])
    pixels = rows[:, : 2 * even].reshape(-1, even, 2)
    if colours == _OPENCV_COLOURS:
        return cv2.cvtColor(pixels, layout.to_rgb)[:, :width]
    luma_first = layout.order.startswith("y")
    luma, chroma = cv2.split(pixels) if luma_first else cv2.split(pixels)[::-1]
    return _by_matrix(luma, chroma.reshape(len(rows), -1, 2), colours)[:, :width]


def _two_planes_to_rgb(
    data: Pixels, width: int, height: int, step: int, layout: Format, colours: YuvColours
) -> Samples:
    subsampling = layout.chroma_step
    if data.size == step * height and step * subsampling**2 == width * (subsampling**2 + 2):
        # Some drivers count the chroma plane into step, so that step x height is the size.
        step = width
    luma = _rows(data, height, step, width)
    across, down = -(-width // subsampling), -(-height // subsampling)
    chroma_step = max(2 * step // subsampling, 2 * across)
    start = step * _luma_rows(data.size, height, step, chroma_step, subsampling)
    chroma = _rows(data[start:], down, chroma_step, 2 * across)[:, : 2 * across]
    # With an odd side, the last chroma samples reach past the picture.
    even_height, even_width = subsampling * down, subsampling * across
    if layout.to_rgb is None or colours != _OPENCV_COLOURS:
        luma = np.pad(luma[:, :width], ((0, even_height - height), (0, even_width - width)))
        chroma = chroma.reshape(down, across, 2)
        if layout.order == "vu":
            chroma = chroma[..., ::-1]
        return _by_matrix(luma, chroma, colours)[:height, :width]
    planes = np.zeros((even_height + down, even_width), np.uint8)
    planes[:height, :width], planes[even_height:] = luma[:, :width], chroma
    return cv2.cvtColor(planes, layout.to_rgb)[:height, :width]


def _luma_rows(size: int, height: int, step: int, chroma_step: int, subsampling: int) -> int:
    """Return the rows before the chroma plane. No field tells of padding, but the `size` does."""
    for alignment in (1, *_ROW_ALIGNMENTS):
        rows = -(-height // alignment) * alignment
        # The chroma plane's own padding comes last, so some drivers leave it off.
        for chroma_rows in (-(-rows // subsampling), -(-height // subsampling)):
            if size == rows * step + chroma_rows * chroma_step:
                return rows
    return height


def _by_matrix(luma: Samples, chroma: Samples, colours: YuvColours) -> Samples:
    """Return RGB from (H, W) luma, and U and V as two channels of that size or a fraction of it."""
    chroma = cv2.resize(chroma, luma.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return cv2.transform(cv2.merge([luma, chroma]), colours.to_rgb())
