"""Fit a shipped rviz2 configuration to a node's namespace and camera."""

import yaml

from ros_weather_restore.ros.launch.plan import absolute
from ros_weather_restore.system.paths import shipped


def with_absolute_topics(name: str, namespace: str, camera: str = "image") -> str:
    """Return the text of config/`name`, for an rviz2 that runs in the root namespace.

    On Humble, the compressed transport cuts its node's namespace off the topic by length, and
    fails if that is the longer. And rviz2 picks the transport by this name, not by a remapping.
    """
    config = yaml.safe_load((shipped("config") / name).read_text())
    for display in config["Visualization Manager"]["Displays"]:
        topic = display["Topic"]["Value"]
        display["Topic"]["Value"] = absolute(namespace, camera if topic == "image" else topic)
    return yaml.safe_dump(config)
