"""One camera's weather over a recording, and its worst moments, in bounded memory."""

from collections import Counter
from dataclasses import dataclass, replace

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.imaging.resizing import shrunk
from ros_weather_restore.messages.topics import GAUGES
from ros_weather_restore.recordings.reports.counts import FrameCounts
from ros_weather_restore.recordings.steps import Outcome
from ros_weather_restore.result import KINDS, PARTICLES, UNKNOWN

READINGS = {**dict(zip(KINDS, GAUGES, strict=True)), "visibility": "visibility"}
"""The curves of the chart, each with its field of `Weather`."""
MOST_SPANS = 400
MOMENTS_PER_LABEL = 3
MOMENT_SECONDS = 2.0
PICTURE_SIDE = 800
DETAIL_SIZE = (300, 540)
# A moment gives way only to a clearly worse one, so that few frames are ever shrunk.
MARGIN = 0.01


@dataclass(frozen=True)
class Span:
    """Consecutive frames: where they start, and the lowest and highest of each of `READINGS`."""

    start: float
    place: str
    frames: int
    restored: int
    unusable: int
    unmeasured: int
    low: dict[str, float]
    high: dict[str, float]

    @classmethod
    def of(cls, position: float, outcome: Outcome) -> "Span":
        """Return the span of one frame."""
        result = outcome.result
        readings = {name: getattr(result.weather, field) for name, field in READINGS.items()}
        return cls(
            start=position,
            place=outcome.frame.place,
            frames=1,
            restored=int(bool(result.applied)),
            unusable=int(result.measured and not result.usable),
            unmeasured=int(not result.measured),
            low=readings,
            high=readings,
        )

    def joined(self, later: "Span") -> "Span":
        """Return this span and the next as one."""
        return replace(
            self,
            frames=self.frames + later.frames,
            restored=self.restored + later.restored,
            unusable=self.unusable + later.unusable,
            unmeasured=self.unmeasured + later.unmeasured,
            low={name: min(self.low[name], later.low[name]) for name in READINGS},
            high={name: max(self.high[name], later.high[name]) for name in READINGS},
        )


@dataclass(frozen=True, eq=False)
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
        self.counts = FrameCounts()
        self.labels: Counter[str] = Counter()
        self.least_visibility: float | None = None
        self.timed = False
        self.end = 0.0
        self._span_frames = 1
        self._moments: dict[str, list[Moment]] = {}

    def add(self, outcome: Outcome) -> None:
        """Take in the next frame."""
        frame, result, earlier = outcome.frame, outcome.result, self.labels.total()
        self.timed = frame.time is not None
        position = earlier if frame.time is None else frame.time
        mean_step = (position - self.spans[0].start) / earlier if earlier else 0
        self.end = position + (mean_step or 1)
        self.counts.add(result)
        self.labels[result.weather.label] += 1
        span = Span.of(position, outcome)
        self._append(span)
        if not result.measured:
            return
        visibility = result.weather.visibility
        if self.least_visibility is None or visibility < self.least_visibility:
            self.least_visibility = visibility
        label = result.weather.label
        if label in KINDS:
            severity = span.high[label]
        elif label == UNKNOWN:
            severity = 1 - visibility
        else:
            severity = max(span.high[kind] for kind in KINDS)
        self._consider(outcome, position, severity)

    def moments(self) -> list[Moment]:
        """Return the worst moments of each label, or the least clear ones if all were clear."""
        labels = [label for label in self._moments if label != "clear"] or list(self._moments)
        moments = [moment for label in labels for moment in self._moments[label]]
        return sorted(moments, key=lambda moment: -moment.severity)

    def _append(self, span: Span) -> None:
        """Fill up the last span, and halve the chart's detail whenever it is full."""
        if self.spans and self.spans[-1].frames < self._span_frames:
            span = self.spans.pop().joined(span)
        elif len(self.spans) == MOST_SPANS:
            self.spans = list(map(Span.joined, self.spans[::2], self.spans[1::2]))
            self._span_frames *= 2
        self.spans.append(span)

    def _consider(self, outcome: Outcome, position: float, severity: float) -> None:
        """Keep the frame if it is worse than those near it, or than the mildest of a full list."""
        label = outcome.result.weather.label
        kept = self._moments.setdefault(label, [])
        rivals = [m for m in kept if self.timed and position - m.position < MOMENT_SECONDS]
        if not rivals and len(kept) == MOMENTS_PER_LABEL:
            rivals = [min(kept, key=lambda moment: moment.severity)]
        if any(severity < rival.severity + MARGIN for rival in rivals):
            return
        before, after = outcome.frame.rgb, outcome.result.image
        pairs = [(shrunk(before, PICTURE_SIDE), shrunk(after, PICTURE_SIDE))]
        if label in PARTICLES and max(before.shape) > PICTURE_SIDE:
            pairs.append((_centre(before), _centre(after)))
        for rival in rivals:
            kept.remove(rival)
        kept.append(Moment(position, outcome.frame.place, severity, outcome.status(), pairs))


def _centre(rgb: Pixels) -> Pixels:
    height, width = DETAIL_SIZE
    top, left = max(rgb.shape[0] - height, 0) // 2, max(rgb.shape[1] - width, 0) // 2
    return rgb[top : top + height, left : left + width].copy()
