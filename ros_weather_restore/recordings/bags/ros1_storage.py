"""One ROS 1 bag file."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from ros_weather_restore.recordings.bags.records import ROS1, BagMessage, Channel
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import lz4.frame
    from rosbags import rosbag1
    from rosbags.interfaces import Connection
    from rosbags.rosbag1.reader import decompressors


class Ros1Reader:
    """Reads an indexed bag."""

    def __init__(self, path: Path) -> None:
        self._reader = reader = rosbag1.Reader(path)
        reader.open()
        self._channels = {each.id: _channel(each) for each in reader.connections}
        self.counts: Counter[Channel] = Counter()
        for each in reader.connections:
            self.counts[self._channels[each.id]] += each.msgcount
        self.first_time, self.last_time = reader.start_time, reader.end_time - 1
        used = {chunk.decompressor for chunk in reader.chunks.values()}
        self.chunk_compression = next((n for n in ("lz4", "bz2") if decompressors[n] in used), "")

    def messages(self, channels: Collection[Channel], start: int, end: int) -> Iterator[BagMessage]:
        wanted = [each for each in self._reader.connections if self._channels[each.id] in channels]
        for connection, time, data in self._reader.messages(wanted, start, end):
            yield BagMessage(self._channels[connection.id], time, data)

    def embedded_metadata(self) -> str:
        return ""

    def close(self) -> None:
        self._reader.close()


class Ros1Writer:
    """Writes a bag whose chunks are compressed with "lz4", "bz2" or "" for nothing."""

    def __init__(self, path: Path, chunk_compression: str) -> None:
        self._writer = writer = rosbag1.Writer(path)
        if chunk_compression:
            writer.set_compression(writer.CompressionFormat[chunk_compression.upper()])
        if chunk_compression == "lz4":
            writer.compressor = _ros_lz4
        writer.open()
        self._connections: dict[Channel, Connection] = {}

    def add_channel(self, channel: Channel) -> None:
        tags = dict(channel.tags)
        self._connections[channel] = self._writer.add_connection(
            channel.topic,
            channel.msgtype,
            msgdef=channel.definition.decode(),
            md5sum=channel.digest,
            callerid=tags.get("callerid"),
            latching=int(tags["latching"]) if "latching" in tags else None,
        )

    def write(self, message: BagMessage) -> None:
        self._writer.write(self._connections[message.channel], message.time, message.data)

    def finish(self, metadata: str) -> None:
        self._writer.close()

    def close(self) -> None:
        with suppress(OSError):
            self._writer.abort()


def _channel(connection: Connection) -> Channel:
    details = connection.ext._asdict()
    return Channel(
        topic=connection.topic,
        msgtype=connection.msgtype,
        serialization=ROS1,
        definition=connection.msgdef.data.encode(),
        definition_encoding="ros1msg",
        digest=connection.digest,
        tags=tuple((key, str(value)) for key, value in details.items() if value is not None),
    )


def _ros_lz4(chunk: bytes) -> bytes:
    """Compress with the only frame options that ROS 1's own reader accepts, unlike rosbags'."""
    return lz4.frame.compress(chunk, block_linked=False, content_checksum=True, store_size=False)
