"""What an autopilot is told, above all when nothing is known."""

import dataclasses
import time

import numpy as np
from ros_kit import HAZY
from std_msgs.msg import Float32

from ros_weather_restore.result import Result, Weather
from ros_weather_restore.ros.health import Health
from ros_weather_restore.ros.messages import status_qos

FLIGHT = {"fault": "", "parameters": {"max_latency_ms": 400}}
NOT_KNOWN = {"label": "unknown", "usable": "false", "visibility": "0.0", "confidence": "0.0"}


def stays_ok(flight, messages):
    flight.stream(lambda: flight.report("ok") and flight.report("ok")["level"] == "0", messages)
    end, levels = time.monotonic() + 1.5, set()
    flight.stream(
        lambda: levels.add(flight.listener.diagnostics["level"]) or time.monotonic() > end, messages
    )
    return levels == {"0"}


def test_frames_that_the_restorer_never_saw_do_not_lower_its_median():
    health, unseen = Health(print), Result.unmeasured(HAZY, "loading")
    seen = dataclasses.replace(
        unseen, weather=Weather("haze", 1, 0.5, 0, 0, 1), milliseconds={"haze": 12.0}
    )
    for result in (unseen, unseen, seen):
        health.published(result, 3.0)
    figures = health.figures()
    assert (figures["restorer_median_ms"], figures["latency_median_ms"]) == (12, 3)


def test_visibility_goes_on_and_falls_to_zero_when_no_frames_come(flight):
    values = flight.collect(Float32, "weather/visibility", status_qos())
    _, status = flight.restored()
    assert float(status["visibility"]) > 0.8
    assert status["reading_age_ms"] == "0.0"
    flight.stream(lambda: values and values[-1].data > 0.8)
    time.sleep(2)  # The last frame has its deadline, and its reading then stays fresh for 0.5 s.
    values.clear()
    flight.wait(lambda: len(values) >= 6)
    assert {each.data for each in values} == {0}


def test_bypass_is_unknown_and_no_fault(flight):
    assert flight.set(bypass=True).successful
    _, status = flight.answer(lambda status: status["skipped"] == "bypass")
    assert status.items() >= NOT_KNOWN.items()
    assert stays_ok(flight, flight.live_frames())
    assert flight.set(bypass=False).successful


def test_thermal_frames_are_unknown_and_no_fault(flight):
    frames = [flight.message(HAZY[..., :1].repeat(3, 2), "mono8") for _ in range(2)]
    for index, frame in enumerate(frames):
        frame.encoding, frame.step = "mono16", 2 * frame.width
        frame.data = np.full(frame.width * frame.height, 29_000 + 257 * index, np.uint16).tobytes()
    _, status = flight.answer(lambda status: "mono16" in status["skipped"], frames[0])
    assert status.items() >= NOT_KNOWN.items()
    assert stays_ok(flight, frames)


def test_a_late_frame_gives_its_readings_age_and_then_is_unknown(flight):
    assert flight.restored()
    flight.listener.forget()
    flight.break_with("slow")

    def passed_through():
        statuses = list(flight.listener.statuses.values())
        return [each for each in statuses if float(each["reading_age_ms"]) > 0]

    flight.stream(lambda: {each["label"] for each in passed_through()} >= {"haze", "unknown"})
    flight.break_with("")
    for status in passed_through():
        if float(status["reading_age_ms"]) > 500:
            assert status.items() >= NOT_KNOWN.items()
        else:
            assert (status["label"], status["usable"]) == ("haze", "true")
    flight.restored()


def test_a_frozen_camera_draws_a_warning_until_it_moves_again(flight):
    report = flight.stream(lambda: flight.report("repeats one picture"))
    assert report["level"] == "1"
    assert "frozen" in flight.log
    flight.stream(lambda: not flight.report("repeats one picture"), flight.live_frames())


def test_sensitivity_is_live(flight):
    assert flight.set(sensitivity=0.9).successful
    assert not flight.set(sensitivity=1.5).successful
