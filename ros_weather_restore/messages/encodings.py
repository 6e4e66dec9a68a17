"""Camera messages to RGB and back. Takes rclpy's messages and rosbags' alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from ros_weather_restore.imaging.pixels import Pixels, check_size
from ros_weather_restore.messages.bit_depth import BitDepth
from ros_weather_restore.messages.compressed import compress, decompress
from ros_weather_restore.messages.pixel_formats import FORMATS, Samples, unpack
from ros_weather_restore.messages.yuv import YuvColours
from ros_weather_restore.settings import CameraSettings

if TYPE_CHECKING:
    import av

    from ros_weather_restore.messages.video_colours import ColourConverter

UNKNOWN_DEPTH = "mono16 is left untouched unless bit_depth is set"

_FROM_RGB = {
    "bgr8": cv2.COLOR_RGB2BGR,
    "8UC3": cv2.COLOR_RGB2BGR,
    "rgba8": cv2.COLOR_RGB2RGBA,
    "bgra8": cv2.COLOR_RGB2BGRA,
    "8UC4": cv2.COLOR_RGB2BGRA,
    "mono8": cv2.COLOR_RGB2GRAY,
    "8UC1": cv2.COLOR_RGB2GRAY,
}


@dataclass(frozen=True)
class DecodedImage:
    """A decoded message: `rgb` is (H, W, 3), and `samples` is the same in the output `encoding`.

    `bit_depth` is the significant bits of a 16-bit source, and otherwise, or if not known, 0.
    """

    rgb: Pixels
    samples: Samples
    encoding: str
    bit_depth: int = 0

    @classmethod
    def of(cls, rgb: Pixels, encoding: str = "rgb8") -> "DecodedImage":
        """Return a picture as a camera with that 8-bit colour or mono encoding would give it."""
        code = _FROM_RGB.get(encoding)
        return cls(rgb, rgb if code is None else cv2.cvtColor(rgb, code), encoding)

    @property
    def restorable(self) -> bool:
        """False for mono16 of unknown depth, whose `rgb` is only fit to look at."""
        return self.encoding != "mono16"

    def showing(self, rgb: Pixels) -> "DecodedImage":
        """Return the frame with another picture in it, keeping its encoding and alpha."""
        if rgb is self.rgb or not self.restorable:
            return self
        frame = DecodedImage.of(rgb, self.encoding)
        if FORMATS[self.encoding].channels == 4:
            cv2.mixChannels([self.samples], [frame.samples], [3, 3])
        return frame

    def image_fields(self) -> dict[str, Any]:
        """Return every field of an Image but its header; `data` is a flat uint8 array."""
        samples = np.ascontiguousarray(self.samples)
        return {
            "height": samples.shape[0],
            "width": samples.shape[1],
            "encoding": self.encoding,
            "is_bigendian": 0,
            "step": samples[0].nbytes,
            "data": samples.reshape(-1).view(np.uint8),
        }

    def compressed_fields(self, codec: str = "jpeg") -> dict[str, Any]:
        """Return every field of a CompressedImage but its header. `codec` is "jpeg" or "png"."""
        return compress(self.samples, self.encoding, codec)


NO_PICTURE = DecodedImage.of(np.zeros((1, 1, 3), np.uint8))
"""Stands for a packet of video that could not be decoded."""


class ImageDecoder:
    """Decodes one camera's messages, and learns its bit depth from them."""

    def __init__(self, camera: CameraSettings) -> None:
        self._depth = BitDepth(camera.bit_depth)
        self._colours = YuvColours(camera.yuv_matrix, camera.yuv_range == "full")

    def decode(self, message: Any) -> DecodedImage:
        """Decode an Image or a CompressedImage, or raise FrameError with the cause."""
        if is_compressed(message):
            samples, encoding = decompress(message)
        else:
            samples, encoding = unpack(message, self._colours)
        layout, bit_depth = FORMATS[encoding], 0
        if encoding == "mono16" and not self._depth.given:
            grey = cv2.normalize(samples, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
            return DecodedImage(_to_rgb(grey, "mono8"), samples, encoding)
        if layout.bits == 16:
            self._depth.observe(samples[..., :3] if layout.channels == 4 else samples)
            samples = cv2.convertScaleAbs(samples, alpha=255 / self._depth.white)
            bit_depth = self._depth.bits
        rgb = _to_rgb(samples, encoding)
        output = rgb if layout.output == "rgb8" else samples
        return DecodedImage(rgb, output, layout.output, bit_depth)

    def convert(self, picture: "av.VideoFrame") -> DecodedImage:
        """Return a picture from a `VideoDecoder` as rgb8."""
        check_size(picture.width, picture.height)
        return DecodedImage.of(np.ascontiguousarray(self._converter.to_rgb(picture)))

    @cached_property
    def _converter(self) -> "ColourConverter":
        # PyAV is optional, and only a video camera needs it.
        from ros_weather_restore.messages.video_colours import ColourConverter

        return ColourConverter()


def decode(message: Any, bit_depth: int = 0) -> DecodedImage:
    """Decode a message that is not part of a stream."""
    return ImageDecoder(CameraSettings(bit_depth)).decode(message)


def is_compressed(message: Any) -> bool:
    """Tell a CompressedImage from an Image."""
    return hasattr(message, "format")


def stamp_of(message: Any) -> float:
    """Return the header's stamp in seconds."""
    return message.header.stamp.sec + message.header.stamp.nanosec * 1e-9


def _to_rgb(samples: Samples, encoding: str) -> Pixels:
    code = FORMATS[encoding].to_rgb
    height, width = samples.shape[:2]
    if encoding.startswith("bayer") and min(height, width) < 3:
        # OpenCV leaves a mosaic black unless it has an interior.
        samples = np.pad(samples, (0, 2), mode="reflect")
    rgb: Samples = samples if code is None else cv2.cvtColor(samples, code)
    return np.ascontiguousarray(rgb[:height, :width])
