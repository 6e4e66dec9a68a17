"""A frame's way from receipt to output: restored, unless the output would stall for it.

A detector is better served by fewer frames that all look alike than by a mix of restored and raw.
So while restoring is slower than the camera, frames are dropped. They pass through as they came
only where the output would otherwise pause for more than twice `max_latency_ms`.
"""

import dataclasses
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from ros_weather_restore.messages.encodings import (
    NO_PICTURE,
    UNKNOWN_DEPTH,
    DecodedImage,
    ImageDecoder,
    stamp_of,
)
from ros_weather_restore.messages.topics import ERROR, WARN, summary
from ros_weather_restore.result import STALE_AFTER_S, Result
from ros_weather_restore.ros import advice
from ros_weather_restore.ros.health import Health
from ros_weather_restore.ros.intake import Arrival, Intake
from ros_weather_restore.ros.options import NodeSettings
from ros_weather_restore.ros.outputs import Outputs
from ros_weather_restore.ros.pacing import RateLimit, Shedder
from ros_weather_restore.ros.worker import Worker
from ros_weather_restore.weather.freeze import FROZEN_AFTER_S, FreezeDetector

HUNG_AFTER_S = 2.0
# /diagnostics warns when more than this share of the last seconds' frames was superseded.
NOTABLE_DROPS = 0.1
LOADING = "models are still loading"
COMPILING = "engines are compiling"
LATE = "restoring missed max_latency_ms"
SHEDDING = "shedding: restoring cannot keep up with max_latency_ms"
FAILED = "restoring failed"
HUNG = "a stage hangs"
FALLBACKS = (LOADING, COMPILING, LATE, SHEDDING, FAILED, HUNG)
"""How `skipped` begins when a frame went out as it came, whatever its weather."""
FROZEN = "repeats one picture, so the camera may have frozen"
UNWATCHED = "nobody subscribes to a picture"


