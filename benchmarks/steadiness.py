"""How steady the output of a stream is."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.restorer import Restorer

# The output's mean brightness may move this many times as much as the input's, plus SLACK levels.
ALLOWANCE, SLACK = 1.2, 0.2


@dataclass(frozen=True)
class Steadiness:
    """`flicker` is the mean change of brightness from frame to frame, in grey levels.

    `allowed` is the input's, times the contrast gain and ALLOWANCE, plus SLACK. `frames_over`
    counts the single steps that exceed their own allowance.
    """

    frames: int
    untouched: int
    labels: list[str]
    flicker: float
    allowed: float
    frames_over: int


def steadiness(frames: Iterable[tuple[Pixels, float]], restorer: Restorer) -> Steadiness:
    """Stream frames with their stamps."""
    restorer.reset()
    labels, untouched, means, gains = [], 0, [], []
    for rgb, stamp in frames:
        result = restorer(rgb, stamp)
        labels.append(result.weather.label)
        untouched += np.array_equal(result.image, rgb)
        means.append((rgb.mean(), result.image.mean()))
        gains.append(max(1.0, result.image[::4, ::4].std() / max(rgb[::4, ::4].std(), 1e-6)))
    before, after = np.abs(np.diff(means, axis=0)).T
    allowed = ALLOWANCE * before * gains[1:] + SLACK
    changes = labels[:1] + [new for old, new in pairwise(labels) if new != old]
    over = int((after > allowed).sum())
    return Steadiness(len(labels), untouched, changes, after.mean(), allowed.mean(), over)
