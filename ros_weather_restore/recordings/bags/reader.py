"""ROS 1 and ROS 2 bags, whole or split, as one stream of serialized messages."""

import heapq
import math
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ros_weather_restore.errors import FrameError
from ros_weather_restore.recordings.bags import quirks
from ros_weather_restore.recordings.files import BAG_SUFFIXES, MediaError, list_files
from ros_weather_restore.recordings.frames import WHOLE, Stretch
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    from rosbags import rosbag1, rosbag2
    from rosbags.interfaces import Connection
    from rosbags.serde import SerdeError
    from rosbags.typesys import Stores, get_typestore
    from ruamel.yaml import YAML

NANOSECONDS = 10**9
# The last version whose QoS text Humble can read.
PORTABLE_VERSION = 8


class Message(NamedTuple):
    """A serialized message, and when it was recorded, in nanoseconds."""

    connection: Connection
    time: int
    data: bytes


class Bag:
    """An open bag. Only standard types are ever parsed, so unknown ones cannot fail."""

    def __init__(self, path: Path) -> None:
        self.path = path = path.parent if path.name == "metadata.yaml" else path
        described = (path / "metadata.yaml").is_file()
        self.files = (
            list_files(path, [*BAG_SUFFIXES, ".zstd", ".yaml"]) if path.is_dir() else [path]
        )
        parts = list_files(path, BAG_SUFFIXES) if path.is_dir() and not described else [path]
        if len({part.suffix.lower() for part in parts}) > 1:
            raise MediaError(f"{path} holds bags of several kinds. Name one of them.")
        self.ros1 = not described and parts[0].suffix.lower() == ".bag"
        self.types = get_typestore(Stores.ROS1_NOETIC if self.ros1 else Stores.ROS2_HUMBLE)
        with ExitStack() as stack, self._reading(), quirks.unknown_definitions_ignored():
            reader = rosbag1.Reader if self.ros1 else rosbag2.Reader
            self._readers: list[Any] = [
                stack.enter_context(reader(quirks.UriPath(p))) for p in parts
            ]
            self.metadata: dict[str, Any] = {
                "version": PORTABLE_VERSION,
                "storage_identifier": "mcap" if parts[0].suffix == ".mcap" else "sqlite3",
            }
            if described:
                text = YAML(typ="safe").load(path / "metadata.yaml")
                self.metadata = text["rosbag2_bagfile_information"]
            self.connections: list[Connection] = [c for r in self._readers for c in r.connections]
            self.start_time: int = min(reader.start_time for reader in self._readers)
            self.end_time: int = max(reader.end_time for reader in self._readers)
            self.chunk_compression = quirks.chunk_compression(quirks.files_of(self._readers[0])[0])
            self._stack = stack.pop_all()

    def __enter__(self) -> "Bag":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def messages(
        self, connections: Collection[Connection], stretch: Stretch = WHOLE
    ) -> Iterator[Message]:
        """Yield the messages of `connections` that were recorded in `stretch`, in time order."""
        start = self.nanoseconds(stretch.start) if stretch.start else None
        stop = self.nanoseconds(stretch.end) if math.isfinite(stretch.end) else None
        streams = [
            reader.messages(own, start, stop)
            for reader in self._readers
            if (own := quirks.as_stored(reader, connections))
        ]
        with self._reading():
            yield from map(Message._make, heapq.merge(*streams, key=lambda message: message[1]))

    def nanoseconds(self, seconds: float) -> int:
        """Return the recorder's time, `seconds` into the bag or just after its end."""
        length = max(self.end_time - self.start_time, 0)
        return self.start_time + round(min(seconds * NANOSECONDS, length))

    def parse(self, message: Message) -> Any:
        """Deserialize a message of a standard type."""
        parse = self.types.deserialize_ros1 if self.ros1 else self.types.deserialize_cdr
        try:
            return parse(message.data, message.connection.msgtype)
        except SerdeError as error:
            raise FrameError(f"the message is damaged ({error}).") from error

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # A damaged bag fails in any of rosbags' many decoders.
            repair = "rosbag reindex" if self.ros1 else "ros2 bag reindex, or mcap recover"
            raise MediaError(
                f"{self.path}: cannot read this bag: {str(error).rstrip('.')}. "
                f"If its recorder was cut off, repair it with {repair}."
            ) from error