class Scheduler:
    """Works on the newest frame, in a thread that waits for the Restorer only until a deadline."""

    def __init__(
        self, settings: NodeSettings, worker: Worker, outputs: Outputs, health: Health
    ) -> None:
        self._settings = settings
        self._worker, self._outputs, self._health = worker, outputs, health
        self.intake = Intake(settings.max_rate_hz, health)
        self._shedder = Shedder(_longest_gap(settings))
        self._decoder = ImageDecoder(settings)
        self._freeze = FreezeDetector()
        self._compiling = False
        self._closed: Future[Any] = Future()
        self._thread = threading.Thread(target=self._run, name="scheduler", daemon=True)
        self._thread.start()

    def update(self, settings: NodeSettings) -> None:
        """Apply a new `max_rate_hz` or `max_latency_ms`, from the next frame."""
        if settings.max_rate_hz != self._settings.max_rate_hz:
            self.intake.rate = RateLimit(settings.max_rate_hz)
        if settings.max_latency_ms != self._settings.max_latency_ms:
            self._shedder = Shedder(_longest_gap(settings))
        self._settings = settings

    def check(self) -> None:
        """Warn of engines that are lacking, and of many frames dropped for lack of time."""
        self._check_engines()
        lately = self._health.lately()
        share = lately["superseded"] / max(lately["superseded"] + lately["published"], 1)
        if share <= NOTABLE_DROPS or not self._worker.ready:
            self._health.clear("dropping")
            return
        cause = f"{share:.0%} of frames are dropped, since they come faster than the node works"
        remedy = f"Lower the rate with max_rate_hz, or {self._speed_advice()}"
        if self._settings.max_rate_hz:
            remedy = f"To keep the rate that is set, {self._speed_advice()}"
        self._health.fault("dropping", WARN, f"{cause}. {remedy}")

    def close(self) -> None:
        """Stop; nothing is published after this returns."""
        self.intake.close()
        self._closed.set_result(None)
        self._thread.join()

    def _check_engines(self) -> None:
        pending = self._worker.pending
        if compiling := [name for name, reason in pending.items() if reason == "compiling"]:
            self._health.fault("engines", WARN, f"{COMPILING}: {', '.join(compiling)}")
        elif pending and self._worker.settings.build_engines:
            slow = f"plain torch stands in for these engines: {self._worker.facts['pending']}"
            self._health.fault("engines", WARN, slow)
        else:
            self._health.clear("engines")

    def _note_compiling(self) -> None:
        compiling = "compiling" in self._worker.pending.values()
        if self._compiling and not compiling:  # The frames that were slow until now say nothing.
            self._shedder = Shedder(self._shedder.limit)
        self._compiling = compiling

    def _run(self) -> None:
        while arrival := self.intake.take():
            # A pause of the camera's own is not ours to make up for.
            start, gap = max(arrival.time, self._outputs.last_sent), self._shedder.limit
            if self._is_finishing_a_late_frame():
                # Only briefly: by default, a long stall then still leaves over 10 frames a second.
                self._wait(self._worker.job, start + gap / 4)
                arrival = self.intake.newest(arrival)
            try:
                self._process(arrival, deadline=start + gap - self._outputs.send_seconds)
            except Exception as error:  # No message, however odd, may end the stream.
                self._health.bad_frame(error)

    def _is_finishing_a_late_frame(self) -> bool:
        if not self._worker.ready or self._shedder.shedding:
            return False
        return bool(self._worker.busy_for()) and not self._is_hung()

    def _is_hung(self) -> bool:
        return self._worker.busy_for() > max(HUNG_AFTER_S, self._shedder.limit)

    def _wait(self, job: Future[Any], deadline: float) -> None:
        wait([job, self._closed], deadline - time.monotonic(), FIRST_COMPLETED)

    def _process(self, arrival: Arrival, deadline: float) -> None:
        if arrival.problem:
            self._publish_unknown(arrival)
            return
        if arrival.picture is None:
            frame = self._decoder.decode(arrival.message)
            content = arrival.message.data
        else:
            frame = self._decoder.convert(arrival.picture)
            content = frame.rgb
        result = self._restore(frame, arrival, deadline)
        latency_ms = self._outputs.publish(arrival.message, frame, result, arrival.time)
        self._health.published(result, latency_ms)
        if bits := frame.bit_depth:
            self._health.note("bit_depth", bits, f"16-bit frames are read as having {bits} bits")
        if result.measured and not result.usable:
            self._health.fault("unusable", *summary(result))
        if self._freeze.stood_for(content, arrival.time) >= FROZEN_AFTER_S:
            self._health.fault("frozen", WARN, f"{self._outputs.camera_topic} {FROZEN}")

    def _publish_unknown(self, arrival: Arrival) -> None:
        """Give a packet of video that has no picture its status."""
        self._health.count("undecoded")
        self._health.fault("undecoded", WARN, arrival.problem)
        result = Result.unmeasured(NO_PICTURE.rgb, arrival.problem)
        self._outputs.publish(arrival.message, NO_PICTURE, result, arrival.time)

    def _restore(self, frame: DecodedImage, arrival: Arrival, deadline: float) -> Result:
        if not frame.restorable:
            return Result.unmeasured(frame.rgb, UNKNOWN_DEPTH)
        if not self._worker.ready:
            return Result.unmeasured(frame.rgb, LOADING)
        self._note_compiling()
        if self._is_hung() and not self._compiling:
            self._health.fault("hung", ERROR, f"{HUNG}; frames pass through until it returns")
            return Result.unmeasured(frame.rgb, HUNG)
        if self._worker.busy_for():
            return self._late(frame, arrival)

        watched, shedding = self._outputs.wants_picture(), self._shedder.shedding
        trial = watched and self._shedder.wants_trial(time.monotonic())
        restore = trial or (watched and not shedding)
        job = self._start(frame, arrival, restore)
        if not restore:  # It goes out as it came anyway, so a reading is worth only half the wait.
            deadline -= self._shedder.limit / 2
        if not trial:
            self._wait(job, deadline)
        if trial or not job.done():
            return self._late(frame, arrival)
        if error := job.exception():
            return Result.unmeasured(frame.rgb, f"{FAILED}: {error}")
        if restore or self._worker.settings.bypass:
            return job.result()
        if watched:
            return self._late(frame, arrival)
        return self._as_it_came(frame, arrival, UNWATCHED)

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
        self._note_compiling()
        if self._compiling:
            return self._as_it_came(frame, arrival, COMPILING)
        if not self._shedder.shedding:
            self._health.fault("late", WARN, LATE, log=False)
            return self._as_it_came(frame, arrival, LATE)
        cost = f"a frame takes {self._shedder.cost * 1000:.0f} ms, over twice that"
        remedy = f"Raise it, or {self._speed_advice()}"
        self._health.fault("shedding", WARN, f"{SHEDDING} ({cost}). {remedy}")
        return self._as_it_came(frame, arrival, SHEDDING)

    def _speed_advice(self) -> str:
        facts = self._worker.facts
        if "compiling" in facts["pending"]:
            return "wait until the engines have compiled"
        if facts["pending"] and not self._worker.settings.build_engines:
            return "build the engines with `weather-restore compile --size WxH`"
        return advice.against_overload(self._worker.settings, facts["backend"])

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


def _longest_gap(settings: NodeSettings) -> float:
    """Return the seconds for which restoring may hold up the output."""
    return 2 * settings.max_latency_ms / 1000
