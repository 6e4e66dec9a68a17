"""Compressed frames, rate limits and QoS, over real DDS."""

import socket
import struct
import time

import cv2
import psutil
import pytest
from ros_kit import HAZY
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Float32


def test_compressed_frames_are_restored_and_bad_ones_dropped(fly):
    flight = fly({"transport": "compressed"}, compressed=True)
    jpeg = cv2.imencode(".jpg", HAZY[..., ::-1])[1].tobytes()
    image, _ = flight.restored(CompressedImage(format="", data=jpeg))
    assert (image.encoding, image.width, image.height) == ("bgr8", 160, 120)

    size = jpeg.index(b"\xff\xc0") + 5
    huge = jpeg[:size] + struct.pack(">HH", 30_000, 30_000) + jpeg[size + 4 :]
    gutted = jpeg[:1500] + jpeg[2500:]
    for data, cause in [(jpeg[:900], "corrupt"), (huge, "30000x30000"), (gutted, "damaged")]:
        flight.stream(lambda c=cause: flight.report(c), [CompressedImage(data=data)])

    assert flight.set(weather="off").successful
    bare = CompressedImage(format="jpeg", data=jpeg)
    flight.answer(lambda status: not status["applied"], bare)
    copies = flight.collect(CompressedImage, "restored/image/compressed")
    flight.stream(lambda: copies, [bare])
    assert (copies[-1].format, bytes(copies[-1].data)) == ("bgr8; jpeg compressed bgr8", jpeg)


def test_without_a_viewer_only_the_weather_goes_on_at_max_rate(fly, rig):
    overridden = f"qos_overrides.{rig.namespace}/restored/image.publisher.reliability"
    flight = fly({"max_rate_hz": 4, overridden: "best_effort"})
    # Our listener is reliable, so the override leaves the picture with no subscriber.
    gauge = flight.collect(Float32, "weather/haze_density")
    flight.stream(lambda: gauge)
    flight.listener.forget()
    started = time.monotonic()
    flight.stream(lambda: flight.listener.frames > 6, pause=0.02)
    assert time.monotonic() - started > 1.0
    status = [*flight.listener.statuses.values()][-1]
    assert (status["applied"], status["skipped"]) == ("", "nobody subscribes to a picture")
    assert int(flight.listener.diagnostics["rate_limited"]) > 0


def test_a_localhost_only_node_listens_on_loopback_and_opens_no_connection(fly):
    flight = fly(env={"ROS_LOCALHOST_ONLY": "1"})
    flight.restored()
    sockets = psutil.Process(flight.process.pid).net_connections("inet")
    assert {(each.type, each.raddr) for each in sockets} == {(socket.SOCK_DGRAM, ())}
    # DDS listens on ports from 7400 up; the kernel numbers senders from 32768.
    assert {each.laddr.ip for each in sockets if each.laddr.port < 32768} == {"127.0.0.1"}


@pytest.mark.parametrize(("output", "publishers"), [("clean/image", 1), ("clean_image", 0)])
def test_camera_info_follows_the_output_but_never_onto_the_cameras_own(fly, output, publishers):
    flight = fly(ros_args=["-r", f"restored/image:={output}"])
    flight.wait(lambda: flight.listener.diagnostics)
    count = flight.rig.node.count_publishers
    assert (count("clean/camera_info"), count("camera_info")) == (publishers, 0)
    assert count("restored/camera_info") == 0
