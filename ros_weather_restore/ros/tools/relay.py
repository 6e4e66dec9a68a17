"""A node that republishes frames and does nothing else: what ROS itself costs."""

import sys
from functools import partial

from rclpy.node import Node
from sensor_msgs.msg import Image

from ros_weather_restore.ros import process
from ros_weather_restore.ros.messages import picture_qos
from ros_weather_restore.ros.signals import stop_requested

if __name__ == "__main__":
    stopped = stop_requested()
    with process.running(partial(Node, "relay"), sys.argv) as relay:
        output = relay.create_publisher(Image, "restored/image", picture_qos())
        qos = picture_qos(reliable="--reliable" in sys.argv, depth=1)
        relay.create_subscription(Image, "image", output.publish, qos)
        process.spin(relay, stopped)
