"""A ROS 2 bag's metadata.yaml. Its files say what it holds; this tells how it was stored."""

import io
import sys
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any

from ros_weather_restore.recordings.bags.qos import read_qos, stored_qos
from ros_weather_restore.recordings.bags.records import Channel
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    from rosbags.rosbag2 import ReaderError
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

ROOT_KEY = "rosbag2_bagfile_information"
# The versions that have every key written here, and the last whose QoS Humble can read.
OLDEST_VERSION, NEWEST_VERSION, PORTABLE_VERSION = 5, 9, 8


@dataclass(frozen=True)
class BagMetadata:
    """What a restored bag takes over. `compression_mode` is "", or FILE or MESSAGE in any case."""

    version: int = PORTABLE_VERSION
    compression_mode: str = ""
    ros_distro: str = ""
    custom_data: dict[str, str] = field(default_factory=dict)
    file_names: tuple[str, ...] = ()
    channels: tuple[Channel, ...] = ()

    @classmethod
    def read(cls, path: Path) -> "BagMetadata":
        """Read a metadata.yaml, or say what is wrong with it."""
        try:
            values = (YAML(typ="safe").load(path.read_bytes()) or {})[ROOT_KEY]
            mode = str(values.get("compression_mode") or "")
            return cls(
                version=min(max(int(values["version"]), OLDEST_VERSION), NEWEST_VERSION),
                compression_mode=mode if mode.lower() in ("file", "message") else "",
                ros_distro=str(values.get("ros_distro") or ""),
                custom_data=dict(values.get("custom_data") or {}),
                file_names=tuple(PurePath(name).name for name in values["relative_file_paths"]),
                channels=tuple(map(_channel, values["topics_with_message_count"] or ())),
            )
        except (YAMLError, ReaderError, KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise MediaError(
                f"{path} is not a bag's metadata: {' '.join(cause.split())}. "
                "Move it away, and the bag's files are read without it."
            ) from error

    def completed(self, channel: Channel) -> Channel:
        """Return the channel with the hash and the QoS that only the metadata may have."""
        for listed in self.channels:
            if (listed.topic, listed.msgtype) == (channel.topic, channel.msgtype):
                digest, qos = channel.digest or listed.digest, channel.qos or listed.qos
                return replace(channel, digest=digest, qos=qos)
        return channel

    def describe(
        self,
        file_name: str,
        storage: str,
        counts: Counter[Channel],
        first_time: int,
        last_time: int,
    ) -> dict[str, Any]:
        """Return what goes under `ROOT_KEY` for a bag of one file."""

        def extent() -> dict[str, Any]:  # Made twice, or YAML would write the second as an alias.
            return {
                "starting_time": {"nanoseconds_since_epoch": first_time},
                "duration": {"nanoseconds": last_time - first_time},
                "message_count": counts.total(),
            }

        topics = [
            {
                "topic_metadata": {
                    "name": channel.topic,
                    "type": channel.msgtype,
                    "serialization_format": channel.serialization,
                    "offered_qos_profiles": stored_qos(channel.qos, self.version),
                    "type_description_hash": channel.digest,
                },
                "message_count": count,
            }
            for channel, count in counts.items()
        ]
        return {
            "version": self.version,
            "storage_identifier": storage,
            **extent(),
            "topics_with_message_count": topics,
            "compression_format": "zstd" if self.compression_mode else "",
            "compression_mode": self.compression_mode,
            "relative_file_paths": [file_name],
            "files": [{"path": file_name, **extent()}],
            "custom_data": self.custom_data or None,
            "ros_distro": self.ros_distro,
        }

    def qos_text(self, channel: Channel) -> str:
        """Return a channel's QoS as the bag's file stores it."""
        stored = stored_qos(channel.qos, self.version)
        return as_yaml(stored) if isinstance(stored, list) and stored else stored or ""


def custom_data_in(embedded: str) -> dict[str, str]:
    """Return the `custom_data` in the copy of the metadata that a bag's file holds."""
    values = YAML(typ="safe").load(embedded) or {}
    return dict(values.get("custom_data") or {})


def as_yaml(values: Any) -> str:
    """Return YAML in the block style that rosbag2 writes."""
    yaml, text = YAML(typ="safe"), io.StringIO()
    yaml.default_flow_style, yaml.width = False, sys.maxsize
    yaml.dump(values, text)
    return text.getvalue()


def _channel(entry: dict[str, Any]) -> Channel:
    topic = entry["topic_metadata"]
    return Channel(
        topic["name"],
        topic["type"],
        topic["serialization_format"],
        digest=topic.get("type_description_hash") or "",
        qos=read_qos(topic.get("offered_qos_profiles")),
    )
