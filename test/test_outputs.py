"""The messages that a frame goes out as, built here with rosbags' types."""

import dataclasses

import cv2
import numpy as np
import pytest
from rosbags.typesys import Stores, get_typestore

from ros_weather_restore.messages import topics
from ros_weather_restore.messages.encodings import decode
from ros_weather_restore.messages.outputs import output_messages
from ros_weather_restore.result import Result, Weather

TYPES = get_typestore(Stores.ROS2_JAZZY).types
HEADER = TYPES["std_msgs/msg/Header"](TYPES["builtin_interfaces/msg/Time"](1, 0), "lens")
NOISE = np.random.default_rng(0).integers(256, size=(12, 16, 4), dtype=np.uint8)


class Destination:
    node_name, camera_topic = "/front/weather_restore", "/front/image_raw"

    def make(self, message_type, /, **fields):
        return TYPES[message_type](**fields)

    def camera_info(self, header):
        return None

    def status(self, result):
        return result.status(dropped=0, latency_ms=1.0)


def compressed(format, pixels, suffix=".png"):
    return TYPES[topics.COMPRESSED_IMAGE](HEADER, format, cv2.imencode(suffix, pixels)[1].ravel())


def passed_through(message, reason="clear", **changes):
    decoded = decode(message)
    result = dataclasses.replace(Result.unmeasured(decoded.rgb, reason), **changes)
    return dict(output_messages(message, decoded, result, topics.OUTPUTS, Destination()))


def test_bypass_is_ok_and_unknown_and_leaves_the_gauges_silent():
    outputs = passed_through(compressed("png", NOISE), "bypass")
    (status,) = outputs["weather/status"].status
    assert (status.level, status.hardware_id) == (0, "/front/image_raw")
    assert {pair.key: pair.value for pair in status.values}["label"] == "unknown"
    assert not {"weather/haze_density", "weather/transmission"} & outputs.keys()


def test_a_measured_frame_goes_out_on_every_topic_with_the_picture_first():
    outputs = passed_through(compressed("png", NOISE), weather=Weather("haze", 0.9, 0.5, 0, 0))
    assert list(outputs) == [topic for topic in topics.OUTPUTS if "camera_info" not in topic]
    assert outputs["weather/haze_density"].data == 0.5


@pytest.mark.parametrize(
    ("message", "format"),
    [
        (compressed("jpeg", NOISE[..., :3], ".jpg"), "bgr8; jpeg compressed bgr8"),
        (compressed("rgb8; png compressed bgr8", NOISE[..., :3]), "rgb8; png compressed bgr8"),
        (compressed("png", NOISE), "bgra8; png compressed bgra8"),
        (compressed("png", NOISE[..., 0] * np.uint16(257)), "mono16; png compressed mono16"),
    ],
)
def test_an_untouched_jpeg_or_png_keeps_its_bytes(message, format):
    output = passed_through(message)["restored/image/compressed"]
    assert (output.format, bytes(output.data)) == (format, bytes(message.data))


@pytest.mark.parametrize(
    "message",
    [compressed("bayer_rggb8", NOISE[..., 0]), compressed("png", NOISE[..., :3] * np.uint16(257))],
)
def test_an_untouched_mosaic_or_16_bit_png_goes_out_like_a_restored_one(message):
    output = passed_through(message)["restored/image/compressed"]
    pixels = cv2.imdecode(output.data, cv2.IMREAD_UNCHANGED)
    assert output.format == "rgb8; png compressed bgr8"
    assert (pixels.shape, pixels.dtype) == ((12, 16, 3), np.uint8)
