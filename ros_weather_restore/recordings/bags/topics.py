"""The topics that a restored bag gains: those that the node would have published."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from ros_weather_restore.messages import topics
from ros_weather_restore.messages.encodings import NO_PICTURE, DecodedImage
from ros_weather_restore.messages.outputs import output_messages
from ros_weather_restore.messages.video_encoder import VideoEncoder
from ros_weather_restore.messages.video_packets import video_codec
from ros_weather_restore.recordings.bags.cameras import TRANSPORTS, BagCamera, picture_topics
from ros_weather_restore.recordings.bags.frames import BagFrame, UndecodedPacket
from ros_weather_restore.recordings.bags.reader import Bag
from ros_weather_restore.recordings.bags.writer import BagWriter
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.steps import Outcome
from ros_weather_restore.result import Result

CAMERA_INFO_NAME = "restored/camera_info"
PICTURE_NAMES = {msgtype: f"restored/image{suffix}" for msgtype, suffix in TRANSPORTS.items()}
WEATHER_NAMES = [
    name
    for name, msgtype in topics.OUTPUTS.items()
    if msgtype in (topics.DIAGNOSTIC_ARRAY, topics.FLOAT)
]


def free_namespace(bag: Bag, camera: BagCamera) -> str:
    """Return the camera's namespace if it has that to itself, or else its own topic."""
    shared = any(
        other.namespace == camera.namespace and other.topic != camera.topic and not other.problem
        for other in picture_topics(bag)
    )
    taken = {channel.topic for channel in bag.counts}
    names = [*PICTURE_NAMES.values(), CAMERA_INFO_NAME, *WEATHER_NAMES]
    for namespace in [camera.topic] if shared else [camera.namespace, camera.topic]:
        if taken.isdisjoint(f"{namespace}/{name}" for name in names):
            return namespace
    raise MediaError(f"{bag.path} already has {camera.topic} restored. Start from the original.")


class AddedTopics:
    """Writes one camera's outputs under `namespace`. It is a `messages.outputs.Destination`."""

    def __init__(self, bag: Bag, writer: BagWriter, camera: BagCamera, namespace: str) -> None:
        self.node_name, self.camera_topic = f"{namespace}/weather_restore", camera.topic
        self._writer, self._types = writer, bag.types
        self._encoder: VideoEncoder | None = None
        self._info: Any = None
        self._milliseconds = 0.0
        self._picture_name = PICTURE_NAMES[camera.msgtype]
        self.picture = bag.types.new_channel(
            f"{namespace}/{self._picture_name}", camera.msgtype, like=camera.images[0]
        )
        self._channels = {self._picture_name: self.picture}
        for name in [CAMERA_INFO_NAME, *WEATHER_NAMES] if camera.first_info else WEATHER_NAMES:
            self._channels[name] = bag.types.new_channel(
                f"{namespace}/{name}", topics.OUTPUTS[name]
            )
        for channel in self._channels.values():
            writer.add_channel(channel)

    def write(self, original: BagFrame, outcome: Outcome) -> None:
        """Write a frame's messages, at the time that its original was recorded."""
        self._info, self._milliseconds = original.frame.camera_info, outcome.milliseconds
        wanted = set(self._channels)
        if original.picture:
            self._writer.write(self.picture, original.time, self._packet(original, outcome.result))
            wanted.remove(self._picture_name)
        self._write_outputs(original, original.decoded, outcome.result, wanted)

    def write_unknown(self, packet: UndecodedPacket) -> None:
        """Say that the weather is not known while the video cannot be decoded."""
        self._milliseconds = 0.0
        result = Result.unmeasured(NO_PICTURE.rgb, packet.problem)
        self._write_outputs(packet, NO_PICTURE, result, set(WEATHER_NAMES))

    def make(self, message_type: str, /, **fields: Any) -> Any:
        return self._types.make(message_type, **fields)

    def camera_info(self, header: Any) -> Any:
        return self._info

    def status(self, result: Result) -> dict[str, Any]:
        return result.status(dropped=0, latency_ms=self._milliseconds)

    def _write_outputs(
        self,
        original: BagFrame | UndecodedPacket,
        decoded: DecodedImage,
        result: Result,
        wanted: set[str],
    ) -> None:
        message = original.message
        if not hasattr(message, "header"):
            message = SimpleNamespace(
                header=self._types.header(message.timestamp, message.frame_id)
            )
        for name, output in output_messages(message, decoded, result, wanted, self):
            self._writer.write(self._channels[name], original.time, output)

    def _packet(self, original: BagFrame, result: Result) -> Any:
        codec = video_codec(original.message)
        assert codec is not None
        assert original.picture is not None
        if self._encoder is None or self._encoder.codec != codec:
            self._encoder = VideoEncoder(codec)
        rgb = None if result.image is original.frame.rgb else result.image
        fields = self._encoder.encode(original.message, original.picture, rgb)
        return replace(original.message, **fields)
