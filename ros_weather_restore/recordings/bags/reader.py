"""ROS 1 and ROS 2 bags, whole or split, as one stream of serialized messages."""

import heapq
import math
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from ros_weather_restore.recordings.bags.mcap_storage import Extra, McapReader
from ros_weather_restore.recordings.bags.metadata import BagMetadata, custom_data_in
from ros_weather_restore.recordings.bags.parts import (
    COMPRESSED,
    find_parts,
    readable_copy,
    storage_suffix,
)
from ros_weather_restore.recordings.bags.records import (
    CDR,
    END_OF_TIME,
    NANOSECONDS,
    BagMessage,
    Channel,
    PartReader,
)
from ros_weather_restore.recordings.bags.ros1_storage import Ros1Reader
from ros_weather_restore.recordings.bags.serialization import MessageTypes
from ros_weather_restore.recordings.bags.sqlite_storage import SqliteReader
from ros_weather_restore.recordings.files import METADATA_NAME, MediaError
from ros_weather_restore.recordings.frames import WHOLE, OnError, Stretch
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import zstandard

REPAIRS = {
    ".bag": "rosbag reindex",
    ".mcap": "mcap recover, and then ros2 bag reindex",
    ".db3": "sqlite3's .recover, and then ros2 bag reindex",
}


class Bag:
    """An open bag. A part that cannot be read, or not to its end, goes to `on_error` once."""

    def __init__(self, path: Path, on_error: OnError) -> None:
        self.path = path = path.parent if path.name == METADATA_NAME else path
        self._on_error = on_error
        self._damaged: set[Path] = set()
        described = (path / METADATA_NAME).is_file()
        self.metadata = BagMetadata.read(path / METADATA_NAME) if described else BagMetadata()
        parts = find_parts(path, self.metadata.file_names, on_error) if path.is_dir() else [path]
        if not described and parts[0].suffix.lower() == COMPRESSED:
            self.metadata = BagMetadata(compression_mode="FILE")
        self.files = [*parts, path / METADATA_NAME] if described else parts
        self.suffix = storage_suffix(parts[0])
        self.ros1 = self.suffix == ".bag"
        self.types = MessageTypes(ros1=self.ros1)
        self._readers: dict[Path, PartReader] = {}
        with ExitStack() as stack:
            for part in parts:
                with self._reading(part):
                    self._readers[part] = reader = self._open(part, stack)
                    stack.callback(reader.close)
            if not self._readers:
                raise MediaError(f"{path}: no part of this bag can be read.")
            self._stack = stack.pop_all()
        self.counts: Counter[Channel] = Counter()
        for reader in self._readers.values():
            self.counts.update(reader.counts)
        filled = [reader for reader in self._readers.values() if reader.counts.total()]
        self.start_time = min((reader.first_time for reader in filled), default=0)
        self.end_time = max((reader.last_time + 1 for reader in filled), default=0)
        self.chunk_compression = max(reader.chunk_compression for reader in self._readers.values())

    def __enter__(self) -> "Bag":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def messages(
        self, channels: Collection[Channel], stretch: Stretch = WHOLE
    ) -> Iterator[BagMessage]:
        """Yield the messages of `channels` that were recorded in `stretch`, in time order."""
        start = self.time_at(stretch.start) if stretch.start else 0
        end = self.time_at(stretch.end) if math.isfinite(stretch.end) else END_OF_TIME
        wanted = set(channels)
        streams = [
            self._timed_messages(part, wanted, start, end)
            for part, reader in self._readers.items()
            if any(reader.counts[each] for each in wanted)
        ]
        for _, message in heapq.merge(*streams, key=lambda timed: timed[0]):
            if message:
                yield message

    def extras(self) -> Iterator[Extra]:
        """Yield the attachments and metadata records of an MCAP bag."""
        for part, reader in self._readers.items():
            if isinstance(reader, McapReader):
                with self._reading(part):
                    yield from reader.extras()

    def custom_data(self) -> dict[str, str]:
        """Return the recorder's own keys and values, from metadata.yaml or else from the files."""
        found = dict(self.metadata.custom_data)
        if not self.metadata.file_names:
            for part, reader in self._readers.items():
                with self._reading(part):
                    found |= custom_data_in(reader.embedded_metadata())
        return found

    def time_at(self, seconds: float) -> int:
        """Return the recorder's time, `seconds` into the bag or just after its end."""
        if math.isinf(seconds):
            return self.end_time
        return min(self.start_time + round(seconds * NANOSECONDS), self.end_time)

    def seconds_at(self, time: int) -> float:
        """Return how far into the bag a recorder's time is."""
        return (time - self.start_time) / NANOSECONDS

    def _open(self, part: Path, stack: ExitStack) -> PartReader:
        file = readable_copy(part, stack)
        if self.ros1:
            return Ros1Reader(file)
        if self.suffix == ".mcap":
            return McapReader(file, partial(self._name_damage, part))
        return SqliteReader(file, writable=file != part)

    def _timed_messages(
        self, part: Path, channels: set[Channel], start: int, end: int
    ) -> Iterator[tuple[int, BagMessage | None]]:
        reader = self._readers[part]
        # This holds the part's place in the merge, so that it is not read before its time.
        yield reader.first_time, None
        missing = sum(reader.counts[each] for each in channels)
        with self._reading(part):
            for message in reader.messages(channels, start, end):
                missing -= 1
                # rosbag2 may compress each message. No CDR begins as a zstd frame does.
                if message.data[:4] == zstandard.FRAME_HEADER and self.types.serialization == CDR:
                    data = zstandard.ZstdDecompressor().decompressobj().decompress(message.data)
                    message = message._replace(data=data)
                yield message.time, message
            if missing > 0 and (start, end) == (0, END_OF_TIME):
                raise ValueError(f"{missing} of the messages that it counts were not found")

    @contextmanager
    def _reading(self, part: Path) -> Iterator[None]:
        try:
            yield
        except MediaError:
            raise
        except Exception as error:  # A damaged bag fails in any of many decoders.
            self._name_damage(part, error)

    def _name_damage(self, part: Path, error: Exception) -> None:
        if part in self._damaged:
            return
        self._damaged.add(part)
        cause = str(error).rstrip(".") or "it ends too early"
        problem = f"{part} cannot be read to its end: {cause}."
        if not isinstance(error, PermissionError):
            problem += f" If its recorder was cut off, repair it with {REPAIRS[self.suffix]}."
        self._on_error(MediaError(problem))
