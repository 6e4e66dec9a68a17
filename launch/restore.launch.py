"""Start one restoring node for each camera, and optionally its driver, a player and rviz2."""

from launch.actions import OpaqueFunction

from launch import LaunchDescription
from ros_weather_restore.ros.launch.actions import declarations, restoring


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments; what to start depends on their values."""
    return LaunchDescription([*declarations(), OpaqueFunction(function=restoring)])
