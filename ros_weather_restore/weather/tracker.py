"""From the classifier's outputs to a steady decision: smoothing, hysteresis and fades."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ros_weather_restore.result import KINDS, Weather

# In logits. An output fires above its threshold, and stops once it is HYSTERESIS below.
THRESHOLDS = {"haze": 1.5, "rain": -1.0, "snow": -0.5}
HYSTERESIS = 2.0
LOGIT_LIMIT = 5.0
# A stage that has barely fired acts gently, and in full from this far above its threshold.
GENTLEST = 0.25
CERTAIN = 1.5

SMOOTHING_SECONDS = 0.3
FADE_SECONDS = 0.4
JUMP_SECONDS = 2.0
USUAL_INTERVAL = 1 / 30

# In grey levels of the thumbnail. A stream must be RECOVERY times better to be usable again.
DARKEST = 20.0
FAINTEST_DETAIL = 1.2
RECOVERY = 1.25
# Low contrast with nothing this bright is night, and removing a veil would only darken it.
DIMMEST_AIRLIGHT = 64.0
TOO_DARK = "the scene is too dark to see in"
TOO_DENSE = "the fog is too dense to see in"


@dataclass(frozen=True)
class Observation:
    """One reading: logits and strengths in the order of KINDS, and the thumbnail's visibility."""

    logits: Sequence[float]
    strengths: Sequence[float]
    brightness: float
    detail: float


def share_after(seconds: float) -> float:
    """Return how far a smoothed value moves toward a new one in this time."""
    return 1 - math.exp(-seconds / SMOOTHING_SECONDS)


class Clock:
    """Turns stamps into intervals, whatever the stamps do."""

    def __init__(self) -> None:
        self._stamp: float | None = None
        self._interval = USUAL_INTERVAL

    def elapsed(self, stamp: float) -> float:
        """Return the seconds since the last frame; infinity for the first, and after a jump.

        A stamp that is zero, repeats or steps back a little counts as the last good interval.
        """
        previous = self._stamp
        if previous is not None and (stamp == 0 or not math.isfinite(stamp)):
            return self._interval
        self._stamp = stamp
        if previous is None or not abs(stamp - previous) <= JUMP_SECONDS:
            return math.inf
        if stamp > previous:
            self._interval = stamp - previous
        return self._interval


class Tracker:
    """The weather of one stream. A still is the first frame of a new Tracker."""

    def __init__(self) -> None:
        self._logits = dict.fromkeys(KINDS, 0.0)
        self._strengths = dict.fromkeys(KINDS, 0.0)
        self._firing = dict.fromkeys(KINDS, False)
        self._weights = dict.fromkeys(KINDS, 0.0)
        self._particles: str | None = None
        self.unusable = ""

    def observe(self, seen: Observation, elapsed: float, mode: str) -> None:
        """Take in one reading, under the `weather` setting `mode`."""
        share = share_after(elapsed)
        for kind, logit, strength in zip(KINDS, seen.logits, seen.strengths, strict=True):
            if kind == "haze" and seen.brightness < DIMMEST_AIRLIGHT:
                logit, strength = -LOGIT_LIMIT, 0.0
            limited = min(max(logit, -LOGIT_LIMIT), LOGIT_LIMIT)
            self._logits[kind] += share * (limited - self._logits[kind])
            self._strengths[kind] += share * (strength - self._strengths[kind])
            self._firing[kind] = self._standing(kind, self._firing[kind]) > 0
        falling = [kind for kind in ("rain", "snow") if self._firing[kind]]
        self._particles = max(
            falling, key=lambda kind: self._standing(kind, kind == self._particles), default=None
        )
        margin = RECOVERY if self.unusable else 1
        foggy = self._firing["haze"] or mode == "haze"
        dense = foggy and seen.detail < FAINTEST_DETAIL * margin
        self.unusable = TOO_DARK if seen.brightness < DARKEST * margin else TOO_DENSE * dense

    def _standing(self, kind: str, holding: bool) -> float:
        return self._logits[kind] - THRESHOLDS[kind] + HYSTERESIS * holding

    @property
    def weather(self) -> Weather:
        """The label and the three diagnostics."""
        label = self._particles or ("haze" if self._firing["haze"] else "clear")
        odds = {kind: math.exp(logit) for kind, logit in self._logits.items()}
        confidence = odds.get(label, 1) / (1 + odds.get(label, max(odds.values())))
        return Weather(label, confidence, *self._strengths.values())

    def stages(self, mode: str, elapsed: float) -> dict[str, float]:
        """Return the stages to run, in order, each with its weight in (0, 1]."""
        fired = {"haze" if self._firing["haze"] else None}
        if mode == "auto":
            fired.add(self._particles)
        for kind in KINDS:
            certainty = min(1, max(GENTLEST, self._standing(kind, False) / CERTAIN))
            goal = 0 if self.unusable else 1 if kind == mode else certainty * (kind in fired)
            most, weight = elapsed / FADE_SECONDS, self._weights[kind]
            self._weights[kind] = min(max(goal, weight - most), weight + most)
            if mode not in ("auto", kind) and (mode == "off" or kind != "haze"):
                self._weights[kind] = 0  # The user ruled it out, and that takes no fade.
        order = ("rain", "snow", "haze")
        return {kind: self._weights[kind] for kind in order if self._weights[kind] > 1e-6}
