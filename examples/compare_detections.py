#!/usr/bin/env python3
"""Run a detector on a camera's frames and on their restorations, and publish both with boxes.

    python3 compare_detections.py --ros-args -r image:=/camera/image_raw

It publishes `detections/raw` and `detections/restored`. The parameter `detector` names your own:
a YOLO `.onnx` or `.pt` file, or `module:function`. The default, DETR, needs the `evaluation` extra.
"""

import contextlib

import cv2
import rclpy
from cv_bridge import CvBridge
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image

from ros_weather_restore.evaluation.detection.detectors import DETR
from ros_weather_restore.evaluation.detection.loading import load_detector
from ros_weather_restore.ros.dds import large_frames

GREEN = (60, 255, 60)
FRAMES_KEPT = 30


class CompareDetections(Node):
    """Pairs each restored frame with the camera's by stamp, so that both show one moment."""

    def __init__(self) -> None:
        super().__init__("compare_detections")
        self.detect = load_detector(self.declare_parameter("detector", DETR).value)
        self.min_score = self.declare_parameter("min_score", 0.7).value
        self.bridge = CvBridge()
        self.raw: list[Image] = []
        self.outputs = {
            name: self.create_publisher(Image, f"detections/{name}", 1)
            for name in ("raw", "restored")
        }
        self.create_subscription(Image, "image", self.on_raw, qos_profile_sensor_data)
        self.create_subscription(Image, "restored/image", self.on_restored, 1)

    def on_raw(self, message: Image) -> None:
        self.raw = [*self.raw[-FRAMES_KEPT:], message]

    def on_restored(self, restored: Image) -> None:
        raw = next((each for each in self.raw if each.header == restored.header), None)
        if raw is not None:
            before, after = self.annotate("raw", raw), self.annotate("restored", restored)
            self.get_logger().info(f"{before} objects in the raw frame, {after} in the restored")

    def annotate(self, name: str, message: Image) -> int:
        rgb = self.bridge.imgmsg_to_cv2(message, "rgb8").copy()
        found = [each for each in self.detect(rgb) if each.score >= self.min_score]
        for each in found:
            x0, y0, x1, y1 = map(round, each.box)
            cv2.rectangle(rgb, (x0, y0), (x1, y1), GREEN, 2)
            cv2.putText(rgb, each.label, (x0, y0 - 4), cv2.FONT_HERSHEY_SIMPLEX, 0.5, GREEN)
        self.outputs[name].publish(self.bridge.cv2_to_imgmsg(rgb, "rgb8", message.header))
        return len(found)


if __name__ == "__main__":
    with large_frames():  # Only for the camera's own topic; the restored one needs no profile.
        rclpy.init()
        node = CompareDetections()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)
