"""Decoded video pictures to RGB, and back into an encoder with the colours that they had."""

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import av
    from av.video.frame import PictureType
    from av.video.reformatter import VideoReformatter

COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
# FFmpeg's values of the first two tags.
BT601, LIMITED_RANGE = 6, 1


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
            picture = av.VideoFrame.from_numpy_buffer(picture, format="rgb24")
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
