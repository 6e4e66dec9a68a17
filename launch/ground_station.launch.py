"""Open rviz2 on the compressed preview alone, which fits a 300 kbit/s radio link."""

from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from launch import LaunchDescription
from ros_weather_restore.system.paths import shipped


def generate_launch_description() -> LaunchDescription:
    """Describe rviz2 in the aircraft node's namespace."""
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        namespace=LaunchConfiguration("namespace"),
        arguments=["-d", str(shipped("config") / "ground_station.rviz")],
        # rviz2 always listens to transforms, which would come over the link too.
        remappings=[("/tf", "/unused/tf"), ("/tf_static", "/unused/tf_static")],
    )
    namespace = DeclareLaunchArgument("namespace", default_value="", description="of the node")
    return LaunchDescription([namespace, rviz])
