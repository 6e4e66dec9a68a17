import numpy as np
import pytest

from ros_weather_restore.ros.pacing import Newest, RateLimit, Shedder


@pytest.mark.parametrize(
    ("camera_hz", "limit_hz", "expected"),
    [(30, 10, 10), (30, 30, 30), (30, 20, 20), (5, 10, 5), (30, 0, 30)],
)
def test_the_rate_limit_holds_its_rate_despite_jitter(camera_hz, limit_hz, expected):
    times = (
        np.arange(100 * camera_hz) + np.random.default_rng(0).uniform(0, 0.3, 100 * camera_hz)
    ) / camera_hz
    assert 0.98 * expected <= sum(map(RateLimit(limit_hz).admits, times)) / 100 <= expected + 0.02


def test_only_the_newest_frame_waits():
    waiting = Newest()
    assert [waiting.put(name) for name in "abc"] == [False, True, True]
    assert (waiting.take(), waiting.take(0)) == ("c", None)


def test_a_hiccup_sheds_nothing_and_a_return_needs_headroom():
    shedder = Shedder(limit=0.1)
    states = []
    for seconds in (0.02, 0.5, 0.5, 0.02, 0.5, 0.095, 0.05, 0.095):
        shedder.record(seconds, now=0)
        states.append(shedder.shedding)
    assert states == [False, False, False, False, True, True, False, False]


def test_a_cost_just_within_the_limit_ends_shedding_after_three_trials():
    shedder = Shedder(limit=0.1)
    states = []
    for seconds in (0.5, 0.5, 0.5, 0.09, 0.09, 0.09, 0.09):
        shedder.record(seconds, now=0)
        states.append(shedder.shedding)
    assert states[2:] == [True, True, True, False, False]


@pytest.mark.parametrize("cost", [0.1, 0.17, 0.19, 0.2, 0.22])
def test_a_cost_near_the_limit_does_not_flip_the_output_from_frame_to_frame(cost):
    shedder, rng, now, restored = Shedder(limit=0.2), np.random.default_rng(0), 0.0, []
    while now < 600:
        seconds, shedding = rng.normal(cost, 0.1 * cost), shedder.shedding
        if not shedding or shedder.wants_trial(now):
            shedder.record(seconds, now)
        restored.append(not shedding and seconds <= 0.2)
        now += 1 / 30 if shedding else min(seconds, 0.2)
    assert np.diff(restored).mean() < 0.1
