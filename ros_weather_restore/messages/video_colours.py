"""Decoded video pictures to RGB, and back into an encoder with the colours that they had."""

import cv2
import numpy as np

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.messages.yuv import YuvColours
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import av
    from av.video.frame import PictureType
    from av.video.reformatter import VideoReformatter

COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
# FFmpeg's values of the first two tags.
BT709, UNSPECIFIED, BT470, BT601 = 1, 2, 5, 6
LIMITED_RANGE, FULL_RANGE = 1, 2
# FFmpeg decodes an untagged picture as BT.601.
MATRICES = {BT709: "bt709", **dict.fromkeys((UNSPECIFIED, BT470, BT601), "bt601")}


class ColourConverter:
    """Converts one stream's pictures in one direction, from one thread."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def to_rgb(self, picture: av.VideoFrame) -> Pixels:
        """Return (H, W, 3) uint8 RGB, by the picture's own colour tags."""
        rgb = self._reformatter.reformat(picture, format="rgb24", threads=1).to_ndarray()
        return rgb.astype("uint8", copy=False)

    def for_encoder(
        self, picture: av.VideoFrame | Pixels, encoder: av.VideoCodecContext
    ) -> av.VideoFrame:
        """Return a decoded picture, or RGB pixels, in the encoder's format and colours."""
        if not isinstance(picture, av.VideoFrame):
            if encoder.pix_fmt == "yuv420p" and encoder.colorspace in MATRICES:
                return _to_yuv420(picture, encoder.colorspace, encoder.color_range)
            picture = av.VideoFrame.from_numpy_buffer(picture, format="rgb24")
            # PyAV 17 ignores BT.2020 as `dst_colorspace`, and then takes the source's tag.
            picture.colorspace = encoder.colorspace
        converted = self._reformatter.reformat(
            picture,
            format=encoder.pix_fmt,
            dst_colorspace=encoder.colorspace,
            dst_color_range=encoder.color_range,
            threads=1,
        )
        converted.pict_type = PictureType.NONE
        return converted


def match_picture(encoder: av.VideoCodecContext, picture: av.VideoFrame) -> None:
    """Give an unopened encoder the size, pixel format and colour tags of a decoded picture."""
    encoder.width, encoder.height = picture.width, picture.height
    name = picture.format.name.replace("yuvj", "yuv")
    is_yuv = name.startswith("yuv")
    if picture.width % 2 or picture.height % 2:
        encoder.pix_fmt = "yuv444p"  # Halved chroma needs even sides.
    elif is_yuv and name in {each.name for each in encoder.codec.video_formats or ()}:
        encoder.pix_fmt = name
    else:
        encoder.pix_fmt = "yuv420p"
    for tag in COLOUR_TAGS:
        setattr(encoder, tag, getattr(picture, tag))
    if not is_yuv:
        encoder.colorspace, encoder.color_range = BT601, LIMITED_RANGE


def _to_yuv420(rgb: Pixels, colorspace: int, color_range: int) -> av.VideoFrame:
    """Convert to the format of nearly all cameras, in half the time that FFmpeg takes."""
    matrix = YuvColours(MATRICES[colorspace], color_range == FULL_RANGE).from_rgb()
    height, width = rgb.shape[:2]
    yuv = cv2.transform(rgb, matrix)
    halved = cv2.resize(yuv, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
    planes = np.empty((height * 3 // 2, width), np.uint8)
    cv2.extractChannel(yuv, 0, planes[:height])
    for channel, plane in enumerate(planes[height:].reshape(2, height // 2, width // 2), 1):
        cv2.extractChannel(halved, channel, plane)
    picture = av.VideoFrame.from_ndarray(planes, format="yuv420p")
    picture.colorspace, picture.color_range = colorspace, color_range
    return picture
