"""The QoS profiles that a ROS 2 bag stores with each topic."""

from typing import Any

from ros_weather_restore.system.extras import needs

with needs("recordings"):
    from rosbags.interfaces import (
        Qos,
        QosDurability,
        QosHistory,
        QosLiveliness,
        QosReliability,
        QosTime,
    )
    from rosbags.rosbag2.metadata import dump_qos_v8, dump_qos_v9, parse_qos

# From this version of the metadata on, policies have names, which Humble cannot read.
FIRST_VERSION_WITH_NAMES = 9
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


def read_qos(stored: Any) -> tuple[Qos, ...]:
    """Return the profiles in YAML text, or in a list loaded from it, of any version."""
    return tuple(each._replace(depth=int(each.depth)) for each in parse_qos(stored))


def stored_qos(profiles: tuple[Qos, ...], version: int) -> Any:
    """Return the profiles as that version of metadata.yaml holds them: as text, or as a list."""
    dump = dump_qos_v9 if version >= FIRST_VERSION_WITH_NAMES else dump_qos_v8
    return dump(list(profiles))
