"""Open rviz2 on the compressed preview alone, which fits a 300 kbit/s radio link."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction

from launch import Action, LaunchContext, LaunchDescription
from ros_weather_restore.ros.launch.actions import check_spelling, rviz
from ros_weather_restore.ros.launch.plan import absolute


def generate_launch_description() -> LaunchDescription:
    """Describe rviz2, on the topics of the aircraft's node."""
    namespace = DeclareLaunchArgument("namespace", default_value="", description="of the node")
    return LaunchDescription([namespace, OpaqueFunction(function=_start)])


def _start(context: LaunchContext) -> list[Action]:
    check_spelling(context, ["namespace"])
    given = context.launch_configurations
    namespace = absolute(given.get("ros_namespace", ""), given["namespace"])
    # rviz2 always listens to transforms, which would come over the link too.
    remappings = [("/tf", "/unused/tf"), ("/tf_static", "/unused/tf_static")]
    return [rviz("ground_station.rviz", namespace, remappings=remappings)]
