"""Build ROS messages, and name the QoS profiles by purpose."""

from collections.abc import Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Header

from ros_weather_restore.messages.topics import as_text


def picture_qos(*, reliable: bool = True, depth: int = 2) -> QoSProfile:
    """Keep only the newest frames. Detectors and rviz subscribe reliably, so we publish so."""
    policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
    return QoSProfile(depth=depth, reliability=policy)


def status_qos() -> QoSProfile:
    """Reliable, with room for a subscriber's pause."""
    return QoSProfile(depth=30)


def latched_qos() -> QoSProfile:
    """Give a late subscriber the last message."""
    return QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def picture(kind: type, header: Header, fields: Mapping[str, Any]) -> Any:
    """Return an Image or CompressedImage from the `fields` that `messages.encodings` gives."""
    message = kind(header=header, **{k: v for k, v in fields.items() if k != "data"})
    # Assigning to `data` copies twice, and on Humble checks each byte in Python.
    message.data.frombytes(fields["data"])
    return message


def report(
    header: Header, name: str, source: str, level: int, text: str, values: Mapping[str, object]
) -> DiagnosticArray:
    """Return an array of one status about the topic `source`."""
    pairs = [KeyValue(key=key, value=value) for key, value in as_text(values).items()]
    status = DiagnosticStatus(
        level=bytes([level]), name=name, message=text, hardware_id=source, values=pairs
    )
    return DiagnosticArray(header=header, status=[status])


def values_of(status: DiagnosticStatus) -> dict[str, str]:
    """Return a status's values by key, with its `level` as a digit and its `message`."""
    values = {pair.key: pair.value for pair in status.values}
    return {**values, "level": str(status.level[0]), "message": status.message}
