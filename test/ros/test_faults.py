"""The detector downstream is never worse off: each fault, over real DDS."""

import signal
import time

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from ros_kit import HAZY, pixels

from ros_weather_restore.ros.tools.camera import CameraPublisher
from ros_weather_restore.ros.tools.rig import RELAY
from ros_weather_restore.ros.tools.soak import BAD_FRAMES
from ros_weather_restore.synthesis import scenes

FLIGHT = {"fault": "", "parameters": {"max_latency_ms": 400}}


def passes_through(flight, reason):
    image, status = flight.answer(lambda status: reason in status["skipped"])
    assert np.array_equal(pixels(image), HAZY)
    assert status["applied"] == ""
    return status


def test_a_failing_gpu_gives_way_to_the_next_backend(flight):
    assert flight.restored()[1]["backend"] == "cuda"
    flight.break_with("gpu")
    report = flight.stream(lambda: flight.report("unspecified launch failure"))
    assert report["level"] == "2"
    assert flight.restored()[1]["backend"] == "cpu"


@pytest.mark.parametrize(("fault", "cause"), [("raise", "out of cheese"), ("nan", "finite")])
def test_a_failing_stage_passes_the_frame_through_and_recovers(flight, fault, cause):
    flight.break_with(fault)
    status = passes_through(flight, cause)
    assert (status["label"], status["confidence"], status["level"]) == ("unknown", "0.0", "1")
    assert flight.stream(lambda: flight.report(cause))["level"] == "2"
    flight.break_with("")
    flight.restored()


def test_frames_flow_past_a_hung_stage(flight):
    flight.break_with("hang")
    passes_through(flight, "hangs")
    assert flight.stream(lambda: flight.report("hangs"))["level"] == "2"
    flight.break_with("")
    flight.restored()


def test_a_slow_stage_is_shed_and_taken_up_again(flight):
    flight.break_with("slow")
    passes_through(flight, "shedding")
    flight.listener.forget()
    flight.stream(lambda: flight.report("cannot keep up") and flight.listener.frames > 20)
    assert np.median(list(flight.listener.delays_ms.values())) < 800
    flight.break_with("")
    flight.restored()


def test_a_dark_scene_is_unusable_and_not_amplified(flight):
    dark = np.random.default_rng(0).integers(0, 6, HAZY.shape, np.uint8)
    message = flight.message(dark)
    image, status = flight.answer(
        lambda status: status["usable"] == "false" and not status["applied"], message
    )
    assert np.array_equal(pixels(image), dark)
    assert "dark" in status["skipped"]
    assert status["level"] == "1"
    flight.stream(lambda: flight.report("dark"), [message])


def test_bad_frames_are_dropped_counted_and_logged_once(flight):
    before, started = int(flight.restored()[1]["dropped"]), time.monotonic()
    causes = ["truncated", "step is 4", "empty", "depth", "unknown", "above the limit"]
    stamps = []
    for message, cause in zip(BAD_FRAMES, causes, strict=True):
        stamps.append(flight.camera.send(message))
        report = flight.stream(lambda cause=cause: flight.report(cause), [message])
        assert f"{flight.camera.topic}: " in report["message"]
    assert int(flight.restored()[1]["dropped"]) >= before + len(causes)
    assert not set(stamps) & set(flight.listener.statuses)
    logged = flight.log.count(f"{flight.camera.topic}: ")
    assert 1 <= logged <= 1 + (time.monotonic() - started) / 10


@pytest.mark.parametrize(
    "stamps", [[0] * 6, [7] * 6, [9, 8, 7, 6, 5, 4], [5, 6, 9000, 9001, 1, 2]], ids=str
)
def test_odd_stamps_do_not_interrupt_restoring(flight, stamps):
    time.sleep(0.3)
    message, listener = flight.message(), flight.listener
    for seconds in stamps:
        listener.forget()
        message.header.stamp = Time(sec=seconds)
        flight.camera.publisher.publish(message)
        status = flight.wait(lambda ns=seconds * 10**9: listener.statuses.get(ns))
        assert status["applied"] == "haze"


def test_a_stopped_or_killed_subscriber_does_not_hold_up_the_others(flight):
    remap = ["-r", "image:=restored/image", "-r", "restored/image:=unused"]
    others = flight.rig.start((*RELAY, "--reliable"), ros_args=remap)
    flight.wait(lambda: flight.rig.node.count_subscribers("restored/image") == 2)
    large = [flight.message(scenes.clip("haze", (640, 480))[0])]
    for number in (signal.SIGCONT, signal.SIGSTOP, signal.SIGKILL):
        others.send_signal(number)
        flight.listener.forget()
        flight.stream(lambda: flight.listener.pictures > 40, large, pause=0.02)
        assert np.median(list(flight.listener.delays_ms.values())) < 800


def test_a_silent_absent_or_restarted_camera_is_reported_and_needs_no_action(flight):
    report = flight.wait(lambda: flight.report("is silent"))
    assert report["level"] == "3"
    assert f"{flight.camera.topic}: {flight.rig.namespace}/camera " in report["message"]
    flight.rig.node.destroy_publisher(flight.camera.publisher)
    assert flight.wait(lambda: flight.report("no publisher"))["level"] == "3"
    flight.camera = CameraPublisher(flight.rig.node, reliable=False)
    flight.restored()
    flight.stream(lambda: not flight.report("no frames"))
