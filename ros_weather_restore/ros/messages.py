"""Make rclpy's messages, and name the QoS profiles by purpose."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Float32

from ros_weather_restore.messages import topics

MESSAGE_CLASSES = {
    topics.IMAGE: Image,
    topics.COMPRESSED_IMAGE: CompressedImage,
    topics.CAMERA_INFO: CameraInfo,
    topics.FLOAT: Float32,
    topics.DIAGNOSTIC_ARRAY: DiagnosticArray,
    topics.DIAGNOSTIC_STATUS: DiagnosticStatus,
    topics.KEY_VALUE: KeyValue,
}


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


def make_message(message_type: str, /, **fields: Any) -> Any:
    """Return rclpy's message of a type such as "sensor_msgs/msg/Image"."""
    if message_type == topics.DIAGNOSTIC_STATUS:
        fields["level"] = bytes([fields["level"]])
    if message_type not in (topics.IMAGE, topics.COMPRESSED_IMAGE):
        return MESSAGE_CLASSES[message_type](**fields)
    data = fields.pop("data")
    message = MESSAGE_CLASSES[message_type](**fields)
    # Assigning to `data` copies twice, and on Humble checks each byte in Python.
    message.data.frombytes(data)
    return message


def values_of(status: DiagnosticStatus) -> dict[str, str]:
    """Return a status's values by key, with its `level` as a digit and its `message`."""
    values = {pair.key: pair.value for pair in status.values}
    return {**values, "level": str(status.level[0]), "message": status.message}
