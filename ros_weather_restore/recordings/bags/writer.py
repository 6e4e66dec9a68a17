"""Write a bag of the same version, storage and compression as another."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ros_weather_restore.recordings.bags.quirks import NoHash, UriPath, ros_lz4
from ros_weather_restore.recordings.bags.reader import Bag, Message
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    from rosbags import rosbag1, rosbag2
    from rosbags.interfaces import (
        Connection,
        Qos,
        QosDurability,
        QosHistory,
        QosLiveliness,
        QosReliability,
        QosTime,
    )

STORAGE_BY_SUFFIX = {".mcap": "mcap", ".db3": "sqlite3"}
# Frames span hundreds of SQLite's usual pages, and a draft needs no journal.
FAST_SQLITE = "PRAGMA page_size=65536; PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; VACUUM"
RELIABLE = Qos(
    history=QosHistory.KEEP_LAST,
    depth=10,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.VOLATILE,
    deadline=QosTime(0, 0),
    lifespan=QosTime(0, 0),
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=QosTime(0, 0),
    avoid_ros_namespace_conventions=False,
)


class BagWriter:
    """Writes `path`: a ROS 1 file, a ROS 2 folder, or by its suffix one bare ROS 2 file."""

    def __init__(self, path: Path, source: Bag, notes: dict[str, str]) -> None:
        self._path, self._source = path, source
        self._bare = not source.ros1 and path.suffix.lower() in STORAGE_BY_SUFFIX
        self._writer: Any = self._ros1_writer() if source.ros1 else self._ros2_writer(notes)
        self._writer.open()
        if not source.ros1 and self._writer.storage_plugin == rosbag2.StoragePlugin.SQLITE3:
            self._writer.storage.conn.executescript(FAST_SQLITE)
        self._copies: dict[tuple[int, int], Connection] = {}
        kept: dict[str, Connection] = {}
        for each in source.connections:
            # Each file of a split bag repeats the connections.
            same = repr((each.topic, each.msgtype, each.digest, each.ext))
            if same not in kept:
                kept[same] = self._keep(each)
            self._copies[id(each.owner), each.id] = kept[same]

    def __enter__(self) -> "BagWriter":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is not None:
            with suppress(Exception):
                self._writer.abort()
            return
        file = self._writer.storage.path if self._bare else None
        self._writer.close()
        if file:
            file.rename(self._path)

    def copy(self, message: Message) -> None:
        """Write a message of the source, byte for byte."""
        connection = self._copies[id(message.connection.owner), message.connection.id]
        self._writer.write(connection, message.time, message.data)

    def add_topic(self, topic: str, msgtype: str) -> Connection:
        """Declare a new, reliable topic of a standard type."""
        types = self._source.types
        if self._source.ros1:
            return self._writer.add_connection(topic, msgtype, typestore=types)
        return self._writer.add_connection(
            topic, msgtype, typestore=types, offered_qos_profiles=[RELIABLE]
        )

    def write(self, connection: Connection, time: int, message: Any) -> None:
        """Write a message to a topic from `add_topic`."""
        types = self._source.types
        serialize = types.serialize_ros1 if self._source.ros1 else types.serialize_cdr
        self._writer.write(connection, time, serialize(message, connection.msgtype))

    def _ros1_writer(self) -> Any:
        writer = rosbag1.Writer(self._path)
        if self._source.chunk_compression:
            writer.set_compression(writer.CompressionFormat[self._source.chunk_compression.upper()])
        if self._source.chunk_compression == "lz4":
            writer.compressor = ros_lz4
        return writer

    def _ros2_writer(self, notes: dict[str, str]) -> Any:
        metadata = self._source.metadata
        storage = STORAGE_BY_SUFFIX.get(self._path.suffix.lower(), metadata["storage_identifier"])
        folder = self._path.with_name("folder") if self._bare else self._path
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer: Any = rosbag2.Writer(folder, version=8, storage_plugin=plugin)
        writer.path = UriPath(folder)
        # Later versions only add keys, but for the QoS text of 9, which rosbags picks by this.
        writer.version = max(metadata["version"], 5)
        mode = "none" if self._bare else str(metadata.get("compression_mode") or "none").lower()
        if mode == "none" and storage == "mcap" and self._source.chunk_compression:
            mode = "storage"
        writer.set_compression(
            rosbag2.CompressionMode[mode.upper()], rosbag2.CompressionFormat.ZSTD
        )
        writer.custom_data = {**(metadata.get("custom_data") or {}), **notes}
        return writer

    def _keep(self, old: Connection) -> Connection:
        writer, known = self._writer, self._source.types
        options = old.ext._asdict()
        if self._source.ros1:
            return writer.add_connection(
                old.topic, old.msgtype, msgdef=old.msgdef.data, md5sum=old.digest, **options
            )
        definition = old.msgdef.data
        if not (definition or old.digest) and old.msgtype in known.fielddefs:
            # Humble's SQLite has no definitions, and tools that find some expect them all.
            definition, _ = known.generate_msgdef(old.msgtype, ros_version=2)
        new = writer.add_connection(
            old.topic, old.msgtype, msgdef=definition, rihs01=old.digest or NoHash(), **options
        )
        writer.connections[-1] = new = new._replace(digest=old.digest)
        return new
