"""Smoothing, hysteresis, fades and stamps, on made-up readings."""

import math
from itertools import pairwise

import numpy as np
import pytest

from ros_weather_restore.weather.tracker import THRESHOLDS, Clock, Observation, Tracker

STEP = 1 / 30


def feed(tracker, logits, mode="auto", elapsed=STEP):
    tracker.observe(Observation(logits, [0.5, 0.4, 0.3], 200, 30), elapsed, mode)
    return tracker.stages(mode, elapsed)


@pytest.mark.parametrize(
    ("mode", "logits", "label", "stages"),
    [
        ("auto", [-5, -5, -5], "clear", []),
        ("auto", [5, -5, -5], "haze", ["haze"]),
        ("auto", [5, 3, -5], "rain", ["rain", "haze"]),
        ("auto", [-5, 3, 4.5], "snow", ["snow"]),
        ("haze", [-5, 5, -5], "rain", ["haze"]),
        ("rain", [-5, -5, 5], "snow", ["rain"]),
        ("snow", [5, -5, -5], "haze", ["snow", "haze"]),
        ("off", [5, 5, -5], "rain", []),
    ],
)
def test_routing(mode, logits, label, stages):
    tracker = Tracker()
    assert list(feed(tracker, logits, mode, math.inf)) == stages
    assert tracker.weather.label == label
    assert 0.9 < tracker.weather.confidence <= 1


@pytest.mark.parametrize("seed", range(10))
def test_readings_that_hover_at_the_threshold_change_the_label_at_most_once(seed):
    rng, tracker, labels = np.random.default_rng(seed), Tracker(), []
    for index in range(600):
        logits = [THRESHOLDS["haze"] + rng.normal(0, 1.5), -5, -5]
        feed(tracker, logits, elapsed=STEP if index else math.inf)
        labels.append(tracker.weather.label)
    assert sum(old != new for old, new in pairwise(labels)) <= 1


def test_a_dim_scene_is_not_taken_for_haze():
    tracker = Tracker()
    tracker.observe(Observation([5, -5, -5], [0.6, 0, 0], 40, 10), math.inf, "auto")
    assert (tracker.weather.label, tracker.stages("auto", math.inf)) == ("clear", {})


def test_one_odd_frame_starts_nothing():
    tracker = Tracker()
    feed(tracker, [-3, -3, -3], elapsed=math.inf)
    assert feed(tracker, [50, 50, 50]) == {}


def test_a_stage_fades_out_and_then_stops():
    tracker = Tracker()
    weights = [feed(tracker, [5, -5, -5], elapsed=math.inf)["haze"]]
    weights += [feed(tracker, [-5, -5, -5]).get("haze", 0) for _ in range(45)]
    assert (weights[0], weights[-1]) == (1, 0)
    assert all(0 <= old - new < 0.1 for old, new in pairwise(weights))


def test_only_a_jump_resets_the_clock():
    clock = Clock()
    stamps = [100.0, 100.1, 100.1, 0.0, math.nan, 100.05, 100.25, 160.0, 160.1, 3.0]
    expected = [math.inf, 0.1, 0.1, 0.1, 0.1, 0.1, 0.2, math.inf, 0.1, math.inf]
    assert [clock.elapsed(stamp) for stamp in stamps] == pytest.approx(expected)
