"""What a bag holds, whatever its storage, and what each storage's reader and writer offer."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ros_weather_restore.system.extras import needs

with needs("recordings"):
    from rosbags.interfaces import Qos, QosDurability

NANOSECONDS = 10**9
END_OF_TIME = 2**63 - 1
CDR, ROS1 = "cdr", "ros1"
"""How ROS 2 and ROS 1 serialize a message."""


@dataclass(frozen=True)
class Channel:
    """A topic as it was recorded.

    `digest` is the type's hash. `tags` are ROS 1's callerid and latching, or MCAP's own metadata.
    """

    topic: str
    msgtype: str
    serialization: str
    definition: bytes = b""
    definition_encoding: str = ""
    digest: str = ""
    qos: tuple[Qos, ...] = ()
    tags: tuple[tuple[str, str], ...] = ()

    @property
    def latches(self) -> bool:
        """Whether a subscriber who joins late is sent the last message."""
        if self.qos:
            return all(each.durability == QosDurability.TRANSIENT_LOCAL for each in self.qos)
        return ("latching", "1") in self.tags


class BagMessage(NamedTuple):
    """A serialized message, and when it was recorded, in nanoseconds. The rest is MCAP's."""

    channel: Channel
    time: int
    data: bytes
    publish_time: int | None = None
    sequence: int = 0


class PartReader(Protocol):
    """One open file of a bag. `counts` has every channel, also those without a message."""

    counts: Counter[Channel]
    first_time: int
    last_time: int
    chunk_compression: str

    def messages(self, channels: Collection[Channel], start: int, end: int) -> Iterator[BagMessage]:
        """Yield the messages recorded from `start` up to, but without, `end`, in time order."""

    def embedded_metadata(self) -> str:
        """Return the file's own copy of the bag's metadata, as YAML, or "" if it has none."""

    def close(self) -> None:
        """Let go of the file."""


class PartWriter(Protocol):
    """The one file of a new bag."""

    def add_channel(self, channel: Channel) -> None:
        """Declare a channel before its first message."""

    def write(self, message: BagMessage) -> None:
        """Add a message."""

    def finish(self, metadata: str) -> None:
        """Complete the file. A ROS 2 file keeps a copy of the bag's `metadata`, which is YAML."""

    def close(self) -> None:
        """Let go of the file, finished or not."""
