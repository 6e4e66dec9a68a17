"""Parse and serialize the few message types that matter here. All others are only ever copied."""

from dataclasses import replace
from typing import Any

from ros_weather_restore.errors import FrameError
from ros_weather_restore.messages.video_packets import DEFINITIONS
from ros_weather_restore.recordings.bags.qos import RELIABLE
from ros_weather_restore.recordings.bags.records import CDR, ROS1, BagMessage, Channel
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    from rosbags.serde import SerdeError
    from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
    from rosbags.typesys.store import Typestore

MSG_ENCODINGS = ("ros1msg", "ros2msg")


class MessageTypes:
    """The standard types of ROS 1 or of ROS 2, and the carriers of video."""

    def __init__(self, *, ros1: bool) -> None:
        self._ros1 = ros1
        self.serialization = ROS1 if ros1 else CDR
        self._standard = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
        for msgtype, definition in DEFINITIONS.items():
            self._standard.register(get_types_from_msg(definition, msgtype))
        self._recorded: dict[bytes, Typestore] = {}

    def make(self, message_type: str, /, **fields: Any) -> Any:
        """Return a message of a standard type."""
        return self._standard.types[message_type](**fields)

    def header(self, stamp: Any, frame_id: str) -> Any:
        """Return a std_msgs/Header."""
        more = {"seq": 0} if self._ros1 else {}
        return self.make("std_msgs/msg/Header", stamp=stamp, frame_id=frame_id, **more)

    def parse(self, message: BagMessage) -> Any:
        """Deserialize a message, or raise FrameError."""
        try:
            store = self._store_for(message.channel)
            parse = store.deserialize_ros1 if self._ros1 else store.deserialize_cdr
            return parse(message.data, message.channel.msgtype)
        except (SerdeError, TypesysError, UnicodeDecodeError, KeyError) as error:
            raise FrameError(f"the message is damaged ({error}).") from error

    def serialize(self, channel: Channel, message: Any) -> bytes:
        """Return a message's bytes."""
        store = self._store_for(channel)
        serialize = store.serialize_ros1 if self._ros1 else store.serialize_cdr
        return bytes(serialize(message, channel.msgtype))

    def new_channel(self, topic: str, msgtype: str, like: Channel | None = None) -> Channel:
        """Return a reliable channel of a standard type, or of the type as `like` defines it."""
        qos = () if self._ros1 else (RELIABLE,)
        if like and _has_own_layout(like):
            return replace(like, topic=topic, qos=qos, tags=())
        definition, md5 = self._standard.generate_msgdef(
            msgtype, ros_version=1 if self._ros1 else 2
        )
        if self._ros1:
            return Channel(topic, msgtype, ROS1, definition.encode(), "ros1msg", md5)
        digest = self._standard.hash_rihs01(msgtype)
        return Channel(topic, msgtype, CDR, definition.encode(), "ros2msg", digest, qos)

    def defined(self, channel: Channel) -> Channel:
        """Return the channel with a definition in a form that other tools can open.

        Humble's SQLite has none, and rosbag2 writes "unknown" where it finds none.
        """
        if channel.serialization != CDR or channel.definition_encoding not in ("", "unknown"):
            return channel
        definition = b""
        if channel.msgtype in self._standard.fielddefs and not channel.digest:
            definition = self.new_channel(channel.topic, channel.msgtype).definition
        return replace(channel, definition=definition, definition_encoding="ros2msg")

    def _store_for(self, channel: Channel) -> Typestore:
        if not _has_own_layout(channel):
            return self._standard
        if channel.definition not in self._recorded:
            store = get_typestore(Stores.EMPTY)
            store.register(get_types_from_msg(channel.definition.decode(), channel.msgtype))
            self._recorded[channel.definition] = store
        return self._recorded[channel.definition]


def _has_own_layout(channel: Channel) -> bool:
    """Whether the bag defines a video type, whose fields differ from one version to the next."""
    defined = bool(channel.definition) and channel.definition_encoding in MSG_ENCODINGS
    return defined and channel.msgtype in DEFINITIONS
