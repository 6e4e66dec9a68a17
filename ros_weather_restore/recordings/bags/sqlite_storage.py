"""One SQLite file of a ROS 2 bag."""

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from ros_weather_restore.recordings.bags.metadata import BagMetadata
from ros_weather_restore.recordings.bags.qos import read_qos
from ros_weather_restore.recordings.bags.records import BagMessage, Channel

# rosbag2's tables, in version 4. Frames span hundreds of SQLite's usual pages, and a draft needs
# no journal.
NEW_DATABASE = """
PRAGMA page_size = 65536;
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE schema (schema_version INTEGER PRIMARY KEY, ros_distro TEXT NOT NULL);
CREATE TABLE metadata (
    id INTEGER PRIMARY KEY, metadata_version INTEGER NOT NULL, metadata TEXT NOT NULL);
CREATE TABLE topics (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, type TEXT NOT NULL,
    serialization_format TEXT NOT NULL, offered_qos_profiles TEXT NOT NULL,
    type_description_hash TEXT NOT NULL);
CREATE TABLE message_definitions (
    id INTEGER PRIMARY KEY, topic_type TEXT NOT NULL, encoding TEXT NOT NULL,
    encoded_message_definition TEXT NOT NULL, type_description_hash TEXT NOT NULL);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY, topic_id INTEGER NOT NULL, timestamp INTEGER NOT NULL,
    data BLOB NOT NULL);
CREATE INDEX timestamp_idx ON messages (timestamp ASC);
"""
SCHEMA_VERSION = 4


class SqliteReader:
    """Reads any version of rosbag2's tables. Only a temporary copy may be opened as `writable`."""

    def __init__(self, path: Path, *, writable: bool) -> None:
        uri = path.resolve().as_uri() + ("" if writable else "?immutable=1")
        self._database = database = sqlite3.connect(uri, uri=True, check_same_thread=False)
        database.row_factory = sqlite3.Row
        self.chunk_compression = ""
        self.counts: Counter[Channel] = Counter()
        try:
            self._channels = self._read_channels()
            counts = dict(database.execute("SELECT topic_id, count(*) FROM messages GROUP BY 1"))
            for key, channel in self._channels.items():
                self.counts[channel] += counts.get(key, 0)
            times = database.execute("SELECT min(timestamp), max(timestamp) FROM messages")
            self.first_time, self.last_time = (time or 0 for time in times.fetchone())
        except Exception:
            database.close()
            raise

    def messages(self, channels: Collection[Channel], start: int, end: int) -> Iterator[BagMessage]:
        ids = ",".join(str(key) for key, each in self._channels.items() if each in channels)
        query = (
            f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({ids}) "
            "AND timestamp >= ? AND timestamp < ? ORDER BY timestamp, id"
        )
        for key, time, data in self._database.execute(query, (start, end)):
            yield BagMessage(self._channels[key], time, data)

    def embedded_metadata(self) -> str:
        if not self._has_table("metadata"):
            return ""
        last = self._database.execute("SELECT metadata FROM metadata ORDER BY id DESC").fetchone()
        return last[0] if last else ""

    def close(self) -> None:
        self._database.close()

    def _has_table(self, name: str) -> bool:
        query = "SELECT 1 FROM sqlite_master WHERE name = ?"
        return self._database.execute(query, [name]).fetchone() is not None

    def _read_channels(self) -> dict[int, Channel]:
        execute = self._database.execute
        definitions = {}
        if self._has_table("message_definitions"):
            definitions = {
                msgtype: (text.encode(), encoding)
                for msgtype, text, encoding in execute(
                    "SELECT topic_type, encoded_message_definition, encoding "
                    "FROM message_definitions"
                )
            }
        channels = {}
        for row in map(dict, execute("SELECT * FROM topics ORDER BY id")):
            definition, encoding = definitions.get(row["type"], (b"", ""))
            channels[row["id"]] = Channel(
                topic=row["name"],
                msgtype=row["type"],
                serialization=row["serialization_format"],
                definition=definition,
                definition_encoding=encoding,
                digest=row.get("type_description_hash", ""),
                qos=read_qos(row.get("offered_qos_profiles")),
            )
        return channels


class SqliteWriter:
    """Writes a new database in one transaction."""

    def __init__(self, path: Path, metadata: BagMetadata) -> None:
        self._metadata, self._database = metadata, sqlite3.connect(path)
        self._ids: dict[Channel, int] = {}
        self._database.executescript(NEW_DATABASE)
        self._insert("schema", SCHEMA_VERSION, metadata.ros_distro)

    def add_channel(self, channel: Channel) -> None:
        msgtype, digest = channel.msgtype, channel.digest
        if all(each.msgtype != msgtype for each in self._ids):
            encoding, text = (
                channel.definition_encoding,
                channel.definition.decode(errors="replace"),
            )
            self._insert("message_definitions", None, msgtype, encoding, text, digest)
        self._ids[channel] = key = len(self._ids) + 1
        qos = self._metadata.qos_text(channel)
        self._insert("topics", key, channel.topic, msgtype, channel.serialization, qos, digest)

    def write(self, message: BagMessage) -> None:
        self._insert("messages", None, self._ids[message.channel], message.time, message.data)

    def finish(self, metadata: str) -> None:
        self._insert("metadata", None, self._metadata.version, metadata)
        self._database.commit()
        self._database.close()

    def close(self) -> None:
        self._database.close()

    def _insert(self, table: str, *row: object) -> None:
        self._database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)
