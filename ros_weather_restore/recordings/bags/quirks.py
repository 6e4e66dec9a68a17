"""Where rosbags, as of 0.11, would refuse or lose what real recorders write."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import PosixPath
from typing import Any

from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import apsw
    import lz4.frame
    from rosbags.interfaces import Connection
    from rosbags.rosbag1.reader import decompressors
    from rosbags.rosbag2 import storage_mcap

KNOWN_DEFINITIONS = (
    "CREATE TEMP VIEW message_definitions AS SELECT * FROM main.message_definitions "
    "WHERE encoding IN ('ros2msg', 'ros2idl')"
)


class UriPath(PosixPath):
    """A path that survives being formatted into an SQLite URI."""

    def __format__(self, spec: str) -> str:
        return re.sub("[%?#]", lambda found: f"%{ord(found[0]):02X}", str(self))


class NoHash(str):
    """An empty type hash that passes for one: rosbags insists on it, and Humble records none."""

    def __bool__(self) -> bool:
        return True


@contextmanager
def unknown_definitions_ignored() -> Iterator[None]:
    """Open a bag in which rosbag2, finding no definition of a type, encoded it as "unknown"."""
    strict = storage_mcap.get_msgdef

    def lenient(schema: Any) -> Any:
        return strict(schema if schema and schema.encoding != "unknown" else None)

    def hide(database: apsw.Connection) -> None:
        tables = database.execute("SELECT name FROM sqlite_master").fetchall()
        if ("message_definitions",) in tables:
            database.execute(KNOWN_DEFINITIONS)

    storage_mcap.get_msgdef = lenient
    apsw.connection_hooks.append(hide)
    try:
        yield
    finally:
        storage_mcap.get_msgdef = strict
        apsw.connection_hooks.remove(hide)


def ros_lz4(chunk: bytes) -> bytes:
    """Compress with the only frame options that ROS 1's own reader accepts."""
    return lz4.frame.compress(chunk, block_linked=False, content_checksum=True, store_size=False)


def files_of(reader: Any) -> list[Any]:
    """Return the readers of the single files behind a ROS 1 or ROS 2 reader."""
    storage = getattr(reader, "storage", reader)
    return getattr(storage, "storages", [storage])


def as_stored(reader: Any, connections: Collection[Connection]) -> list[Connection]:
    """Return the reader's own `connections`, once for each QoS that its files give them.

    rosbags silently drops a topic from a file that words its QoS unlike metadata.yaml.
    """
    own = [each for each in connections if any(each is other for other in reader.connections)]
    files = [file for file in files_of(reader) if file.connections is not reader.connections]
    return own + [
        each._replace(ext=stored.ext, digest="")
        for file in files
        for stored in file.connections
        for each in own
        if (stored.topic, stored.msgtype) == (each.topic, each.msgtype)
    ]


def chunk_compression(file: Any) -> str:
    """Return how a file's chunks are compressed: "lz4", "zstd", "bz2", or "" if they are not."""
    chunks = getattr(file, "chunks", [])
    if isinstance(chunks, dict):
        used = {chunk.decompressor for chunk in chunks.values()}
        return next((name for name in ("lz4", "bz2") if decompressors[name] in used), "")
    return next((chunk.compression for chunk in chunks if chunk.compression), "")
