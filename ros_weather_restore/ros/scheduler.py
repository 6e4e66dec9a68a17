"""A frame's way from receipt to output: restored if that fits the deadline, else as it came."""

import dataclasses
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, NamedTuple

from ros_weather_restore.errors import FrameError
from ros_weather_restore.messages.encodings import (
    UNKNOWN_DEPTH,
    DecodedImage,
    ImageDecoder,
    stamp_of,
)
from ros_weather_restore.messages.topics import ERROR, WARN, summary
from ros_weather_restore.result import STALE_AFTER_S, Result
from ros_weather_restore.ros.freeze import FreezeDetector
from ros_weather_restore.ros.health import Health
from ros_weather_restore.ros.options import NodeSettings
from ros_weather_restore.ros.outputs import Outputs
from ros_weather_restore.ros.pacing import Newest, RateLimit, Shedder
from ros_weather_restore.ros.worker import Worker

HUNG_AFTER_S = 2.0
LOADING = "models are still loading"
LATE = "restoring missed max_latency_ms"
SHEDDING = "shedding: restoring cannot keep up with max_latency_ms"
FAILED = "restoring failed"
HUNG = "a stage hangs"
FROZEN = "repeats one picture, so the camera may have frozen"
UNWATCHED = "nobody subscribes to a picture"


class Arrival(NamedTuple):
    """A camera message, and the monotonic time of its receipt."""

    message: Any
    time: float


class Scheduler:
    """Works on the newest frame, in a thread that waits for the Restorer only until a deadline."""

    def __init__(
        self, topic: str, settings: NodeSettings, worker: Worker, outputs: Outputs, health: Health
    ) -> None:
        self._topic, self._settings = topic, settings
        self._worker, self._outputs, self._health = worker, outputs, health
        self._budget = settings.max_latency_ms / 1000
        self._rate = RateLimit(settings.max_rate_hz)
        self._shedder = Shedder(self._budget)
        self._decoder = ImageDecoder(settings)
        self._freeze = FreezeDetector()
        self._waiting: Newest[Arrival] = Newest()
        self._closed: Future[Any] = Future()
        self._thread = threading.Thread(target=self._run, name="scheduler", daemon=True)
        self._thread.start()

    def offer(self, message: Any) -> None:
        """Take a camera message, and return at once."""
        now = time.monotonic()
        self._health.count("received")
        if not self._rate.admits(now):
            self._health.count("rate_limited")
        elif self._waiting.put(Arrival(message, now)):
            self._health.count("superseded")

    def close(self) -> None:
        """Stop; nothing is published after this returns."""
        self._waiting.close()
        self._closed.set_result(None)
        self._thread.join()

    def _run(self) -> None:
        while arrival := self._waiting.take():
            try:
                self._process(self._in_time(arrival))
            except Exception as error:  # No message, however odd, may end the stream.
                cause = error if isinstance(error, FrameError) else repr(error)
                self._health.count("bad")
                self._health.fault("bad", ERROR, f"{self._topic}: {cause}")

    def _in_time(self, arrival: Arrival) -> Arrival:
        """Prefer the next frame to one that has waited too long to be restored in time."""
        left = arrival.time + self._budget - time.monotonic()
        if self._shedder.shedding or left > self._shedder.cost:
            return arrival
        if newer := self._waiting.take(max(left, 0)):
            self._health.count("superseded")
        return newer or arrival

    def _process(self, arrival: Arrival) -> None:
        frame = self._decoder.decode(arrival.message)
        result = self._restore(frame, arrival)
        latency_ms = self._outputs.publish(arrival.message, frame, result, arrival.time)
        self._health.published(result, latency_ms)
        if result.measured and not result.usable:
            self._health.fault("unusable", *summary(result))
        if self._freeze.is_frozen(arrival.message.data, arrival.time):
            self._health.fault("frozen", WARN, f"{self._topic} {FROZEN}")

    def _restore(self, frame: DecodedImage, arrival: Arrival) -> Result:
        if not frame.restorable:
            return Result.unmeasured(frame.rgb, UNKNOWN_DEPTH)
        if not self._worker.ready:
            return Result.unmeasured(frame.rgb, LOADING)
        if self._worker.busy_for() > max(HUNG_AFTER_S, self._budget):
            self._health.fault("hung", ERROR, f"{HUNG}; frames pass through until it returns")
            return Result.unmeasured(frame.rgb, HUNG)
        if self._worker.busy_for():
            return self._late(frame, arrival)

        watched, shedding = self._outputs.wants_picture(), self._shedder.shedding
        trial = watched and self._shedder.wants_trial(time.monotonic())
        restore = trial or (watched and not shedding)
        job = self._start(frame, arrival, restore)
        if not trial:
            left = arrival.time + self._budget - self._outputs.send_seconds - time.monotonic()
            wait([job, self._closed], left, FIRST_COMPLETED)
        if trial or not job.done():
            return self._late(frame, arrival)
        if error := job.exception():
            return Result.unmeasured(frame.rgb, f"{FAILED}: {error}")
        if restore or self._worker.settings.bypass:
            return job.result()
        return (
            self._late(frame, arrival) if watched else self._as_it_came(frame, arrival, UNWATCHED)
        )

    def _start(self, frame: DecodedImage, arrival: Arrival, restore: bool) -> Future[Result]:
        started = time.monotonic()

        def finished(job: Future[Result]) -> None:
            now = time.monotonic()
            if restore:
                self._shedder.record(now - started + self._outputs.send_seconds, now)
            if error := job.exception():
                self._health.fault("stage", ERROR, f"{FAILED}: {error}")

        job = self._worker.submit(
            frame.rgb, stamp_of(arrival.message), arrival.time, restore=restore
        )
        job.add_done_callback(finished)
        return job

    def _late(self, frame: DecodedImage, arrival: Arrival) -> Result:
        if not self._shedder.shedding:
            self._health.fault("late", WARN, LATE, log=False)
            return self._as_it_came(frame, arrival, LATE)
        advice = "Raise it, or use tier:=fast, a smaller frame or a GPU"
        cost = f"a frame takes {self._shedder.cost * 1000:.0f} ms"
        self._health.fault("shedding", WARN, f"{SHEDDING} ({cost}). {advice}")
        return self._as_it_came(frame, arrival, SHEDDING)

    def _as_it_came(self, frame: DecodedImage, arrival: Arrival, reason: str) -> Result:
        """Pass the frame through, with the weather as last measured while that is fresh."""
        if (latest := self._worker.latest) is None:
            return Result.unmeasured(frame.rgb, reason)
        result, age = latest.result, arrival.time - latest.arrived
        if age > STALE_AFTER_S:
            result = Result.unmeasured(frame.rgb, reason, result.backend)
        return dataclasses.replace(
            result,
            image=frame.rgb,
            applied=(),
            skipped=reason if result.usable else result.skipped,
            reading_age_ms=1000 * age,
        )
