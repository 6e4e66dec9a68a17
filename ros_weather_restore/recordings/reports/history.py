"""One camera's weather over a recording, and its worst moments, in bounded memory."""

from collections import Counter
from dataclasses import dataclass

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.messages.topics import GAUGES
from ros_weather_restore.recordings.reports.page import shrunk
from ros_weather_restore.recordings.steps import Outcome
from ros_weather_restore.result import KINDS

MOST_SPANS = 400
MOMENTS_PER_LABEL = 3
MOMENT_SECONDS = 2.0
PICTURE_SIDE = 800
DETAIL_SIZE = (300, 540)
# A moment gives way only to a clearly worse one, so that few frames are ever shrunk.
MARGIN = 0.01


@dataclass(frozen=True)
class Span:
    """Consecutive frames: where they start, and each gauge's lowest and highest reading."""

    start: float
    place: str
    frames: int
    restored: int
    low: tuple[float, ...]
    high: tuple[float, ...]

    def joined(self, later: "Span") -> "Span":
        """Return this span and the next as one."""
        low, high = map(min, self.low, later.low), map(max, self.high, later.high)
        frames, restored = self.frames + later.frames, self.restored + later.restored
        return Span(self.start, self.place, frames, restored, tuple(low), tuple(high))


@dataclass(frozen=True)
class Moment:
    """A frame before and after: shrunk, and for streaks and flakes also its centre at full size."""

    position: float
    place: str
    severity: float
    status: dict[str, str | float]
    pairs: list[tuple[Pixels, Pixels]]


class History:
    """Positions are seconds for a stream, and picture numbers from 0 for stills."""

    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.labels: Counter[str] = Counter()
        self.unusable = 0
        self.timed = False
        self.end = 0.0
        self._span_frames = 1
        self._moments: dict[str, list[Moment]] = {}

    def add(self, outcome: Outcome) -> None:
        """Take in the next frame."""
        frame, result, count = outcome.frame, outcome.result, self.labels.total()
        self.timed = frame.time is not None
        position = count if frame.time is None else frame.time
        step = (position - self.spans[0].start) / count if count else 0
        self.end = position + (step or 1)
        self.labels[result.weather.label] += 1
        self.unusable += not result.usable
        readings = tuple(getattr(result.weather, name) for name in GAUGES)
        span = Span(position, frame.place, 1, bool(result.applied), readings, readings)
        if self.spans and self.spans[-1].frames < self._span_frames:
            span = self.spans.pop().joined(span)
        elif len(self.spans) == MOST_SPANS:
            self.spans = list(map(Span.joined, self.spans[::2], self.spans[1::2]))
            self._span_frames *= 2
        self.spans.append(span)
        by_kind = dict(zip(KINDS, readings, strict=True))
        self._consider(outcome, position, by_kind.get(result.weather.label, max(readings)))

    def moments(self) -> list[Moment]:
        """Return the worst moments of each weather, or the least clear ones if there was none."""
        kinds = [kind for kind in KINDS if kind in self._moments] or list(self._moments)
        moments = [moment for kind in kinds for moment in self._moments[kind]]
        return sorted(moments, key=lambda moment: -moment.severity)

    def _consider(self, outcome: Outcome, position: float, severity: float) -> None:
        label = outcome.result.weather.label
        kept = self._moments.setdefault(label, [])
        rivals = [m for m in kept if self.timed and position - m.position < MOMENT_SECONDS]
        if not rivals and len(kept) == MOMENTS_PER_LABEL:
            rivals = [min(kept, key=lambda moment: moment.severity)]
        if any(severity < rival.severity + MARGIN for rival in rivals):
            return
        before, after = outcome.frame.rgb, outcome.result.image
        pairs = [(shrunk(before, PICTURE_SIDE), shrunk(after, PICTURE_SIDE))]
        if label in ("rain", "snow") and max(before.shape) > PICTURE_SIDE:
            pairs.append((_centre(before), _centre(after)))
        moment = Moment(position, outcome.frame.place, severity, outcome.status(), pairs)
        kept[:] = [*(each for each in kept if not any(each is r for r in rivals)), moment]


def _centre(rgb: Pixels) -> Pixels:
    height, width = DETAIL_SIZE
    top, left = max(rgb.shape[0] - height, 0) // 2, max(rgb.shape[1] - width, 0) // 2
    return rgb[top : top + height, left : left + width].copy()
