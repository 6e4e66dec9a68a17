"""H.264 and H.265 in CompressedImage, on a topic named as Isaac ROS names it."""

import functools
import time

import av
import cv2
import numpy as np
import pytest
from ros_kit import HAZY, pixels
from sensor_msgs.msg import CompressedImage

from ros_weather_restore.messages.video_decoder import AFTER_LOSS
from ros_weather_restore.ros.messages import picture_qos

FRAMES = [np.roll(HAZY, 4 * number, axis=1) for number in range(20)]
KEY_INTERVAL = 10


@functools.cache
def packets(codec):
    library = {"h264": "x264", "h265": "x265"}[codec]
    encoder = av.CodecContext.create(f"lib{library}", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.framerate = 160, 120, "yuv420p", 30
    options = f"keyint={KEY_INTERVAL}:bframes=0:scenecut=0:open-gop=0:qp=10"
    encoder.options = {f"{library}-params": options}
    pictures = [av.VideoFrame.from_ndarray(rgb, "rgb24") for rgb in FRAMES]
    sent = [packet for picture in [*pictures, None] for packet in encoder.encode(picture)]
    return [CompressedImage(format=codec, data=bytes(packet)) for packet in sent]


@pytest.fixture
def flight(fly, rig):
    flight = fly({"weather": "off"}, ros_args=["-r", "image:=image_compressed"])
    flight.camera.publisher = rig.node.create_publisher(
        CompressedImage, "image_compressed", picture_qos(depth=30)
    )
    return flight


def send(flight, messages):
    """Send each message when the last has its status; return the statuses."""
    statuses = []
    for message in messages:
        stamp = flight.camera.send(message)
        statuses.append(flight.wait(lambda at=stamp: flight.listener.statuses.get(at)))
    return statuses


def shows(flight, rgb):
    return np.abs(pixels(flight.listener.picture).astype(int) - rgb).mean() < 3


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_every_packet_is_decoded_and_a_loss_is_unknown_until_a_key_frame(flight, codec):
    video = packets(codec)
    jpegs = flight.collect(CompressedImage, "restored/image/compressed")
    flight.stream(lambda: jpegs and flight.listener.settled, video)
    assert jpegs[-1].format == "rgb8; jpeg compressed bgr8"
    assert cv2.imdecode(np.frombuffer(jpegs[-1].data, np.uint8), 1).shape == HAZY.shape

    for message in video[:-1]:  # A burst, of which most frames are dropped.
        flight.camera.send(message)
    send(flight, video[-1:])
    flight.wait(lambda: shows(flight, FRAMES[-1]))

    time.sleep(0.2)
    flight.listener.forget()
    statuses = send(flight, video[:4] + video[5:])
    lost = [each for each in statuses if each["skipped"] == AFTER_LOSS]
    assert lost == statuses[4 : KEY_INTERVAL - 1]
    assert {(each["label"], each["usable"]) for each in lost} == {("unknown", "false")}
    flight.wait(lambda: flight.listener.pictures == len(statuses) - len(lost))
    assert shows(flight, FRAMES[-1])

    assert flight.set(weather="haze").successful
    flight.stream(lambda: flight.listener.restored(list(flight.listener.statuses)), video)
