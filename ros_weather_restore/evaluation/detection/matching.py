"""Which detections restoring kept, gained and lost, with no labels to go by."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ros_weather_restore.evaluation.detection.detectors import Detection

LEAST_OVERLAP = 0.5


@dataclass(frozen=True)
class Change:
    """An object that is "kept", "gained" or "lost". A score is None where nothing was detected."""

    kind: str
    label: str
    box: tuple[float, float, float, float]
    before: float | None
    after: float | None

    @property
    def size(self) -> float:
        """How far the score moved."""
        return abs((self.after or 0) - (self.before or 0))

    @property
    def scores(self) -> str:
        """Both scores, for people."""
        return " to ".join("none" if s is None else f"{s:.2f}" for s in (self.before, self.after))


def changes_between(
    before: Sequence[Detection], after: Sequence[Detection], least_score: float
) -> list[Change]:
    """Return a change for each object that scores `least_score` or more in either picture.

    Two boxes are one object if they share a label and overlap by IoU 0.5. Confident boxes pair
    first, so that a weak duplicate cannot turn a kept object into one gain and one loss.
    """
    overlaps = _overlaps(before, after)
    sure_before, sure_after = ([each.score >= least_score for each in s] for s in (before, after))
    candidates = [
        (sure_before[i] + sure_after[j], before[i].score + after[j].score, overlaps[i, j], i, j)
        for i, j in np.argwhere(overlaps >= LEAST_OVERLAP).tolist()
        if before[i].label == after[j].label
    ]
    candidates.sort(key=lambda c: (c[0], c[2] if c[0] == 2 else c[1]), reverse=True)
    partners: dict[int, int] = {}
    taken = set()
    for *_, i, j in candidates:
        if i not in partners and j not in taken:
            partners[i] = j
            taken.add(j)
    changes = []
    for i, old in enumerate(before):
        new = after[partners[i]] if i in partners else None
        if new and new.score >= least_score:
            kind = "kept" if sure_before[i] else "gained"
            changes.append(Change(kind, new.label, new.box, old.score, new.score))
        elif sure_before[i]:
            changes.append(
                Change("lost", old.label, old.box, old.score, new.score if new else None)
            )
    alone = [new for j, new in enumerate(after) if sure_after[j] and j not in taken]
    return changes + [Change("gained", new.label, new.box, None, new.score) for new in alone]


def _overlaps(rows: Sequence[Detection], columns: Sequence[Detection]) -> NDArray[np.float64]:
    a = np.array([each.box for each in rows], float).reshape(-1, 1, 4)
    b = np.array([each.box for each in columns], float).reshape(1, -1, 4)
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(min=0).prod(axis=-1)
    areas = (a[..., 2:] - a[..., :2]).prod(axis=-1) + (b[..., 2:] - b[..., :2]).prod(axis=-1)
    # Equal boxes are one object even if they have no area.
    return np.where((a == b).all(axis=-1), 1.0, shared / np.maximum(areas - shared, 1e-9))
