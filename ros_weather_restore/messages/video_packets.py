"""The messages that carry H.264 or H.265, one frame each. Takes rclpy's and rosbags' alike."""

import re
from types import SimpleNamespace
from typing import Any

import numpy as np

COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"

DEFINITIONS = {
    COMPRESSED_VIDEO: """\
builtin_interfaces/Time timestamp
string frame_id
uint8[] data
string format
""",
    FFMPEG_PACKET: """\
std_msgs/Header header
int32 width
int32 height
string encoding
uint64 pts
uint8 flags
bool is_bigendian
uint8[] data
""",
}
"""For bags that do not define their types. The third carrier is sensor_msgs' CompressedImage."""

# FFmpeg's name for each codec, and what publishers call it: "h265", "libx264", "hevc_nvenc" and
# "h264;yuv420p;bgr8;rgb8" all occur.
_SPELLINGS = {"h264": r"[hx]\.?264|\bavc", "hevc": r"[hx]\.?265|hevc"}
KEY_FRAME_FLAG = 1


def declared_format(message: Any) -> str:
    """Return what any camera message says that its data is."""
    return str(message.format if hasattr(message, "format") else message.encoding)


def video_codec(message: Any) -> str | None:
    """Return "h264" or "hevc" if the message says that it holds such a packet."""
    declared = declared_format(message).lower()
    return next((codec for codec, name in _SPELLINGS.items() if re.search(name, declared)), None)


def header_of(message: Any) -> Any:
    """Return the message's header; for a CompressedVideo, its `stamp` and `frame_id`."""
    if hasattr(message, "header"):
        return message.header
    return SimpleNamespace(stamp=message.timestamp, frame_id=message.frame_id)


def packet_fields(original: Any, data: bytes, number: int, *, is_key_frame: bool) -> dict[str, Any]:
    """Return the fields that change when `original` carries packet `number` of another stream."""
    fields: dict[str, Any] = {"data": np.frombuffer(data, np.uint8)}
    if hasattr(original, "pts"):
        fields |= {"pts": number, "flags": KEY_FRAME_FLAG if is_key_frame else 0}
    return fields
