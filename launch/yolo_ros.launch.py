"""Feed yolo_ros the restored picture. Takes the arguments of both launch files."""

from ament_index_python.packages import get_package_share_directory
from launch.actions import GroupAction, OpaqueFunction

from launch import Action, LaunchContext, LaunchDescription
from ros_weather_restore.ros.launch.actions import declarations, include, restoring
from ros_weather_restore.ros.launch.plan import LaunchPlan, absolute


def generate_launch_description() -> LaunchDescription:
    """Describe the node and the detector, in groups since both have a `namespace` argument."""
    yolo = f"{get_package_share_directory('yolo_bringup')}/launch/yolo.launch.py"
    node = GroupAction([*declarations(), OpaqueFunction(function=restoring, args=[yolo])])
    return LaunchDescription([node, OpaqueFunction(function=_detector, args=[yolo])])


def _detector(context: LaunchContext, yolo: str) -> list[Action]:
    plan = LaunchPlan.of(context.launch_configurations)
    node = absolute(plan.ros_namespace, plan.cameras[0][0])
    arguments = {
        "input_image_topic": absolute(node, "restored/image"),
        "namespace": absolute(node, "yolo"),
    }
    return [include(yolo, [*arguments.items()])]
