"""Find a bag's cameras, and say which topics came closest if there is none."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ros_weather_restore.errors import FrameError
from ros_weather_restore.messages.pixel_formats import DEPTH_ENCODINGS, FORMATS
from ros_weather_restore.messages.topics import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    camera_info_beside,
)
from ros_weather_restore.messages.video_packets import (
    COMPRESSED_VIDEO,
    FFMPEG_PACKET,
    declared_format,
    video_codec,
)
from ros_weather_restore.recordings.bags.reader import Bag
from ros_weather_restore.recordings.bags.records import Channel
from ros_weather_restore.recordings.files import MediaError

# What image_transport appends to a camera's topic for each type.
TRANSPORTS = {
    IMAGE: "",
    COMPRESSED_IMAGE: "/compressed",
    COMPRESSED_VIDEO: "/foxglove",
    FFMPEG_PACKET: "/ffmpeg",
}
PICTURE_WORDS = re.compile("image|video|cam|h26|theora|frame|jpe?g", re.IGNORECASE)
PICTURE_STARTS = (b"\xff\xd8", b"\x89P")
MOST_CLOSEST = 5


class BagCamera:
    """A topic of pictures, and the CameraInfo beside it. A `problem` keeps it from being read."""

    def __init__(self, bag: Bag, topic: str, msgtype: str) -> None:
        self.topic, self.msgtype = topic, msgtype
        self.images = [c for c in _parsable(bag) if (c.topic, c.msgtype) == (topic, msgtype)]
        self.count = sum(bag.counts[each] for each in self.images)
        self.base = topic.removesuffix(TRANSPORTS[msgtype])
        self.namespace = self.base.rpartition("/")[0]
        beside = (camera_info_beside(self.base).lstrip("/"), CAMERA_INFO)
        infos = [c for c in _parsable(bag) if (c.topic.lstrip("/"), c.msgtype) == beside]
        self.channels = self.images + infos
        first = _first_message(bag, self.images)
        self.encoding = declared_format(first) if first else "damaged"
        self.is_video = bool(first and video_codec(first))
        self.problem = _problem(first, msgtype) if first else ""
        # A frame may be recorded before its camera's first CameraInfo.
        self.first_info = _first_message(bag, infos)


def picture_topics(bag: Bag) -> list[BagCamera]:
    """Return every topic that has messages of a camera's type, depth included."""
    found = {
        (c.topic, c.msgtype) for c in _parsable(bag) if c.msgtype in TRANSPORTS and bag.counts[c]
    }
    return [BagCamera(bag, topic, msgtype) for topic, msgtype in sorted(found)]


def choose_cameras(bag: Bag, topics: Sequence[str]) -> list[BagCamera]:
    """Return the cameras named, or the only one. Otherwise the error lists them."""
    found = picture_topics(bag)
    cameras = [camera for camera in found if not camera.problem]
    if not cameras:
        raise MediaError(f"{bag.path} has no camera that can be read. {_closest(bag, found)}")
    listing = "".join(
        f"\n  --topic {each.topic}   ({each.encoding}; frames: {each.count})" for each in cameras
    )
    if not topics and len(cameras) > 1:
        raise MediaError(f"{bag.path} has {len(cameras)} cameras. Choose with:{listing}")
    by_name = {each.base.strip("/"): each for each in found}
    by_name |= {each.topic.strip("/"): each for each in found}
    chosen = []
    for topic in topics:
        camera = by_name.get(topic.strip("/"))
        if camera is None or camera.problem:
            cause = camera.problem if camera else "is not a camera in this bag"
            raise MediaError(f"{bag.path}: {topic} {cause}. Choose with:{listing}")
        chosen.append(camera)
    return list(dict.fromkeys(chosen)) or cameras


def _parsable(bag: Bag) -> list[Channel]:
    return [each for each in bag.counts if each.serialization == bag.types.serialization]


def _first_message(bag: Bag, channels: list[Channel]) -> Any:
    with suppress(FrameError, StopIteration):
        return bag.types.parse(next(bag.messages(channels)))
    return None


def _problem(message: Any, msgtype: str) -> str:
    declared = declared_format(message)
    if declared.partition(";")[0].strip() in DEPTH_ENCODINGS or "compressedDepth" in declared:
        return "is depth, not a picture"
    if msgtype == IMAGE:
        return "" if declared in FORMATS else f"has the unknown encoding {declared[:40]!r}"
    if video_codec(message):
        return ""
    if msgtype != COMPRESSED_IMAGE:
        return f"is {declared[:40]!r} video, not H.264 or H.265"
    if re.search("jpe?g|png", declared.lower()) or bytes(message.data[:2]) in PICTURE_STARTS:
        return ""
    return f"is {declared[:40]!r}, not JPEG, PNG, H.264 or H.265"


def _closest(bag: Bag, unreadable: list[BagCamera]) -> str:
    """List the topics that are most like a camera, each with why it is not one."""
    lines = {each.topic: each.problem for each in unreadable}

    def likeness(channel: Channel) -> tuple[bool, ...]:
        in_type = channel.msgtype != CAMERA_INFO and bool(PICTURE_WORDS.search(channel.msgtype))
        return channel.msgtype in TRANSPORTS, in_type, bool(PICTURE_WORDS.search(channel.topic))

    for channel in sorted(bag.counts, key=lambda c: (likeness(c), bag.counts[c]), reverse=True):
        if not bag.counts[channel]:
            reason = f"has no messages of its type {channel.msgtype}"
        elif channel.serialization != bag.types.serialization:
            reason = f"is {channel.msgtype} in {channel.serialization}, not a ROS 2 message"
        else:
            reason = f"is {channel.msgtype}"
        lines.setdefault(channel.topic, reason)
    if not lines:
        return "It has no topics."
    types = ", ".join(msgtype.rpartition("/")[2] for msgtype in TRANSPORTS)
    listing = "".join(f"\n  {topic} {why}" for topic, why in list(lines.items())[:MOST_CLOSEST])
    return f"A camera's type is one of {types}. These came closest:{listing}"
