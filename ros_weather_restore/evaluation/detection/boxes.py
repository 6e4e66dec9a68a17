"""Average precision against true boxes, for the whole set and for resamples of it."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ros_weather_restore.evaluation.detection.detectors import Detection
from ros_weather_restore.evaluation.detection.labels.truth import TrueBox
from ros_weather_restore.system.extras import needs

with needs("evaluation"):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

Floats = NDArray[np.float64]
Truth = Sequence[Sequence[TrueBox]]
"""The objects of each picture."""
Groups = Sequence[Sequence[str]]
"""Each inner sequence of class names counts as one class."""


class Matches:
    """One run's detections, a list a picture, matched to the truth by pycocotools."""

    def __init__(self, truth: Truth, found: Sequence[Sequence[Detection]], groups: Groups) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            sets = _coco(truth, groups), _coco(found, groups)
            self._coco = COCOeval(*sets, iouType="bbox")
            self._coco.params.areaRng, self._coco.params.maxDets = [[0, np.inf]], [100]
            self._coco.evaluate()
            self._coco.accumulate()
        self._records = [record for record in self._coco.evalImgs if record]
        self._groups = len(groups)

    def precision(self) -> Floats:
        """Return AP and AP50, in points."""
        curves = self._coco.eval["precision"]
        return 100 * np.array([curves.mean(), curves[0].mean()])

    def resampled(self, draws: NDArray[np.int64]) -> Floats:
        """Return (R, 2) AP and AP50 when picture p is drawn `draws[r, p]` times.

        This is pycocotools' accumulation with weights, which takes a minute in its own loops.
        A resample that holds no box of any group gives NaN.
        """
        areas = np.array([self._areas(group, draws) for group in range(self._groups)])
        with np.errstate(invalid="ignore"):
            means = np.nansum(areas, axis=0) / np.isfinite(areas).sum(axis=0)
        return 100 * np.stack([means.mean(axis=1), means[:, 0]], axis=1)

    def heights_found(self, min_score: float) -> list[tuple[float, bool]]:
        """Return each true box's height, and whether a detection overlaps it by IoU 0.5."""
        truths, predictions = self._coco.cocoGt.anns, self._coco.cocoDt.anns
        return [
            (truths[box]["bbox"][3], bool(match) and predictions[int(match)]["score"] >= min_score)
            for record in self._records
            for box, match in zip(record["gtIds"], record["gtMatches"][0], strict=True)
            if not truths[box]["iscrowd"]
        ]

    def false_boxes(self, min_score: float) -> int:
        """Count the detections of that score or more that overlap no true box by IoU 0.5."""
        return sum(
            score >= min_score and not match
            for record in self._records
            for score, match in zip(record["dtScores"], record["dtMatches"][0], strict=True)
        )

    def _areas(self, group: int, draws: NDArray[np.int64]) -> Floats:
        """Return the area under the precision curve, for each resample and IoU threshold."""
        records = [record for record in self._records if record["category_id"] == group]
        joined = {
            key: np.concatenate([record[key] for record in records], axis=-1)
            for key in ("dtScores", "dtMatches", "dtIgnore")
        }
        pictures = [record["image_id"] for record in records]
        order = np.argsort(-joined["dtScores"], kind="stable")
        owners = np.repeat(pictures, [len(record["dtIds"]) for record in records])[order]
        counted = ~joined["dtIgnore"].astype(bool)[:, order]
        hits = (joined["dtMatches"][:, order] > 0) & counted
        boxes = draws[:, pictures] @ [np.sum(record["gtIgnore"] == 0) for record in records]

        areas = np.full((len(draws), len(hits)), np.nan)
        for index in np.flatnonzero(boxes):
            weights = draws[index, owners]
            tried = np.cumsum(counted * weights, axis=1)
            for threshold, hit in enumerate(hits):
                right = np.cumsum(weights[hit])
                precision = np.append(right / np.maximum(tried[threshold, hit], 1), 0)
                envelope = np.maximum.accumulate(precision[::-1])[::-1]
                steps = np.searchsorted(right / boxes[index], self._coco.params.recThrs)
                areas[index, threshold] = envelope[steps].mean()
        return areas


def _coco(pictures: Sequence[Sequence[Detection]], groups: Groups) -> Any:
    group_of = {name: number for number, names in enumerate(groups) for name in names}
    rows = [
        {
            "image_id": number,
            "category_id": group_of[each.label],
            "bbox": each.xywh,
            "area": each.xywh[2] * each.xywh[3],
            "score": each.score,
            "iscrowd": isinstance(each, TrueBox) and each.ignored,
        }
        for number, boxes in enumerate(pictures)
        for each in boxes
        if each.label in group_of
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": number} for number in range(len(pictures))],
        "categories": [{"id": number} for number in range(len(groups))],
        "annotations": [row | {"id": number} for number, row in enumerate(rows, start=1)],
    }
    coco.createIndex()
    return coco
