"""One MCAP file of a ROS 2 bag."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from ros_weather_restore.recordings.bags.metadata import BagMetadata
from ros_weather_restore.recordings.bags.qos import read_qos
from ros_weather_restore.recordings.bags.records import END_OF_TIME, BagMessage, Channel
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    from mcap import records
    from mcap.reader import SeekingReader
    from mcap.stream_reader import StreamReader
    from mcap.summary import Summary
    from mcap.writer import CompressionType, Writer

QOS_KEY, HASH_KEY = "offered_qos_profiles", "topic_type_hash"
# The metadata record in which rosbag2 describes the file that it is in.
OWN_RECORD, OWN_KEY = "rosbag2", "serialized_metadata"
END_MAGIC = b"\x89MCAP0\r\n"

Extra = records.Attachment | records.Metadata


class McapReader:
    """Reads by the index, or from end to end if there is none. `on_damage` hears of a bad end."""

    def __init__(self, path: Path, on_damage: Callable[[Exception], None]) -> None:
        self._path, self._on_damage = path, on_damage
        self._channels: dict[int, Channel] = {}
        self.counts: Counter[Channel] = Counter()
        self.first_time = self.last_time = 0
        self.chunk_compression = ""
        with path.open("rb") as file:
            reader = SeekingReader(file)
            file.seek(-len(END_MAGIC), os.SEEK_END)
            summary = reader.get_summary() if file.read() == END_MAGIC else None
        statistics = summary.statistics if summary and _is_complete(summary) else None
        self._indexed = bool(summary and statistics and summary.chunk_indexes)
        if summary is None or statistics is None:
            self._survey()
            return
        self.first_time, self.last_time = statistics.message_start_time, statistics.message_end_time
        for stored in summary.channels.values():
            channel = self._add(stored, summary.schemas.get(stored.schema_id))
            self.counts[channel] += statistics.channel_message_counts.get(stored.id, 0)
        self.chunk_compression = max((c.compression for c in summary.chunk_indexes), default="")

    def messages(self, channels: Collection[Channel], start: int, end: int) -> Iterator[BagMessage]:
        wanted = {key: each for key, each in self._channels.items() if each in channels}
        for stored in self._stored_messages({each.topic for each in channels}, start, end):
            if channel := wanted.get(stored.channel_id):
                yield BagMessage(
                    channel, stored.log_time, stored.data, stored.publish_time, stored.sequence
                )

    def extras(self) -> Iterator[Extra]:
        """Yield the attachments, and the metadata records other than rosbag2's own."""
        for each in self._stored_extras():
            if not (isinstance(each, records.Metadata) and each.name == OWN_RECORD):
                yield each

    def embedded_metadata(self) -> str:
        text = ""
        for each in self._stored_extras():
            if isinstance(each, records.Metadata) and each.name == OWN_RECORD:
                text = each.metadata.get(OWN_KEY, text)
        return text

    def close(self) -> None:
        """Do nothing: each pass over the file opens it for itself."""

    def _stored_messages(self, topics: set[str], start: int, end: int) -> Iterator[records.Message]:
        if not self._indexed:
            for record in self._scan():
                if isinstance(record, records.Message) and start <= record.log_time < end:
                    yield record
            return
        with self._path.open("rb") as file:
            reader = SeekingReader(file, validate_crcs=True)
            for _, _, message in reader.iter_messages(topics, starting_at=start, ending_before=end):
                yield message

    def _stored_extras(self) -> Iterator[Extra]:
        if not self._indexed:
            yield from (record for record in self._scan() if isinstance(record, Extra))
            return
        with self._path.open("rb") as file:
            reader = SeekingReader(file)
            yield from reader.iter_metadata()
            yield from reader.iter_attachments()

    def _scan(self) -> Iterator[records.McapRecord]:
        """Yield the records in the file's order, as far as it can be read."""
        with self._path.open("rb") as file:
            try:
                yield from StreamReader(file, validate_crcs=True).records
            except Exception as error:  # Damage fails in any of the library's many decoders.
                self._on_damage(error)

    def _survey(self) -> None:
        """Find the channels, their counts and the times that the file's summary does not tell."""
        schemas: dict[int, records.Schema] = {}
        first_time = END_OF_TIME
        for record in self._scan():
            if isinstance(record, records.Schema):
                schemas[record.id] = record
            elif isinstance(record, records.Channel) and record.id not in self._channels:
                self.counts[self._add(record, schemas.get(record.schema_id))] += 0
            elif isinstance(record, records.ChunkIndex):
                self.chunk_compression = record.compression
            elif isinstance(record, records.Message):
                first_time = min(first_time, record.log_time)
                self.last_time = max(self.last_time, record.log_time)
                self.counts[self._channels[record.channel_id]] += 1
        self.first_time = min(first_time, self.last_time)

    def _add(self, stored: records.Channel, schema: records.Schema | None) -> Channel:
        tags = dict(stored.metadata)
        self._channels[stored.id] = Channel(
            topic=stored.topic,
            msgtype=schema.name if schema else "",
            serialization=stored.message_encoding,
            definition=schema.data if schema else b"",
            definition_encoding=schema.encoding if schema else "",
            digest=tags.pop(HASH_KEY, ""),
            qos=read_qos(tags.pop(QOS_KEY, "")),
            tags=tuple(tags.items()),
        )
        return self._channels[stored.id]


def _is_complete(summary: Summary) -> bool:
    """Whether the summary tells every channel with its type and count."""
    if summary.statistics is None:
        return False
    counts = summary.statistics.channel_message_counts
    counted = sum(counts.get(key, 0) for key in summary.channels)
    schemas = {channel.schema_id for channel in summary.channels.values()} - {0}
    return counted == summary.statistics.message_count and schemas <= summary.schemas.keys()


class McapWriter:
    """Writes an indexed file, whose chunks are compressed with "zstd", "lz4" or "" for nothing."""

    def __init__(self, path: Path, metadata: BagMetadata, chunk_compression: str) -> None:
        self._metadata, self._file = metadata, path.open("wb")
        compression = CompressionType[chunk_compression.upper() or "NONE"]
        self._writer = Writer(self._file, compression=compression)
        self._writer.start(profile="ros2")
        self._schemas: dict[tuple[str, str, bytes], int] = {}
        self._ids: dict[Channel, int] = {}

    def add_channel(self, channel: Channel) -> None:
        schema = (channel.msgtype, channel.definition_encoding, channel.definition)
        if schema not in self._schemas:
            self._schemas[schema] = self._writer.register_schema(*schema) if channel.msgtype else 0
        tags = {**dict(channel.tags), QOS_KEY: self._metadata.qos_text(channel)}
        if channel.digest:
            tags[HASH_KEY] = channel.digest
        self._ids[channel] = self._writer.register_channel(
            channel.topic, channel.serialization, self._schemas[schema], tags
        )

    def add_extra(self, extra: Extra) -> None:
        """Copy an attachment or a metadata record."""
        if isinstance(extra, records.Metadata):
            self._writer.add_metadata(extra.name, extra.metadata)
        else:
            self._writer.add_attachment(
                extra.create_time, extra.log_time, extra.name, extra.media_type, extra.data
            )

    def write(self, message: BagMessage) -> None:
        published = message.time if message.publish_time is None else message.publish_time
        self._writer.add_message(
            self._ids[message.channel], message.time, message.data, published, message.sequence
        )

    def finish(self, metadata: str) -> None:
        self._writer.add_metadata(OWN_RECORD, {OWN_KEY: metadata})
        self._writer.finish()
        self._file.close()

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()
