"""Feed Isaac ROS's RT-DETR the restored picture. Takes the arguments of both launch files."""

from ament_index_python.packages import get_package_share_directory
from launch.actions import GroupAction, LogInfo, OpaqueFunction
from launch.events import IncludeLaunchDescription
from launch_ros.actions import SetRemap
from launch_ros.ros_adapters import get_ros_node
from sensor_msgs.msg import Image

from launch import Action, LaunchContext, LaunchDescription
from ros_weather_restore.ros.launch.actions import declarations, include, restoring

# RT-DETR scales the picture by these, not by its true size, and takes 640x480 if they are left out.
WIDTH, HEIGHT = "input_image_width", "input_image_height"


def generate_launch_description() -> LaunchDescription:
    """Describe the node, publishing where the detector listens: /image and /camera_info."""
    rtdetr = f"{get_package_share_directory('isaac_ros_rtdetr')}/launch/isaac_ros_rtdetr.launch.py"
    node = [
        SetRemap("restored/image", "/image"),
        SetRemap("restored/camera_info", "/camera_info"),
        *declarations(),
        OpaqueFunction(function=restoring, args=[rtdetr]),
    ]
    return LaunchDescription([GroupAction(node), OpaqueFunction(function=_detector, args=[rtdetr])])


def _detector(context: LaunchContext, rtdetr: str) -> list[Action]:
    """Start the detector at the camera's size: as given, or else when the first frame tells it."""
    given = {k: v for k, v in context.launch_configurations.items() if isinstance(v, str)}
    if WIDTH in given and HEIGHT in given:
        return [include(rtdetr)]
    listener = get_ros_node(context)

    def start(width: int, height: int) -> None:
        arguments = {WIDTH: str(width), HEIGHT: str(height), **given}
        description = LaunchDescription([include(rtdetr, [*arguments.items()])])
        context.emit_event_sync(IncludeLaunchDescription(description))

    def on_image(image: Image) -> None:
        listener.destroy_subscription(subscription)
        context.asyncio_loop.call_soon_threadsafe(start, image.width, image.height)

    subscription = listener.create_subscription(Image, "/image", on_image, 1)
    return [LogInfo(msg="RT-DETR starts with the first frame on /image, which gives it the size.")]
