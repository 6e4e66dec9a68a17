"""Weather that begins in the middle of a stream must not stall it."""

import math

import numpy as np
import pytest
from skimage import data

from ros_weather_restore import Restorer
from ros_weather_restore.backends.cache.engines import EngineCache, finish_quick_builds
from ros_weather_restore.backends.cpu import backend
from ros_weather_restore.ros import worker
from ros_weather_restore.settings import Settings
from ros_weather_restore.stages.tiling import NetworkStage
from ros_weather_restore.synthesis import add_weather
from ros_weather_restore.synthesis.scenes import clip
from ros_weather_restore.weather.observer import REFRESH_SECONDS, TURNS, ViewReadings

SIZE = (384, 256)
FIRST, SECOND = clip("rain", SIZE, frames=2)
ELSEWHERE = add_weather(data.astronaut()[:256, :384], "rain", 0.5)


@pytest.fixture
def went_as_stills(monkeypatch):
    """Return a function that plays frames at 10 Hz, and lists those that a still network took."""
    calls, run = [], NetworkStage.run
    monkeypatch.setattr(NetworkStage, "run", lambda *given: calls.append(1) or run(*given))

    def play(frames, begin=0):
        restorer, stills = Restorer("rain", backend="cpu"), []
        for index, frame in enumerate(frames):
            calls.clear()
            result = restorer(frame, stamp=1 + index / 10, restore=index >= begin)
            assert ("rain" in result.applied) == (index >= begin)
            stills += [index] * len(calls)
        return stills

    return play


def test_a_stage_that_joins_a_stream_does_not_run_the_still_network(went_as_stills):
    assert went_as_stills([FIRST, SECOND] * 3) == [0]
    assert went_as_stills([FIRST, SECOND] * 3, begin=2) == []


def test_a_frame_that_repeats_keeps_its_past_until_the_camera_counts_as_frozen(went_as_stills):
    assert went_as_stills([FIRST, *[SECOND] * 29]) == [0]
    assert went_as_stills([FIRST, *[SECOND] * 33])[-1] == 33


def test_each_picture_of_a_slide_show_is_a_still_once_it_repeats(went_as_stills):
    assert went_as_stills([FIRST] * 3 + [ELSEWHERE] * 3) == [0, 1, 2, 4, 5]


def test_a_new_size_takes_nothing_of_the_old_weather():
    restorer, (clear,) = Restorer(backend="cpu"), clip("clear")
    for index in range(6):
        last = restorer((FIRST, SECOND)[index % 2], stamp=1 + index / 30)
    assert "rain" in last.applied
    assert restorer(clear, stamp=1.2).applied == ()


@pytest.mark.parametrize("rate", [3, 7, 12, 14, 19, 25, 30, 60])
def test_every_view_is_renewed_in_time_so_that_one_odd_reading_does_not_last(rate):
    readings = ViewReadings()
    readings.tiles.frames.extend([None] * readings.tiles.frames.maxlen)
    frames = math.ceil(REFRESH_SECONDS * rate)
    assert {view for _ in range(frames) for view in readings.take_turns(1 / rate)} == set(TURNS)


@pytest.fixture
def loaded():
    ready = worker.Worker(Settings(backend="cpu"))
    ready.loading.result()
    finish_quick_builds()
    yield ready
    ready.close()


def fly(ready, frames, start=1.0):
    for index, frame in enumerate(frames):
        result = ready.submit(frame, start + index / 10, 0.0, restore=True).result()
    return result


def test_the_first_rain_needs_one_engine_and_no_plain_torch(loaded, monkeypatch):
    fly(loaded, clip("clear", SIZE) * 5)
    fetched, fetch = [], EngineCache.fetch
    monkeypatch.setattr(
        EngineCache, "fetch", lambda own, one: fetched.append(one.module) or fetch(own, one)
    )
    monkeypatch.setattr(backend, "run_plain", None)
    assert "rain" in fly(loaded, clip("rain", SIZE) * 4, start=1.5).applied
    assert [type(module).__name__ for module in fetched] == ["StreamNetwork"]


def test_memory_is_given_back_once_for_each_kind_of_work(loaded, monkeypatch):
    releases = []
    monkeypatch.setattr(worker, "release_spare_memory", lambda: releases.append(1))
    small, large = (np.zeros((side, side, 3), np.uint8) for side in (32, 48))
    fly(loaded, ([small] * 12 + [large] * 12) * 2)
    assert len(releases) == 2
