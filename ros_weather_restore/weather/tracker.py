"""From the networks' readings to a steady decision: smoothing, hysteresis and fades."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from ros_weather_restore.networks.precipitation import FRAMES
from ros_weather_restore.result import KINDS, PARTICLES, UNKNOWN, Weather
from ros_weather_restore.settings import ALLOWED_STAGES, Settings
from ros_weather_restore.weather.clock import share_after
from ros_weather_restore.weather.sight import Sight, SightTracker

# In logits. A kind fires above its threshold, and stops once it is HYSTERESIS below: wide enough
# that readings which scatter by 1.5 around the threshold change the label once at most.
HYSTERESIS = 2.0
# One odd frame counts for no more than this.
LOGIT_LIMIT = 5.0
# Either end of `sensitivity` moves the thresholds by this much, which is 12 times the odds.
SENSITIVITY_REACH = 2.5
# A stage that has barely fired acts gently, and in full from CERTAIN above its threshold.
GENTLEST = 0.25
CERTAIN = 1.0
FADE_SECONDS = 0.4
# Particles go first, since lifting the veil would amplify them.
STAGE_ORDER = ("rain", "snow", "haze")


@dataclass(frozen=True)
class Observation:
    """One reading. The classifier's logits, strengths and thresholds are by kind of weather.

    `compared` says that rain and snow were judged by comparing frames.
    """

    logits: Mapping[str, float]
    strengths: Mapping[str, float]
    thresholds: Mapping[str, float]
    sight: Sight
    compared: bool = False


class Tracker:
    """The weather of one stream. A still is the first frame of a new Tracker."""

    def __init__(self) -> None:
        self._logits = dict.fromkeys(KINDS, 0.0)
        self._margins = dict.fromkeys(KINDS, 0.0)  # how far each logit is over its threshold
        self._strengths = dict.fromkeys(KINDS, 0.0)
        self._firing = dict.fromkeys(KINDS, False)
        self._weights = dict.fromkeys(KINDS, 0.0)
        self._particles: str | None = None
        self._readings = 0
        self._guesses_replaced: tuple[str, ...] = ()
        self._sight = SightTracker()

    def observe(
        self, seen: Observation, elapsed: float, sensitivity: float = Settings.sensitivity
    ) -> None:
        """Take in one reading, `elapsed` seconds after the last."""
        lowering = SENSITIVITY_REACH * (2 * sensitivity - 1)
        self._readings += 1
        first_comparison = seen.compared and self._readings == FRAMES
        self._guesses_replaced = PARTICLES if first_comparison else ()
        for kind in KINDS:
            share = share_after(elapsed)
            if kind in self._guesses_replaced:
                # The first comparison of frames replaces the guess from one frame alone.
                share, self._firing[kind], self._particles = 1, False, None
            threshold = seen.thresholds[kind] - lowering
            # The limits always leave room to fire in full, and to stop.
            highest = max(LOGIT_LIMIT, threshold + HYSTERESIS)
            lowest = min(-LOGIT_LIMIT, threshold - 2 * HYSTERESIS)
            limited = min(max(seen.logits[kind], lowest), highest)
            self._logits[kind] += share * (limited - self._logits[kind])
            self._strengths[kind] += share * (seen.strengths[kind] - self._strengths[kind])
            self._margins[kind] = self._logits[kind] - threshold
            self._firing[kind] = self._margin(kind, holding=self._firing[kind]) > 0
        falling = [kind for kind in PARTICLES if self._firing[kind]]
        self._particles = max(
            falling, key=lambda kind: self._margin(kind, kind == self._particles), default=None
        )
        self._sight.observe(seen.sight, share_after(elapsed))

    def _margin(self, kind: str, holding: bool) -> float:
        if holding:
            return self._margins[kind] + HYSTERESIS
        return self._margins[kind]

    @property
    def unusable(self) -> str:
        """Why nothing can be made out, or "" if something can."""
        return self._sight.unusable

    @property
    def weather(self) -> Weather:
        """The label and the diagnostics."""
        label = self._label()
        return Weather(
            label,
            self._probability(label),
            haze_density=self._sight.veil,
            rain_intensity=self._strengths["rain"],
            snow_intensity=self._strengths["snow"],
            visibility=self._sight.visibility,
        )

    def _label(self) -> str:
        if self._particles:
            return self._particles
        if self._firing["haze"]:
            return "haze"
        # To see nothing is not to see clear air.
        return UNKNOWN if self.unusable else "clear"

    def _probability(self, label: str) -> float:
        """Return the label's share of the odds. Rain and snow exclude each other, and beat haze."""
        if label == UNKNOWN:
            return 0.0
        odds = {kind: math.exp(logit) for kind, logit in self._logits.items()}
        all_cases = 1 + odds["rain"] + odds["snow"]
        if label in PARTICLES:
            return odds[label] / all_cases
        hazy = odds["haze"] / (1 + odds["haze"])
        return (hazy if label == "haze" else 1 - hazy) / all_cases

    def stages(self, mode: str, elapsed: float) -> dict[str, float]:
        """Return the stages to run under the `weather` setting `mode`, with weights in (0, 1]."""
        most = elapsed / FADE_SECONDS
        for kind, weight in self._weights.items():
            if kind in ALLOWED_STAGES[mode]:
                target = self._target_weight(kind, mode)
                if kind in self._guesses_replaced:
                    self._weights[kind] = target  # A wrong guess is not worth a fade.
                else:
                    self._weights[kind] = min(max(target, weight - most), weight + most)
            else:
                self._weights[kind] = 0  # The user ruled it out, and that takes no fade.
        return {kind: self._weights[kind] for kind in STAGE_ORDER if self._weights[kind] > 1e-6}

    def _target_weight(self, kind: str, mode: str) -> float:
        if self.unusable:
            return 0.0
        if kind == mode:  # The user named this weather.
            return 1.0
        if kind == self._particles or (kind == "haze" and self._firing["haze"]):
            return min(1, max(GENTLEST, self._margins[kind] / CERTAIN))
        return 0.0
