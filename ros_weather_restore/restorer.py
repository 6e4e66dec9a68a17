"""Estimate the weather, choose the stages, run them, and blend."""

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from torch import Tensor

from ros_weather_restore.backends import BEST_FIRST
from ros_weather_restore.backends.session import Session, WaitPolicy
from ros_weather_restore.errors import BackendError, FrameError, SettingsError, StageError
from ros_weather_restore.imaging.pixels import Pixels, check_size
from ros_weather_restore.networks.precipitation import FRAMES
from ros_weather_restore.networks.veil_maps import THUMBNAIL
from ros_weather_restore.result import BYPASS, Result
from ros_weather_restore.settings import ALLOWED_STAGES, Settings
from ros_weather_restore.stages.base import Stage
from ros_weather_restore.stages.chain import can_record, run_recorded
from ros_weather_restore.stages.network_set import NetworkSet
from ros_weather_restore.stages.sharing import NetworkLease
from ros_weather_restore.weather.clock import USUAL_INTERVAL, Clock
from ros_weather_restore.weather.freeze import FROZEN_AFTER_S, FreezeDetector
from ros_weather_restore.weather.observer import ViewReadings
from ros_weather_restore.weather.tracker import Tracker

FAILURES_BEFORE_FALLBACK = 3
# A new scene that has stood this long is a still. One repeated frame is shorter.
STILL_AFTER_S = 0.05


@dataclass
class StreamState:
    """All that one frame of a stream leaves for the next."""

    shape: tuple[int, ...] = ()
    readings: ViewReadings = field(default_factory=ViewReadings)
    tracker: Tracker = field(default_factory=Tracker)
    stages: dict[Stage, Any] = field(default_factory=dict)
    """The state of each stage that ran on the last frame."""
    freeze: FreezeDetector = field(default_factory=FreezeDetector)
    seconds: float = 0.0

    def stands_still(self, rgb: Pixels, elapsed: float) -> bool:
        """Take in a frame, and return whether it is a still that the stream keeps repeating."""
        self.seconds += elapsed if math.isfinite(elapsed) else 0
        stood = self.freeze.stood_for(np.ascontiguousarray(rgb), self.seconds)
        # A picture that grew out of those before it has their help, and is no still for a while.
        return stood >= (STILL_AFTER_S if self.freeze.began_scene else FROZEN_AFTER_S)


