"""The topics that a restored bag gains: those that the node would have published."""

import dataclasses
from typing import Any

from ros_weather_restore.messages import topics
from ros_weather_restore.messages.compressed import codec_of
from ros_weather_restore.recordings.bags.cameras import (
    CAMERA_INFO,
    COMPRESSED,
    IMAGE,
    Camera,
    Shot,
    image_topics,
)
from ros_weather_restore.recordings.bags.reader import Bag
from ros_weather_restore.recordings.bags.writer import BagWriter
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.prefetch import Outcome

FLOAT = "std_msgs/msg/Float32"
ARRAY = "diagnostic_msgs/msg/DiagnosticArray"
STATUS = "diagnostic_msgs/msg/DiagnosticStatus"
KEY_VALUE = "diagnostic_msgs/msg/KeyValue"
NAMES = (
    *("restored/image", "restored/image/compressed", "restored/camera_info"),
    *(f"weather/{name}" for name in ("status", *topics.GAUGES)),
)


def free_namespace(bag: Bag, camera: Camera) -> str:
    """Return the camera's namespace if it has that to itself, or else its own topic."""
    shared = any(
        other.namespace == camera.namespace and other.topic != camera.topic and not other.is_depth
        for other in image_topics(bag)
    )
    taken = {each.topic for each in bag.connections}
    for namespace in [camera.topic] if shared else [camera.namespace, camera.topic]:
        if taken.isdisjoint(f"{namespace}/{name}" for name in NAMES):
            return namespace
    raise MediaError(f"{bag.path} already has {camera.topic} restored. Start from the original.")


class AddedTopics:
    """Writes one camera's restored images, CameraInfo and weather under `namespace`."""

    def __init__(self, bag: Bag, writer: BagWriter, camera: Camera, namespace: str) -> None:
        self._writer, self._types = writer, bag.types.types
        self._compressed, self._name = camera.compressed, f"{namespace}/weather_restore"

        def add(name: str, msgtype: str) -> Any:
            return writer.add_topic(f"{namespace}/{name}", msgtype)

        if camera.compressed:
            self.image = add("restored/image/compressed", COMPRESSED)
        else:
            self.image = add("restored/image", IMAGE)
        self._info = camera.info and add("restored/camera_info", CAMERA_INFO)
        self._status = add("weather/status", ARRAY)
        self._gauges = {name: add(f"weather/{name}", FLOAT) for name in topics.GAUGES}

    def write(self, shot: Shot, outcome: Outcome) -> None:
        """Write a frame's messages, at the time that its original was recorded."""
        write, time, header = self._writer.write, shot.message.time, shot.image.header
        write(self.image, time, self._image(shot, outcome))
        if self._info and (info := shot.frame.camera_info):
            stamped = dataclasses.replace(info.header, stamp=header.stamp)
            write(self._info, time, dataclasses.replace(info, header=stamped))
        status = outcome.status()
        level, text = topics.summary(outcome.result)
        values = [self._types[KEY_VALUE](*pair) for pair in topics.as_text(status).items()]
        entry = self._types[STATUS](level, self._name, text, header.frame_id, values)
        write(self._status, time, self._types[ARRAY](header, [entry]))
        if outcome.result.weather is not topics.UNKNOWN:
            for name, connection in self._gauges.items():
                write(connection, time, self._types[FLOAT](status[name]))

    def _image(self, shot: Shot, outcome: Outcome) -> Any:
        shown, header = shot.decoded.showing(outcome.result.image), shot.image.header
        if not self._compressed:
            return self._types[IMAGE](header=header, **shown.image_fields())
        declared = shot.image.format.partition(";")[0]
        if shown is shot.decoded and not declared.startswith("bayer"):
            return bytes(shot.message.data)  # Compressing it again would only lose detail.
        fields = shown.compressed_fields(codec_of(shot.image))
        return self._types[COMPRESSED](header=header, **fields)
