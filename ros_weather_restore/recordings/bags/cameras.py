"""Find a bag's cameras, and turn their messages into frames."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ros_weather_restore.errors import FrameError
from ros_weather_restore.messages import encodings
from ros_weather_restore.messages.pixel_formats import DEPTH_ENCODINGS
from ros_weather_restore.messages.topics import camera_info_beside
from ros_weather_restore.recordings.bags.reader import NANOSECONDS, Bag, Message
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.frames import Frame, OnError

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"


@dataclass(frozen=True)
class Shot:
    """A camera's message, parsed and decoded."""

    frame: Frame
    message: Message
    image: Any
    decoded: encodings.DecodedImage


class Camera:
    """An image topic, and the CameraInfo beside it."""

    def __init__(self, bag: Bag, topic: str, bit_depth: int) -> None:
        self._bag, self._bit_depth, self._taken = bag, bit_depth, 0
        self.topic = topic
        images = [
            c for c in bag.connections if c.topic == topic and c.msgtype in (IMAGE, COMPRESSED)
        ]
        self.compressed = images[0].msgtype == COMPRESSED
        self.count = sum(each.msgcount for each in images)
        self.base = topic.removesuffix("/compressed") if self.compressed else topic
        self.namespace = self.base.rpartition("/")[0]
        beside = camera_info_beside(topic).lstrip("/")
        infos = [
            c for c in bag.connections if (c.topic.lstrip("/"), c.msgtype) == (beside, CAMERA_INFO)
        ]
        self.connections = images + infos
        self.encoding = "damaged"
        self.info: Any = None
        with suppress(FrameError, StopIteration):
            first = bag.parse(next(bag.messages(images)))
            self.encoding = first.format if self.compressed else first.encoding
        # A frame may be recorded before its camera's first CameraInfo.
        with suppress(FrameError, StopIteration):
            self.info = bag.parse(next(bag.messages(infos)))

    @property
    def is_depth(self) -> bool:
        """Whether the topic holds distances, not pictures."""
        declared = self.encoding.partition(";")[0].strip()
        return declared in DEPTH_ENCODINGS or "compressedDepth" in self.encoding

    def take(self, message: Message, on_error: OnError) -> Shot | None:
        """Return the shot in a message of `connections`; None for CameraInfo or a bad message."""
        time = (message.time - self._bag.start_time) / NANOSECONDS
        try:
            if message.connection.msgtype == CAMERA_INFO:
                self.info = self._bag.parse(message)
                return None
            self._taken += 1
            image = self._bag.parse(message)
            decoded = encodings.decode(image, self._bit_depth)
        except FrameError as error:
            on_error(MediaError(f"{message.connection.topic} at {time:.3f} s: {error}"))
            return None
        frame = Frame(
            name=str(self._taken - 1),
            rgb=decoded.rgb,
            # Some drivers leave the stamp at zero.
            stamp=encodings.stamp_of(image) or message.time / NANOSECONDS,
            time=time,
            topic=self.topic,
            frame_id=image.header.frame_id,
            camera_info=self.info,
            skipped="" if decoded.restorable else encodings.UNKNOWN_DEPTH,
        )
        return Shot(frame, message, image, decoded)


def image_topics(bag: Bag, bit_depth: int = 0) -> list[Camera]:
    """Return every topic that has images, depth included."""
    topics = {c.topic for c in bag.connections if c.msgtype in (IMAGE, COMPRESSED) and c.msgcount}
    return [Camera(bag, topic, bit_depth) for topic in sorted(topics)]


def choose_cameras(bag: Bag, topics: Sequence[str], bit_depth: int = 0) -> list[Camera]:
    """Return the cameras named, or the only one. Otherwise the error lists them."""
    found = image_topics(bag, bit_depth)
    cameras = [camera for camera in found if not camera.is_depth]
    if not cameras:
        depth = "".join(f" {each.topic} is depth, not a picture." for each in found)
        raise MediaError(
            f"{bag.path} has no camera: no Image or CompressedImage to restore.{depth}"
        )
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
        if camera is None or camera.is_depth:
            cause = "is depth, not a picture" if camera else "is not a camera in this bag"
            raise MediaError(f"{bag.path}: {topic} {cause}. Choose with:{listing}")
        chosen.append(camera)
    return list(dict.fromkeys(chosen)) or cameras
