"""Which detections restoring kept, gained and lost, with no labels to go by."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from operator import itemgetter
from typing import Any

from ros_weather_restore.evaluation.detection.detectors import Detection
from ros_weather_restore.system.extras import needs

MIN_IOU = 0.5  # As for AP50.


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
    before: Sequence[Detection], after: Sequence[Detection], min_score: float
) -> list[Change]:
    """Return a change for each object that scores `min_score` or more in either picture.

    Two boxes are one object if they share a label and overlap by IoU 0.5. Confident boxes pair
    first, so that a weak duplicate cannot turn a kept object into one gain and one loss.
    """
    partners = _pair(before, after, min_score)
    changes = []
    for index, old in enumerate(before):
        new = after[partners[index]] if index in partners else None
        if new and new.score >= min_score:
            kind = "kept" if old.score >= min_score else "gained"
            changes.append(Change(kind, new.label, new.box, old.score, new.score))
        elif old.score >= min_score:
            score_after = new.score if new else None
            changes.append(Change("lost", old.label, old.box, old.score, score_after))
    for index, new in enumerate(after):
        if new.score >= min_score and index not in partners.values():
            changes.append(Change("gained", new.label, new.box, None, new.score))
    return changes


def _pair(
    before: Sequence[Detection], after: Sequence[Detection], min_score: float
) -> dict[int, int]:
    """Return the index in `after` of each box of `before` that has one."""
    if not before or not after:
        return {}
    with needs("evaluation"):  # Not at the top, so that `eval --help` needs no extra.
        from pycocotools import mask

    ious = mask.iou([each.xywh for each in before], [each.xywh for each in after], [0] * len(after))
    candidates = []
    for (i, old), (j, new) in product(enumerate(before), enumerate(after)):
        iou = 1.0 if old.box == new.box else ious[i, j]  # Equal boxes may have no area.
        if old.label == new.label and iou >= MIN_IOU:
            confident = sum(each.score >= min_score for each in (old, new))
            tie_break = iou if confident == 2 else old.score + new.score
            candidates.append(((confident, tie_break), i, j))
    return best_pairs(candidates)


def best_pairs(candidates: Iterable[tuple[Any, int, int]]) -> dict[int, int]:
    """Choose greedily among (merit, i, j), so that no i and no j is used twice."""
    partners: dict[int, int] = {}
    for _, i, j in sorted(candidates, key=itemgetter(0), reverse=True):
        if i not in partners and j not in partners.values():
            partners[i] = j
    return partners
