"""Encode restored frames as H.264 or H.265 packets that Foxglove and ROS decoders can play."""

from fractions import Fraction
from typing import Any

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.messages.video_colours import ColourConverter, match_picture
from ros_weather_restore.messages.video_packets import packet_fields
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import av
    from av.video.frame import PictureType

# Foxglove wants one whole frame in each message, no B-frames, and the parameter sets with each key
# frame. A key frame every 60 frames, at the latest, lets a viewer join or seek.
_COMMON = {"crf": "18", "preset": "superfast", "tune": "zerolatency", "forced-idr": "1", "g": "60"}
ENCODERS = {
    "h264": ("libx264", _COMMON),
    "hevc": ("libx265", _COMMON | {"x265-params": "open-gop=0:info=0:log-level=none"}),
}
# Only the encoder's sense of motion depends on this. The messages carry the true times.
NOMINAL_RATE = 30


class VideoEncoder:
    """Encodes one stream of "h264" or "hevc", with a key frame wherever its source has one."""

    def __init__(self, codec: str) -> None:
        self.codec = codec
        self._context: av.VideoCodecContext | None = None
        self._converter = ColourConverter()
        self._count = 0

    def encode(self, original: Any, picture: av.VideoFrame, rgb: Pixels | None) -> dict[str, Any]:
        """Return the fields that change in the message `original`, which decoded as `picture`.

        `rgb` takes the picture's place. Without it, the picture is spared the trip through RGB.
        """
        context, is_key_frame = self._context_for(picture), picture.key_frame
        frame = self._converter.for_encoder(picture if rgb is None else rgb, context)
        frame.pts, frame.time_base = self._count, context.time_base
        if is_key_frame:
            frame.pict_type = PictureType.I
        (packet,) = context.encode(frame)
        fields = packet_fields(
            original, bytes(packet), self._count, is_key_frame=packet.is_keyframe
        )
        self._count += 1
        return fields

    def _context_for(self, picture: av.VideoFrame) -> av.VideoCodecContext:
        context = self._context
        if context is None or (context.width, context.height) != (picture.width, picture.height):
            name, options = ENCODERS[self.codec]
            new = av.CodecContext.create(name, "w")
            assert isinstance(new, av.VideoCodecContext)
            new.options = dict(options)
            new.framerate, new.time_base = Fraction(NOMINAL_RATE), Fraction(1, NOMINAL_RATE)
            match_picture(new, picture)
            self._context = context = new
        return context