class Restorer:
    """Removes haze, rain and snow from frames. Use one for each camera, from one thread at a time.

    The keywords are the fields of `Settings`. Restorers that differ only in live settings share
    one set of loaded networks, and may run at the same time.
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
        self._open(BEST_FIRST if self.settings.backend == "auto" else [self.settings.backend])

    @property
    def backend(self) -> str:
        """The backend in use. A Result names the one that served its frame."""
        return self._lease.backend_name

    @property
    def backend_reason(self) -> str:
        """Why that backend."""
        best = "it is the best there is" if self.settings.backend == "auto" else "it was asked for"
        return "; ".join(self._passed_over) or best

    @property
    def pending(self) -> dict[str, str]:
        """The networks in use that run in plain torch for now, each with the reason."""
        return self._session.pending

    @property
    def weight_hashes(self) -> dict[str, str]:
        """The SHA-256 of each loaded network."""
        return dict(self._lease.networks.weight_hashes)

    def update(self, **changes: Any) -> None:
        """Change live settings, such as `weather` or `strength`, from the next frame on."""
        settings = self.settings.changed(**changes)
        for each in Settings.options():
            if not each.live and getattr(settings, each.name) != getattr(self.settings, each.name):
                raise SettingsError(f"{each.name} is fixed at the start. Make a new Restorer.")
        self.settings = settings

    def reset(self) -> None:
        """Forget the stream."""
        self._clock, self._stream = Clock(), StreamState()

    def prepare(self, width: int, height: int) -> None:
        """Block until frames of this size run on their engines, in every stage that may run."""
        check_size(width, height)
        networks = self._networks()
        with self._session.frame(WaitPolicy.PREPARE):
            with _step("classify", {}):
                frame = networks.backend.upload(np.full((height, width, 3), 128, np.uint8))
                readings = ViewReadings()
                for _ in range(FRAMES):
                    networks.observer.observe(frame, readings, math.inf)
            for kind in ALLOWED_STAGES[self.settings.weather]:
                stage = networks.stage(kind, self.settings)
                with _step(kind, {}):
                    # A stream's later frames may need engines that its first does not.
                    _, state = stage.run(frame, None, math.inf, 1.0)
                    if state is not None:
                        stage.run(frame, state, USUAL_INTERVAL, 1.0)
        if faults := self.pending:
            raise BackendError("; ".join(f"{name}: {why}" for name, why in faults.items()))

    def run_stage(self, kind: str, rgb: Pixels, stamp: float | None = None) -> Pixels:
        """Run one stage alone and in full, whatever the weather: with `stamp`, on a stream."""
        _check(rgb)
        networks = self._networks()
        backend, stage = networks.backend, networks.stage(kind, self.settings)
        stream, elapsed, wait = self._stream_at(stamp, rgb.shape)
        with self._session.frame(wait), _step(kind, {}):
            frame, state = stage.run(backend.upload(rgb), stream.stages.get(stage), elapsed, 1.0)
            stream.stages = {stage: state}
            return backend.download(frame)

    def close(self) -> None:
        """Stop any compiling in the background, unless another Restorer shares the networks."""
        self._lease.close()

    def __call__(self, rgb: Pixels, stamp: float | None = None, *, restore: bool = True) -> Result:
        """Restore (H, W, 3) uint8 RGB: a still, or with `stamp` in seconds a frame of a stream.

        Without `restore`, only measure. Raises FrameError for a bad array, and StageError when
        a stage fails; under `backend="auto"`, repeated failures move to the next backend.
        """
        _check(rgb)
        if self.settings.bypass:
            self.reset()
            return Result.unmeasured(rgb, BYPASS, self.backend)
        networks = self._networks()
        stream, elapsed, wait = self._stream_at(stamp, rgb.shape)
        try:
            with self._session.frame(wait):
                result = self._run(networks, rgb, stream, elapsed, restore)
        except StageError as error:
            self._recover(error, stream)
            raise
        self._failures = 0
        return result

    def _run(
        self, networks: NetworkSet, rgb: Pixels, stream: StreamState, elapsed: float, restore: bool
    ) -> Result:
        settings, backend, tracker = self.settings, networks.backend, stream.tracker
        times: dict[str, float] = {}
        with _step("classify", times):
            frame = backend.upload(rgb)
            seen = networks.observer.observe(frame, stream.readings, elapsed)
        tracker.observe(seen, elapsed, settings.sensitivity)
        stages = tracker.stages(settings.weather, elapsed)
        if not restore or not settings.strength:
            stages = {}

        dehazer = networks.stage("haze", settings)
        if stream.stands_still(rgb, elapsed) and stages.keys() - {"haze"}:
            stream.stages, elapsed = {}, math.inf  # The still networks do better.
        with backend.turn() if stages else contextlib.nullcontext():
            frame = self._restore(networks, frame, stream, stages, elapsed, times)
        estimated = (
            dehazer.transmission(stream.stages[dehazer]) if dehazer in stream.stages else None
        )
        if tracker.unusable:  # Such a frame is no help with the next.
            stream.stages = {}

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
        return Result(
            image=image,
            weather=weather,
            transmission=transmission,
            applied=tuple(stages),
            skipped="" if stages else tracker.unusable or _idle_reason(settings, restore),
            usable=not tracker.unusable,
            backend=backend.name,
            milliseconds=times,
        )

    def _stream_at(
        self, stamp: float | None, shape: tuple[int, ...]
    ) -> tuple[StreamState, float, WaitPolicy]:
        """Return a frame's past, the seconds since it, and how long to wait for engines."""
        if stamp is None:
            return StreamState(), math.inf, WaitPolicy.STILL
        elapsed = self._clock.elapsed(stamp)
        if elapsed == math.inf or shape != self._stream.shape:
            self._stream, elapsed = StreamState(shape), math.inf
        return self._stream, elapsed, WaitPolicy.STREAM

    def _restore(
        self,
        networks: NetworkSet,
        frame: Tensor,
        stream: StreamState,
        weights: dict[str, float],
        elapsed: float,
        times: dict[str, float],
    ) -> Tensor:
        """Run the stages that have a weight, and keep their states."""
        stages = {kind: networks.stage(kind, self.settings) for kind in weights}
        previous, stream.stages = stream.stages, {}
        if networks.backend.records and can_record(stages.values(), previous):
            times |= dict.fromkeys(stages, 0.0)  # The first of them is given the time of all.
            with _step(next(iter(stages)), times):
                weighted = {stage: weights[kind] for kind, stage in stages.items()}
                frame, stream.stages = run_recorded(
                    networks.backend, weighted, frame, previous, elapsed
                )
            return frame
        for kind, stage in stages.items():
            with _step(kind, times):
                state = previous.get(stage)
                frame, stream.stages[stage] = stage.run(frame, state, elapsed, weights[kind])
        return frame

    def _open(self, backends: Sequence[str], passed_over: Sequence[str] = ()) -> None:
        """Start afresh on the first of `backends` that is available."""
        self._lease = NetworkLease(self.settings, backends)
        self._passed_over = [*passed_over, *self._lease.passed_over]
        self._session, self._failures = Session(), 0
        self.reset()

    def _networks(self) -> NetworkSet:
        """Return the networks. A forked child loads its own."""
        if self._lease.inherited:
            self._open([self.backend, *self._lease.fallbacks], self._passed_over)
        return self._lease.networks

    def _recover(self, error: StageError, stream: StreamState) -> None:
        """Drop the stream's state, which the failure may have spoiled, and count the failure."""
        self.reset()
        due = stream.tracker.stages(self.settings.weather, 0.0)
        if any(getattr(self.settings, f"{kind}_method").lower() != "default" for kind in due):
            return  # The user's method is to blame. A broken backend fails before any is due.
        self._failures += 1
        if self._failures >= FAILURES_BEFORE_FALLBACK and self._lease.fallbacks:
            self._lease.close()
            reason = f"{self.backend} failed: {error}"
            self._open(self._lease.fallbacks, [*self._passed_over, reason])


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
    check_size(rgb.shape[1], rgb.shape[0])
