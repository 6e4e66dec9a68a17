"""Frames larger than a stock kernel's socket buffer arrive, or the node says what to do."""

import os
import socket
import time

import cv2
import numpy as np
import pytest
from ros_kit import HAZY, pixels

from ros_weather_restore.ros import advice, dds, sockets
from ros_weather_restore.ros.advice import Link
from ros_weather_restore.ros.process import middleware
from ros_weather_restore.ros.tools.camera import CameraPublisher

HD, FULL_HD = cv2.resize(HAZY, (1280, 720)), cv2.resize(HAZY, (1920, 1080))
STOCK_CAP = 212992
STOCK_KERNEL = {"SOCKET_CAP": str(STOCK_CAP)}
STOCK_USER = {**STOCK_KERNEL, "UNPRIVILEGED": "1"}
SYSCTL = "sudo sysctl -w net.core.rmem_max=16777216"
FAST, CYCLONE, ZENOH = "rmw_fastrtps_cpp", "rmw_cyclonedds_cpp", "rmw_zenoh_cpp"
fast_dds = pytest.mark.skipif(middleware() != FAST, reason=f"needs RMW_IMPLEMENTATION={FAST}")
cyclone = pytest.mark.skipif(middleware() != CYCLONE, reason=f"needs RMW_IMPLEMENTATION={CYCLONE}")


def delivered_of_20(flight):
    flight.answer()
    message = flight.message(HD)
    stamps = [(flight.camera.send(message), time.sleep(0.1))[0] for _ in range(20)]
    flight.answer()
    return len(set(stamps) & set(flight.listener.delays_ms))


@pytest.mark.skipif(sockets.cap() < sockets.ENOUGH_BYTES, reason=sockets.LIFT_CAP)
def test_720p_arrives_from_a_best_effort_camera_with_no_profile(fly):
    flight = fly({"bypass": True}, fault="", env={"UNPRIVILEGED": "1"}, reliable=False)
    assert delivered_of_20(flight) >= 15


@pytest.mark.skipif(not sockets.may_exceed_cap(), reason="needs CAP_NET_ADMIN")
def test_a_privileged_node_lifts_its_own_buffers_over_a_stock_kernels_cap(fly):
    assert delivered_of_20(fly({"bypass": True}, fault="", env=STOCK_KERNEL, reliable=False)) >= 15


@fast_dds
def test_under_a_stock_kernel_loss_names_its_fix_and_a_reliable_camera_gets_through(fly):
    flight = fly({"bypass": True}, fault="", env=STOCK_USER, reliable=False)
    mixed = [flight.message(FULL_HD), flight.message()]
    report = flight.stream(lambda: flight.report("being lost in transport"), mixed)
    assert SYSCTL in report["message"]
    assert int(report["lost"]) > 0
    assert report["loss_measured"] == "true"

    flight.rig.node.destroy_publisher(flight.camera.publisher)
    flight.camera = CameraPublisher(flight.rig.node, reliable=True)
    image, _ = flight.answer(message=flight.message(FULL_HD))
    assert np.array_equal(pixels(image), FULL_HD)


@fast_dds
def test_when_no_frame_gets_through_the_node_gives_the_command_as_an_error(fly):
    flight = fly({"bypass": True}, fault="", env=STOCK_USER, reliable=False)
    huge = flight.message(cv2.resize(HAZY, (3840, 2160)))
    report = flight.stream(lambda: flight.report(SYSCTL), [huge], pause=0.2)
    assert report["level"] == "2"
    assert any("[ERROR]" in line and SYSCTL in line for line in flight.log.splitlines())


@fast_dds
def test_the_compressed_topic_takes_over_from_a_raw_one_that_is_lost(fly):
    flight = fly({"bypass": True}, fault="", env=STOCK_USER, reliable=False)
    jpegs = CameraPublisher(flight.rig.node, compressed=True, reliable=False)
    raw, jpeg = flight.message(FULL_HD), flight.message(FULL_HD, camera=jpegs)

    def has_changed():
        jpegs.send(jpeg)
        is_compressed = flight.listener.diagnostics.get("subscribed") == jpegs.topic
        return is_compressed and flight.listener.pictures > 5

    flight.stream(has_changed, [raw])
    assert (flight.listener.picture.encoding, flight.listener.picture.width) == ("rgb8", 1920)
    assert flight.rig.node.count_subscribers("image") == 0


def test_a_camera_that_only_starts_late_keeps_its_raw_topic(fly):
    flight = fly({"bypass": True})
    jpegs = CameraPublisher(flight.rig.node, compressed=True)
    flight.wait(jpegs.publisher.get_subscription_count)
    jpeg = flight.message(camera=jpegs)
    flight.stream(lambda: jpegs.send(jpeg) and not jpegs.publisher.get_subscription_count())
    flight.answer()
    assert flight.rig.node.count_subscribers("image") == 1


@cyclone
def test_cyclone_says_that_it_cannot_count_loss_and_the_kernel_shows_it(fly):
    tiny = '<Internal><SocketReceiveBufferSize max="100000B"/></Internal>'
    env = {**STOCK_USER, "CYCLONEDDS_URI": tiny}
    flight = fly({"bypass": True}, fault="", env=env, reliable=False)
    report = flight.stream(lambda: flight.report("lost in transport;"), [flight.message(FULL_HD)])
    assert (report["loss_measured"], report["level"]) == ("false", "2")
    assert int(report["dropped_datagrams"]) > 0
    assert SYSCTL in report["message"]


def test_the_kernel_counts_what_overflows_our_sockets():
    before = sockets.dropped_datagrams()
    with socket.socket(type=socket.SOCK_DGRAM) as own:
        own.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        own.bind(("127.0.0.1", 0))
        for _ in range(10):
            own.sendto(bytes(10_000), own.getsockname())
        assert sockets.dropped_datagrams() - before >= 9


def test_cyclones_buffer_comes_before_the_users_own_settings(monkeypatch):
    monkeypatch.setenv("CYCLONEDDS_URI", "file:///etc/mine.xml")
    with dds.large_frames():
        ours, own = os.environ["CYCLONEDDS_URI"].split(",")
    assert '<SocketReceiveBufferSize max="16777216B"/>' in ours
    assert own == os.environ["CYCLONEDDS_URI"] == "file:///etc/mine.xml"


@pytest.mark.parametrize("variable", [*dds.PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"])
def test_a_users_own_fast_dds_configuration_is_left_alone(monkeypatch, variable):
    monkeypatch.setenv(variable, "mine")
    before = {name: os.environ.get(name) for name in (*dds.PROFILE_VARIABLES, variable)}
    with dds.large_frames():
        assert {name: os.environ.get(name) for name in before} == before
    assert variable in advice.against_loss(Link(FAST, STOCK_CAP))
    assert variable not in advice.against_loss(Link(CYCLONE, STOCK_CAP))


@pytest.mark.parametrize(
    ("link", "named"),
    [
        (Link(FAST, STOCK_CAP), {"sysctl"}),
        (Link(CYCLONE, STOCK_CAP), {"sysctl"}),
        (Link(ZENOH, STOCK_CAP), {"reliabl", "compressed"}),
        (Link(FAST, 1 << 24, compressed=True), {"reliabl"}),
        (Link(CYCLONE, 1 << 24, offered_reliably=True, taken_reliably=True), {"compressed"}),
    ],
)
def test_advice_on_loss_fits_the_middleware_and_names_nothing_in_use(link, named):
    text = advice.against_loss(link)
    assert {word for word in ("sysctl", "reliabl", "compressed") if word in text} == named
