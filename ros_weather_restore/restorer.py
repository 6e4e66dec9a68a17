"""Estimate the weather, choose the stages, run them, and blend."""

import contextlib
import math
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from ros_weather_restore.backends import BEST_FIRST
from ros_weather_restore.backends.base import Pace
from ros_weather_restore.errors import BackendError, FrameError, SettingsError, StageError
from ros_weather_restore.imaging.pixels import MAX_SIDE, Pixels
from ros_weather_restore.networks.dehazer import THUMBNAIL
from ros_weather_restore.result import BYPASS, KINDS, Result
from ros_weather_restore.settings import Settings
from ros_weather_restore.stages.network_set import Pipeline
from ros_weather_restore.weather.observer import Sightings
from ros_weather_restore.weather.tracker import Clock, Tracker, share_after

FAILURES_BEFORE_FALLBACK = 3


@dataclass
class Memory:
    """All that one frame of a stream leaves for the next."""

    sightings: Sightings = field(default_factory=Sightings)
    tracker: Tracker = field(default_factory=Tracker)
    parameters: dict[str, Tensor] = field(default_factory=dict)


class Restorer:
    """Removes haze, rain and snow from frames. Use one for each camera, from one thread at a time.

    The keywords are the fields of `Settings`. `threads` also bounds torch and OpenCV.
    """

    def __init__(
        self,
        weather: str = Settings.weather,
        tier: str = Settings.tier,
        backend: str = Settings.backend,
        strength: float = Settings.strength,
        **others: Any,
    ) -> None:
        self.settings = Settings().changed(
            weather=weather, tier=tier, backend=backend, strength=strength, **others
        )
        threads = min(self.settings.threads, os.cpu_count() or 1)
        torch.set_num_threads(threads)
        cv2.setNumThreads(threads)
        automatic = self.settings.backend == "auto"
        self._pipeline = Pipeline(
            self.settings, BEST_FIRST if automatic else [self.settings.backend]
        )
        self._failures = 0
        self.reset()

    @property
    def backend(self) -> str:
        """The backend in use. A Result names the one that served its frame."""
        return self._pipeline.chosen

    @property
    def backend_reason(self) -> str:
        """Why that backend."""
        best = "it is the best there is" if self.settings.backend == "auto" else "it was asked for"
        return "; ".join(self._pipeline.passed_over) or best

    @property
    def pending(self) -> dict[str, str]:
        """The networks in use that run in plain torch for now, each with the reason."""
        return self._pipeline.backend.pending

    @property
    def weight_hashes(self) -> dict[str, str]:
        """The SHA-256 of each loaded network."""
        return self._pipeline.weight_hashes

    def update(self, **changes: Any) -> None:
        """Change `weather`, `tier`, `strength` or `bypass` from the next frame on."""
        settings = self.settings.changed(**changes)
        for each in Settings.options():
            if not each.live and getattr(settings, each.name) != getattr(self.settings, each.name):
                raise SettingsError(f"{each.name} is fixed at the start. Make a new Restorer.")
        self.settings = settings

    def reset(self) -> None:
        """Forget the stream."""
        self._clock, self._memory = Clock(), Memory()

    def prepare(self, width: int, height: int) -> None:
        """Block until frames of this size run on their engines, in every stage that may run."""
        _check_size(width, height)
        backend, mode = self._pipeline.backend, self.settings.weather
        backend.pace = Pace.PREPARING
        with _step("classify", {}):
            frame = backend.upload(np.full((height, width, 3), 128, np.uint8))
            self._pipeline.observer.observe(frame, Sightings(), math.inf)
        for kind in KINDS:
            if mode in ("auto", kind) or (kind == "haze" and mode != "off"):
                stage = self._pipeline.stage(kind, self.settings.tier)
                with _step(kind, {}):
                    if (parameters := stage.estimate(frame)) is not None:
                        stage.smooth(parameters, parameters, 1.0)
                    stage.apply(frame, parameters, 1.0)
        if faults := self.pending:
            raise BackendError("; ".join(f"{name}: {why}" for name, why in faults.items()))

    def run_stage(self, kind: str, rgb: Pixels) -> Pixels:
        """Run the haze, rain or snow stage alone on a still, in full, whatever the weather."""
        _check(rgb)
        backend, stage = self._pipeline.backend, self._pipeline.stage(kind, self.settings.tier)
        backend.pace = Pace.STILL
        with _step(kind, {}):
            frame = backend.upload(rgb)
            return backend.download(stage.apply(frame, stage.estimate(frame), 1.0))

    def close(self) -> None:
        """Stop any compiling in the background."""
        self._pipeline.backend.close()

    def __call__(self, rgb: Pixels, stamp: float | None = None, *, restore: bool = True) -> Result:
        """Restore (H, W, 3) uint8 RGB: a still, or with `stamp` in seconds a frame of a stream.

        Without `restore`, only measure. Raises FrameError for a bad array, and StageError when
        a stage fails; under `backend="auto"`, repeated failures move to the next backend.
        """
        _check(rgb)
        if self.settings.bypass:
            self.reset()
            return Result.unmeasured(rgb, BYPASS, self.backend)
        elapsed = math.inf if stamp is None else self._clock.elapsed(stamp)
        memory = Memory() if elapsed == math.inf else self._memory
        if stamp is not None:
            self._memory = memory
        self._pipeline.backend.pace = Pace.STILL if stamp is None else Pace.STREAM
        try:
            result = self._run(rgb, memory, elapsed, restore)
        except StageError as error:
            self._recover(error)
            raise
        self._failures = 0
        return result

    def _run(self, rgb: Pixels, memory: Memory, elapsed: float, restore: bool) -> Result:
        settings, backend, tracker = self.settings, self._pipeline.backend, memory.tracker
        times: dict[str, float] = {}
        with _step("classify", times):
            frame = backend.upload(rgb)
            seen = self._pipeline.observer.observe(frame, memory.sightings, elapsed)
        tracker.observe(seen, elapsed, settings.weather)
        stages = tracker.stages(settings.weather, elapsed)
        if not restore or not settings.strength:
            stages = {}

        previous, memory.parameters, estimated = memory.parameters, {}, None
        for kind, weight in stages.items():
            stage = self._pipeline.stage(kind, settings.tier)
            with _step(kind, times):
                if (parameters := stage.estimate(frame)) is not None:
                    if kind in previous and previous[kind].shape == parameters.shape:
                        parameters = stage.smooth(previous[kind], parameters, share_after(elapsed))
                    memory.parameters[kind], estimated = parameters, stage.transmission(parameters)
                frame = stage.apply(frame, parameters, weight)

        weather = tracker.weather
        with _step("output", times):
            image = backend.download(frame) if stages else rgb
            if stages and settings.strength < 1:
                blend = cv2.addWeighted(rgb, 1 - settings.strength, image, settings.strength, 0)
                image = blend.astype(np.uint8, copy=False)
            if estimated is None:
                transmission = np.full(THUMBNAIL, 1 - weather.haze_density, np.float32)
            else:
                transmission = estimated.cpu().numpy().clip(0, 1)
        skipped = "" if stages else tracker.unusable or _idle_reason(settings, restore)
        usable = not tracker.unusable
        return Result(
            image, weather, transmission, (*stages,), skipped, usable, backend.name, times
        )

    def _recover(self, error: StageError) -> None:
        """Drop the stream's state, which the failure may have spoiled, and count the failure."""
        self.reset()
        self._failures += 1
        failed = self._pipeline
        if self._failures >= FAILURES_BEFORE_FALLBACK and failed.fallbacks:
            failed.backend.close()
            self._pipeline, self._failures = Pipeline(self.settings, failed.fallbacks), 0
            self._pipeline.passed_over[:0] = [
                *failed.passed_over,
                f"{failed.chosen} failed: {error}",
            ]


@contextlib.contextmanager
def _step(name: str, milliseconds: dict[str, float]) -> Iterator[None]:
    """Time one step of a frame, and turn whatever it raises into a StageError."""
    start = time.perf_counter()
    try:
        yield
    except Exception as error:
        raise StageError(f"the {name} stage failed: {error}") from error
    milliseconds[name] = 1000 * (time.perf_counter() - start)


def _idle_reason(settings: Settings, restore: bool) -> str:
    if settings.weather == "off":
        return "weather is off"
    if not settings.strength:
        return "strength is 0"
    return "clear" if restore else "measuring only"


def _check(rgb: object) -> None:
    if not isinstance(rgb, np.ndarray):
        raise FrameError(f"A frame is a NumPy array, not {type(rgb).__name__}.")
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        raise FrameError(f"A frame is (H, W, 3) uint8 RGB, not {rgb.shape} {rgb.dtype}.")
    _check_size(rgb.shape[1], rgb.shape[0])


def _check_size(width: int, height: int) -> None:
    if not 0 < min(width, height) <= max(width, height) <= MAX_SIDE:
        raise FrameError(f"{width}x{height} is not from 1 to {MAX_SIDE} pixels a side.")
