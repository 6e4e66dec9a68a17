"""The settings that only the node has. Imports neither torch nor rclpy, for the launch file."""

from dataclasses import dataclass

from ros_weather_restore.settings import CameraSettings, Settings, option

NODE_NAME = "weather_restore"
CANNOT_START = 1
"""The exit code for a fault that starting again would not mend."""


@dataclass(frozen=True)
class NodeSettings(CameraSettings):
    """How the node takes frames, and how long it may keep them."""

    transport: str = option(
        "auto",
        "subscribe to `image` or `image/compressed`; auto takes the second if the first is lost",
        choices=("auto", "raw", "compressed"),
    )
    reliable: str = option(
        "auto",
        "subscribe reliably; auto does so to a reliable camera once best effort would lose frames",
        choices=("auto", "true", "false"),
    )
    max_rate_hz: float = option(
        0.0,
        "drop frames above this rate before they are restored; 0 takes all",
        limits=(0, 1000),
        live=True,
    )
    max_latency_ms: float = option(
        100.0,
        "frames go out as they came when restoring would pause the output for twice this long",
        limits=(1, 60_000),
        live=True,
    )
    autostart: bool = option(True, "configure and activate without a lifecycle manager")


OPTIONS = {each.name: each for each in [*Settings.options(), *NodeSettings.options()]}
"""Every parameter of the node, which is also an argument of the launch file."""
