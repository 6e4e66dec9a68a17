"""A node that is slower than its camera drops frames, counts them all, and stays steady."""

import pytest
from ros_kit import HAZY

from ros_weather_restore.ros import advice
from ros_weather_restore.ros.scheduler import SHEDDING
from ros_weather_restore.settings import Settings

FLIGHT = {"fault": "", "parameters": {"max_latency_ms": 1000}}


def settled_counts(flight):
    """Return /diagnostics once no frame has moved for a whole report."""

    def idle():
        report = flight.listener.diagnostics
        return report["received_hz"] == report["published_hz"] == "0.0" and report

    flight.listener.diagnostics = {"received_hz": "", "published_hz": ""}
    report = flight.wait(idle)
    return {key: int(report[key]) for key in ("received", "published", "dropped", "lost")}


def test_restoring_slower_than_max_latency_drops_frames_and_restores_the_rest(flight):
    flight.break_with("slow")  # 1.2 s a frame
    flight.listener.forget()
    report = flight.stream(lambda: flight.listener.frames > 3 and flight.report("are dropped"))
    assert {each["applied"] for each in flight.listener.statuses.values()} == {"haze"}
    assert report["level"] == "1"
    assert "tier:=fast" not in report["message"]
    assert "weather-restore compile" in report["message"] or not report["pending"]


def test_max_latency_is_live_and_beyond_twice_that_frames_pass_through(flight):
    flight.break_with("slow")
    assert flight.set(max_latency_ms=300).successful
    flight.answer(lambda status: status["skipped"] == SHEDDING)
    assert flight.set(max_latency_ms=1000).successful
    flight.restored()


def test_max_rate_is_live(flight):
    assert flight.set(max_rate_hz=2).successful
    flight.stream(lambda: int(flight.listener.diagnostics["rate_limited"]) > 0)
    assert flight.set(max_rate_hz=0).successful


def test_every_frame_of_a_burst_goes_out_or_is_counted_as_dropped(flight):
    before, message = settled_counts(flight), flight.message(HAZY[:48, :64])
    for _ in range(200):
        flight.camera.send(message)
    rose = {key: count - before[key] for key, count in settled_counts(flight).items()}
    assert rose["published"] + rose["dropped"] == rose["received"] + rose["lost"] == 200


@pytest.mark.parametrize(
    ("settings", "backend", "named"),
    [
        ({}, "cpu", {"GPU"}),
        ({}, "cuda", set()),
        ({"tier": "quality"}, "tensorrt", {"tier:=fast"}),
        ({"haze_method": "dcp"}, "cuda", {"haze_method:=default"}),
    ],
)
def test_advice_on_overload_names_nothing_in_use(settings, backend, named):
    text = advice.against_overload(Settings(threads=256, **settings), backend)
    ways = ("GPU", "tier:=fast", "haze_method:=default", "threads")
    assert {way for way in ways if way in text} == named
