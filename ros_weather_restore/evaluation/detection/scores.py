"""Does restoring help a detector? Untouched against restored, on labelled pictures."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from ros_weather_restore.evaluation.detection.boxes import Floats, GroundTruth, Groups, Matches
from ros_weather_restore.evaluation.detection.detectors import Detection, Detector, DetectorError
from ros_weather_restore.evaluation.tables import progress, table
from ros_weather_restore.recordings.pictures.reader import read_picture
from ros_weather_restore.restorer import Restorer

VEHICLES = ("car", "bus", "truck")
RESAMPLES = 1000
PERSON_HEIGHTS = (0, 16, 32, 96, float("inf"))

Runs = dict[str, list[list[Detection]]]
"""The detections of every picture: `untouched`, `restored` and, under added weather, `clear`."""


@dataclass(frozen=True)
class Gain:
    """One measure in points. `interval` holds 95% of the gain's paired bootstrap.

    Under added weather, `lost` is the share of the clear score that the weather cost, and
    `recovered` the share of that loss that restoring brought back.
    """

    classes: str
    measure: str
    points: dict[str, float]
    gain: float
    interval: tuple[float, float]
    lost: float | None
    recovered: float | None


@dataclass(frozen=True)
class DetectionScores:
    """`people` counts, by box height, the `labelled` people and those found in each run."""

    pictures: int
    restored: int
    gains: list[Gain]
    least_score: float
    people: dict[str, dict[str, int]]

    def __str__(self) -> str:
        runs = list(self.gains[0].points)
        shares = ["lost", "recovered"] if "clear" in runs else []
        rows = (
            [each.classes, each.measure, *(f"{points:.1f}" for points in each.points.values())]
            + [f"{each.gain:+.1f}", "{:+.1f} to {:+.1f}".format(*each.interval)]
            + [_percent(getattr(each, share)) for share in shares]
            for each in self.gains
        )
        lines = [
            f"{self.pictures} pictures, {self.restored} of them restored",
            table(["classes", "measure", *runs, "gain", "95% interval", *shares], rows),
        ]
        if self.people:
            recalls = (
                [size, row["labelled"], *(_percent(row[run] / row["labelled"]) for run in runs)]
                for size, row in self.people.items()
            )
            lines.append(f"\nperson recall at score {self.least_score:g} and IoU 0.5")
            lines.append(table(["height px", "people", *runs], recalls))
        return "\n".join(lines)


def score_detector(
    boxes: Path,
    restorer: Restorer,
    detect: Detector,
    added: tuple[str, float] | None = None,
    least_score: float = 0.5,
) -> DetectionScores:
    """Score the pictures of a COCO file. `added` is a kind and strength of synthetic weather."""
    truth = GroundTruth(boxes)
    runs: Runs = defaultdict(list)
    restored = 0
    for seed, file in enumerate(progress(truth.files, "detecting")):
        picture = read_picture(file)
        if added:
            from ros_weather_restore.synthesis import add_weather

            runs["clear"].append(detect(picture))
            picture = add_weather(picture, *added, seed)
        result = restorer(picture)
        runs["untouched"].append(detect(picture))
        runs["restored"].append(detect(result.image) if result.applied else runs["untouched"][-1])
        restored += bool(result.applied)
    _check_labels(truth, runs)

    rows: dict[str, Groups] = {}
    if set(VEHICLES) & set(truth.labelled):
        rows["vehicle"] = [VEHICLES]
    if "person" in truth.labelled:
        rows["person"] = [["person"]]
    rows["mean of classes"] = [[name] for name in truth.labelled]
    matches = {
        row: {run: Matches(truth, found, groups) for run, found in runs.items()}
        for row, groups in rows.items()
    }
    count = len(truth.files)
    gains = [gain for row in rows for gain in _gains(row, matches[row], count)]
    people = _people(matches.get("person", {}), least_score)
    return DetectionScores(count, restored, gains, least_score, people)


def _check_labels(truth: GroundTruth, runs: Runs) -> None:
    seen = {truth.name_of(each) for run in runs.values() for found in run for each in found}
    if seen and seen.isdisjoint(truth.classes.values()):
        raise DetectorError(
            f"the detector's labels ({', '.join(sorted(seen)[:5])}) are none of the classes "
            f"({', '.join(truth.labelled)}). Return those names, or their category ids."
        )


def _gains(classes: str, runs: dict[str, Matches], pictures: int) -> list[Gain]:
    # Both runs are scored on the same resamples, so the pictures' own difficulty cancels.
    draws = np.random.default_rng(0).multinomial(pictures, [1 / pictures] * pictures, RESAMPLES)
    differences: Floats = runs["restored"].resampled(draws) - runs["untouched"].resampled(draws)
    gains = []
    for index, measure in enumerate(("AP", "AP50")):
        points = {run: float(matches.precision()[index]) for run, matches in runs.items()}
        gain = points["restored"] - points["untouched"]
        low, high = np.nanpercentile(differences[:, index], [2.5, 97.5]).tolist()
        loss = points.get("clear", 0) - points["untouched"]
        lost = recovered = None
        if loss > 0:
            lost, recovered = loss / points["clear"], gain / loss
        gains.append(Gain(classes, measure, points, gain, (low, high), lost, recovered))
    return gains


def _people(runs: dict[str, Matches], least_score: float) -> dict[str, dict[str, int]]:
    people: dict[str, dict[str, int]] = {}
    for low, high in pairwise(PERSON_HEIGHTS):
        size = f"{low} to {high}" if np.isfinite(high) else f"{low} or more"
        for run, matches in runs.items():
            found = [hit for tall, hit in matches.heights_found(least_score) if low <= tall < high]
            if found:
                people.setdefault(size, {"labelled": len(found)})[run] = sum(found)
    return people


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"
