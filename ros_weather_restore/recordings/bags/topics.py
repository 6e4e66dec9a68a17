"""The topics that a restored bag gains: those that the node would have published."""

from typing import Any

from ros_weather_restore.messages import topics
from ros_weather_restore.messages.outputs import output_messages
from ros_weather_restore.recordings.bags.cameras import (
    Camera,
    Shot,
    image_topics,
)
from ros_weather_restore.recordings.bags.reader import Bag
from ros_weather_restore.recordings.bags.writer import BagWriter
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.prefetch import Outcome
from ros_weather_restore.result import Result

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
    """Writes one camera's outputs under `namespace`. It is a `messages.outputs.Destination`."""

    _shot: Shot
    _outcome: Outcome

    def __init__(self, bag: Bag, writer: BagWriter, camera: Camera, namespace: str) -> None:
        self.node_name, self.camera_topic = f"{namespace}/weather_restore", camera.topic
        self._writer, self._types = writer, bag.types.types
        picture = "restored/image/compressed" if camera.compressed else "restored/image"
        names = [picture, "restored/camera_info"] if camera.info else [picture]
        names += [name for name in NAMES if name.startswith("weather/")]
        self._connections = {
            name: writer.add_topic(f"{namespace}/{name}", topics.OUTPUTS[name]) for name in names
        }
        self.image = self._connections[picture]

    def write(self, shot: Shot, outcome: Outcome) -> None:
        """Write a frame's messages, at the time that its original was recorded."""
        self._shot, self._outcome = shot, outcome
        outputs = output_messages(shot.image, shot.decoded, outcome.result, self._connections, self)
        for name, message in outputs:
            self._writer.write(self._connections[name], shot.message.time, message)

    def make(self, message_type: str, /, **fields: Any) -> Any:
        return self._types[message_type](**fields)

    def camera_info(self, header: Any) -> Any:
        return self._shot.frame.camera_info

    def status(self, result: Result) -> dict[str, Any]:
        return self._outcome.status()
