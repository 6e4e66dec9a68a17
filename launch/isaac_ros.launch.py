"""Feed Isaac ROS's RT-DETR the restored picture. Takes the arguments of both launch files."""

from launch.actions import GroupAction, IncludeLaunchDescription
from launch.substitutions import PathJoinSubstitution
from launch_ros.actions import SetRemap
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription
from ros_weather_restore.system.paths import shipped


def generate_launch_description() -> LaunchDescription:
    """Describe the node, publishing where the detector listens: /image and /camera_info."""
    restore = [
        SetRemap("restored/image", "/image"),
        SetRemap("restored/camera_info", "/camera_info"),
        IncludeLaunchDescription(str(shipped("launch") / "restore.launch.py")),
    ]
    share = FindPackageShare("isaac_ros_rtdetr")
    detector = PathJoinSubstitution([share, "launch", "isaac_ros_rtdetr.launch.py"])
    return LaunchDescription([GroupAction(restore), IncludeLaunchDescription(detector)])
