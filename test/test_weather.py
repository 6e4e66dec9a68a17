"""Smoothing, hysteresis, fades and stamps, on made-up readings."""

import math
from itertools import pairwise

import numpy as np
import pytest

from ros_weather_restore.result import KINDS
from ros_weather_restore.weather.clock import Clock
from ros_weather_restore.weather.sight import Sight
from ros_weather_restore.weather.tracker import Observation, Tracker

STEP = 1 / 30
THRESHOLDS = {"haze": 1.5, "rain": 0.5, "snow": 0.5}
STRENGTHS = {"haze": 0.2, "rain": 0.4, "snow": 0.3}
OPEN_VIEW = Sight(visible=1, trace=1, veil=0.5, brightness=0.6)


def feed(tracker, logits, mode="auto", elapsed=STEP, sight=OPEN_VIEW, sensitivity=0.5):
    seen = Observation(dict(zip(KINDS, logits, strict=True)), STRENGTHS, THRESHOLDS, sight)
    tracker.observe(seen, elapsed, sensitivity)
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


def test_confidence_is_the_labels_probability_among_the_four():
    def confidence(*probabilities):
        tracker = Tracker()
        feed(tracker, [math.log(p / (1 - p)) for p in probabilities], elapsed=math.inf)
        return tracker.weather.label, pytest.approx(tracker.weather.confidence, abs=0.02)

    assert confidence(0.01, 0.01, 0.01) == ("clear", 0.97)
    assert confidence(0.4, 0.01, 0.01) == ("clear", 0.59)
    assert confidence(0.9, 0.01, 0.01) == ("haze", 0.88)
    assert confidence(0.9, 0.8, 0.01) == ("rain", 0.8)
    assert confidence(0.01, 0.99, 0.9899) == ("rain", 0.5)


@pytest.mark.parametrize(
    ("logit", "labels"), [(0, ["clear", "clear", "haze"]), (3, ["clear", "haze", "haze"])]
)
def test_sensitivity_moves_the_thresholds(logit, labels):
    for sensitivity, label in zip((0, 0.5, 1), labels, strict=True):
        tracker = Tracker()
        feed(tracker, [logit, -9, -9], elapsed=math.inf, sensitivity=sensitivity)
        assert tracker.weather.label == label


@pytest.mark.parametrize("sensitivity", [0, 1])
def test_a_stage_can_start_in_full_and_stop_at_any_sensitivity(sensitivity):
    tracker = Tracker()
    assert feed(tracker, [20, 20, -20], "auto", math.inf, sensitivity=sensitivity) == {
        "rain": 1,
        "haze": 1,
    }
    for _ in range(45):
        stages = feed(tracker, [-20, -20, -20], sensitivity=sensitivity)
    assert stages == {}


def test_visibility_falls_at_once_and_recovers_gradually():
    tracker = Tracker()
    feed(tracker, [5, -5, -5], elapsed=math.inf)
    feed(tracker, [5, -5, -5], sight=OPEN_VIEW._replace(visible=0.3))
    assert tracker.weather.visibility == 0.3
    feed(tracker, [5, -5, -5])
    assert 0.3 < tracker.weather.visibility < 0.5


@pytest.mark.parametrize(
    ("veil", "brightness", "cause"), [(0, 0.02, "dark"), (0.97, 0.8, "dense"), (0.2, 0.5, "lens")]
)
def test_to_see_nothing_is_not_clear_air(veil, brightness, cause):
    tracker = Tracker()
    assert feed(tracker, [-5] * 3, "haze", math.inf, Sight(0.01, 0.01, veil, brightness)) == {}
    assert (tracker.weather.label, tracker.weather.visibility) == ("unknown", 0)
    assert cause in tracker.unusable


@pytest.mark.parametrize("seed", range(10))
def test_readings_that_hover_at_the_threshold_change_the_label_at_most_once(seed):
    rng, tracker, labels = np.random.default_rng(seed), Tracker(), []
    for index in range(600):
        logits = [THRESHOLDS["haze"] + rng.normal(0, 1.5), -5, -5]
        feed(tracker, logits, elapsed=STEP if index else math.inf)
        labels.append(tracker.weather.label)
    assert sum(old != new for old, new in pairwise(labels)) <= 1


def test_dim_fog_is_still_fog():
    tracker = Tracker()
    feed(tracker, [5, -5, -5], elapsed=math.inf, sight=OPEN_VIEW._replace(brightness=0.1))
    assert (tracker.weather.label, tracker.weather.haze_density) == ("haze", 0.5)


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
