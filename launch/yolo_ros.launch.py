"""Feed yolo_ros the restored picture. Takes the arguments of both launch files."""

from launch.actions import GroupAction, IncludeLaunchDescription, OpaqueFunction
from launch.substitutions import PathJoinSubstitution
from launch_ros.substitutions import FindPackageShare

from launch import Action, LaunchContext, LaunchDescription
from ros_weather_restore.ros.launch.plan import LaunchPlan, absolute
from ros_weather_restore.system.paths import shipped


def generate_launch_description() -> LaunchDescription:
    """Describe the node and the detector, in groups since both have a `namespace` argument."""
    restore = IncludeLaunchDescription(str(shipped("launch") / "restore.launch.py"))
    return LaunchDescription([GroupAction([restore]), OpaqueFunction(function=_detector)])


def _detector(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    node = absolute(given.get("ros_namespace", ""), LaunchPlan.of(given).cameras[0][0])
    yolo = IncludeLaunchDescription(
        PathJoinSubstitution([FindPackageShare("yolo_bringup"), "launch", "yolo.launch.py"]),
        launch_arguments=[
            ("input_image_topic", absolute(node, "restored/image")),
            ("namespace", absolute(node, "yolo")),
        ],
    )
    return [GroupAction([yolo])]
