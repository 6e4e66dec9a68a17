"""What a soak found for each camera, and whether that is fit to fly."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ros_weather_restore.ros.health import DROPS
from ros_weather_restore.ros.scheduler import FALLBACKS

LEAST_RESTORED = 0.99
LEAST_RATE_HZ = 10


@dataclass(frozen=True)
class CameraReport:
    """One camera. `counts` are the node's own, and the rest is what a subscriber saw.

    `arrivals` are the pictures' times in seconds, while the camera ran from 0 to `seconds`.
    """

    name: str
    seconds: float
    good_in: int
    bad_in: int
    counts: dict[str, int]
    statuses: list[dict[str, str]]
    arrivals: list[float]
    delays_ms: list[float]

    @property
    def restored_share(self) -> float:
        """The share restored where a stage was due. Any frame passed through counts as due."""
        restored = sum(bool(each["applied"]) for each in self.statuses)
        missed = sum(each["skipped"].startswith(FALLBACKS) for each in self.statuses)
        return restored / (restored + missed) if missed else 1.0

    @property
    def slowest_second(self) -> int:
        """The fewest pictures in any one second."""
        times = np.sort(self.arrivals)
        # The emptiest second begins with the run, or just after a picture.
        starts = np.append(0, times[times <= self.seconds - 1])
        ends = np.searchsorted(times, starts + 1, "right")
        return int((ends - np.searchsorted(times, starts, "right")).min())

    @property
    def adds_up(self) -> bool:
        """Whether each frame that was sent reached the subscriber or was counted as dropped."""
        dropped = sum(self.counts[name] for name in DROPS)
        went_out = self.counts["published"] == len(self.arrivals) == len(self.statuses)
        return went_out and self.good_in + self.bad_in == len(self.arrivals) + dropped

    @property
    def passed(self) -> bool:
        """Whether all three hold."""
        steady = self.slowest_second >= LEAST_RATE_HZ
        return self.restored_share >= LEAST_RESTORED and steady and self.adds_up

    def __str__(self) -> str:
        sent, out = self.good_in + self.bad_in, len(self.arrivals)
        outcomes = Counter(
            f"restored: {each['applied']}" if each["applied"] else f"untouched: {each['skipped']}"
            for each in self.statuses
        )
        drops = ", ".join(f"{self.counts[name]} {name}" for name in DROPS)
        dropped = sum(self.counts[name] for name in DROPS)
        delays = np.percentile(self.delays_ms or [0], [50, 99, 100])
        during = sorted(time for time in self.arrivals if time < self.seconds)
        gap_ms = 1000 * np.diff([0, *during, self.seconds]).max()
        checks = {
            f"restored    {self.restored_share:.2%} where a stage was due; at least "
            f"{LEAST_RESTORED:.0%}": self.restored_share >= LEAST_RESTORED,
            f"rate        {self.slowest_second} Hz in the slowest second; at least "
            f"{LEAST_RATE_HZ}": self.slowest_second >= LEAST_RATE_HZ,
            f"counts      {sent} sent; {self.counts['published']} published, {out} arrived, "
            f"{dropped} dropped": self.adds_up,
        }
        lines = [
            f"frames in   {self.good_in} good, {self.bad_in} bad, at {sent / self.seconds:.1f} Hz",
            f"frames out  {out}, at {out / self.seconds:.1f} Hz; longest gap {gap_ms:.0f} ms",
            *(f"            {n} {outcome}" for outcome, n in outcomes.most_common()),
            f"dropped     {drops}",
            "latency     median {:.1f} ms, 99% {:.1f} ms, worst {:.1f} ms".format(*delays),
            *(f"{text}: {'ok' if holds else 'FAIL'}" for text, holds in checks.items()),
        ]
        return "\n  ".join([self.name, *lines])


@dataclass(frozen=True)
class Soak:
    """The outcome. `memory_mb` is the node's process, once a frame."""

    cameras: list[CameraReport]
    memory_mb: list[float]
    peak_mb: float
    exit_code: int

    def __str__(self) -> str:
        fifths = [f"{max(part):.0f}" for part in np.array_split(self.memory_mb, 5) if len(part)]
        memory = f"most in each fifth {', '.join(fifths)} MB; peak {self.peak_mb:.0f} MB"
        lines = [f"memory      {memory}", f"exit code   {self.exit_code}"]
        return "\n".join([*map(str, self.cameras), *lines])
