"""Follow objects from frame to frame, to tell those that last from boxes that flicker."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from ros_weather_restore.evaluation.detection.matching import Change, best_pairs
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.recordings.frames import Frame

# A track lasts if it is detected in this many frames, over this time.
FEWEST_FRAMES, LASTING_SECONDS = 3, 0.5
# It ends when it has been missed in this many frames, and for this time.
MOST_MISSES, GAP_SECONDS = 2, 0.25
MOST_GROWTH = 2.0
THUMBNAIL = (256, 192)
CLOCK_TOLERANCE = 1e-6


@dataclass
class Track:
    """One object. `times` has when it was detected, by the kind of change in that frame."""

    number: int
    label: str
    place: str
    box: NDArray[np.float64]
    last_time: float | None = None
    misses: int = 0
    drift: NDArray[np.float64] = field(default_factory=lambda: np.zeros(2))
    """How far the whole picture has moved since it was last seen."""
    times: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    @property
    def kind(self) -> str:
        """It lasts in both versions ("kept"), in one ("gained", "lost"), or is "brief"."""
        if self.last_time is None:  # A still has only the one box.
            return next(kind for kind, times in self.times.items() if times)
        before, after = (_lasts(self.times["kept"] + self.times[k]) for k in ("lost", "gained"))
        if before:
            return "kept" if after else "lost"
        return "gained" if after else "brief"

    def distance(self, change: Change) -> float:
        """Return how far a box is from here, in the object's own lengths."""
        box = np.reshape(change.box, (2, 2))
        lengths = [max(np.ptp(each, axis=0).max(), 1) for each in (self.box, box)]
        if change.label != self.label or max(lengths) > MOST_GROWTH * min(lengths):
            return np.inf
        step = box.mean(axis=0) - self.box.mean(axis=0)
        # It stands on the ground, or the camera follows it.
        return float(min(np.hypot(*(step - self.drift)), np.hypot(*step)) / max(lengths))


class Linker:
    """Links one camera's objects into tracks, which it numbers from `numbers`."""

    def __init__(self, numbers: Iterator[int]) -> None:
        self._numbers = numbers
        self._open: list[Track] = []
        self._thumbnail: NDArray[np.float32] | None = None

    def link(self, changes: Sequence[Change], frame: Frame) -> list[Track]:
        """Return the track of each of a frame's objects."""
        time = frame.time
        shift = self._shift(frame.rgb)
        for track in self._open:
            track.drift = track.drift + shift
            track.misses += 1
        near = [
            (-distance, index, number)
            for index, change in enumerate(changes)
            for number, track in enumerate(self._open)
            if (distance := track.distance(change)) <= 1
        ]
        partners, tracks = best_pairs(near), []
        for index, change in enumerate(changes):
            box = np.reshape(change.box, (2, 2))
            if index in partners:
                track = self._open[partners[index]]
            else:
                track = Track(next(self._numbers), change.label, frame.place, box)
                self._open.append(track)
            track.box, track.drift, track.misses, track.last_time = box, np.zeros(2), 0, time
            track.times[change.kind].append(time or 0.0)
            tracks.append(track)
        return tracks

    def ended(self, time: float | None) -> list[Track]:
        """Take out the tracks that are over by `time`: with None, as after a still, all."""
        ended = [track for track in self._open if not _goes_on(track, time)]
        self._open = [track for track in self._open if _goes_on(track, time)]
        return ended

    def _shift(self, rgb: Pixels) -> NDArray[np.float64]:
        """Return by how many pixels the picture moved since the last one."""
        small = cv2.resize(rgb, THUMBNAIL, interpolation=cv2.INTER_AREA)
        grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float32)
        previous, self._thumbnail = self._thumbnail, grey
        if previous is None:
            return np.zeros(2)
        shift, _ = cv2.phaseCorrelate(previous, grey)
        return np.array(shift) * rgb.shape[1::-1] / THUMBNAIL


def _lasts(times: list[float]) -> bool:
    if len(times) < FEWEST_FRAMES:
        return False
    return max(times) - min(times) > LASTING_SECONDS - CLOCK_TOLERANCE


def _goes_on(track: Track, time: float | None) -> bool:
    if time is None or track.last_time is None:
        return False
    return track.misses < MOST_MISSES or time - track.last_time < GAP_SECONDS
