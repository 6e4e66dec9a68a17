"""Write a bag of the same version, storage and compression as another."""

import sqlite3
from collections import Counter
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ros_weather_restore.recordings.bags.mcap_storage import McapWriter
from ros_weather_restore.recordings.bags.metadata import ROOT_KEY, as_yaml
from ros_weather_restore.recordings.bags.parts import COMPRESSED
from ros_weather_restore.recordings.bags.reader import Bag
from ros_weather_restore.recordings.bags.records import BagMessage, Channel, PartWriter
from ros_weather_restore.recordings.bags.ros1_storage import Ros1Writer
from ros_weather_restore.recordings.bags.sqlite_storage import SqliteWriter
from ros_weather_restore.recordings.files import METADATA_NAME
from ros_weather_restore.recordings.staging import writing
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import zstandard

STORAGE_BY_SUFFIX = {".mcap": "mcap", ".db3": "sqlite3"}


class BagWriter:
    """Writes the `draft` of `path`: a ROS 1 file, a ROS 2 folder, or by its suffix one ROS 2 file.

    `not_kept` names what the source has and this storage has no place for.
    """

    def __init__(self, draft: Path, path: Path, source: Bag, notes: dict[str, str]) -> None:
        self._path, self._source = path, source
        self._is_folder = not source.ros1 and path.suffix.lower() not in STORAGE_BY_SUFFIX
        self._suffix = source.suffix if self._is_folder else path.suffix.lower()
        self._file = draft / f"{draft.name}{self._suffix}" if self._is_folder else draft
        self._metadata = replace(
            source.metadata,
            custom_data=source.custom_data() | notes,
            # Without a metadata.yaml, nothing would tell a player to decompress.
            compression_mode=source.metadata.compression_mode if self._is_folder else "",
        )
        self._compressor = zstandard.ZstdCompressor()
        self._counts: Counter[Channel] = Counter()
        self._times: tuple[int, int] | None = None
        self._copies: dict[Channel, Channel] = {}
        self.not_kept: set[str] = set()
        with self._writing():
            self._file.parent.mkdir(exist_ok=True)
            self._part = self._open()

    def copy_channels_and_extras(self) -> None:
        """Declare the source's channels, and copy its attachments and metadata records."""
        source = self._source
        for channel in source.counts:
            self._copies[channel] = source.types.defined(source.metadata.completed(channel))
            self.add_channel(self._copies[channel])
        for extra in source.extras():
            if isinstance(self._part, McapWriter):
                with self._writing():
                    self._part.add_extra(extra)
            else:
                self.not_kept.add("attachments and metadata records")

    def add_channel(self, channel: Channel) -> None:
        """Declare a channel, if it is new."""
        if channel not in self._counts:
            self._counts[channel] = 0
            with self._writing():
                self._part.add_channel(channel)

    def copy(self, messages: Iterable[BagMessage]) -> None:
        """Write messages of the source, byte for byte."""
        with self._writing():
            for message in messages:
                self._add(message._replace(channel=self._copies[message.channel]))

    def write(self, channel: Channel, time: int, message: Any) -> None:
        """Write a new message to a channel that `add_channel` declared."""
        with self._writing():
            self._add(BagMessage(channel, time, self._source.types.serialize(channel, message)))

    def finish(self) -> None:
        """Complete the bag."""
        whole_file = self._metadata.compression_mode.lower() == "file"
        name = self._file.name + COMPRESSED if whole_file else self._file.name
        storage, times = STORAGE_BY_SUFFIX.get(self._suffix, ""), self._times or (0, 0)
        description = self._metadata.describe(name, storage, self._counts, *times)
        with self._writing():
            self._part.finish(as_yaml(description))
            if whole_file:
                with (
                    self._file.open("rb") as plain,
                    self._file.with_name(name).open("wb") as packed,
                ):
                    self._compressor.copy_stream(plain, packed, self._file.stat().st_size)
                self._file.unlink()
            if self._is_folder:
                text = as_yaml({ROOT_KEY: description})
                self._file.with_name(METADATA_NAME).write_text(text, "utf-8")

    def close(self) -> None:
        """Let go of the files, finished or not."""
        self._part.close()

    def _open(self) -> PartWriter:
        if self._suffix == ".bag":
            return Ros1Writer(self._file, self._source.chunk_compression)
        if self._suffix == ".mcap":
            return McapWriter(self._file, self._metadata, self._source.chunk_compression)
        return SqliteWriter(self._file, self._metadata)

    def _add(self, message: BagMessage) -> None:
        if self._metadata.compression_mode.lower() == "message":
            message = message._replace(data=self._compressor.compress(message.data))
        if self._suffix == ".db3":
            if message.publish_time not in (None, 0, message.time):
                self.not_kept.add("publish times")
            if message.sequence:
                self.not_kept.add("sequence numbers")
        self._part.write(message)
        self._counts[message.channel] += 1
        first, last = self._times or (message.time, message.time)
        self._times = min(first, message.time), max(last, message.time)

    def _writing(self) -> AbstractContextManager[None]:
        return writing(self._path, sqlite3.Error)
