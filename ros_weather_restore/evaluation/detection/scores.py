"""Does restoring help a detector? Each run's average precision, and its gain on the untouched."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ros_weather_restore.errors import DataError
from ros_weather_restore.evaluation.detection.boxes import Groups, Matches
from ros_weather_restore.evaluation.detection.classes import VEHICLES, Classes
from ros_weather_restore.evaluation.detection.detectors import DetectorError
from ros_weather_restore.evaluation.detection.trials import CLEAR, RESTORED, UNTOUCHED, Trial
from ros_weather_restore.evaluation.tables import table

MEAN = "mean of classes"
MEASURES = ("AP", "AP50")
RESAMPLES = 1000
PERSON_HEIGHTS = (0, 16, 32, 96, float("inf"))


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
    interval: tuple[float, float] | None
    lost: float | None
    recovered: float | None


class Scoreboard:
    """A trial's runs, matched to its truth for each row of classes. The last row is MEAN."""

    def __init__(self, trial: Trial, classes: Classes) -> None:
        self._moments = trial.moments
        truth = [classes(boxes) for boxes in trial.truth]
        runs = {run: [classes(found) for found in each] for run, each in trial.runs.items()}
        labelled = sorted({box.label for boxes in truth for box in boxes if not box.ignored})
        _check_names(trial, classes, labelled)
        self.matches = {
            row: {run: Matches(truth, found, groups) for run, found in runs.items()}
            for row, groups in _rows(classes, labelled).items()
        }
        detected = {box.label for run in runs.values() for found in run for box in found}
        self.undetected = [name for name in labelled if name not in detected]

    def gains(self, row: str, run: str = RESTORED) -> list[Gain]:
        """Return what a run gains on the untouched pictures, in each of the MEASURES."""
        runs, gains = self.matches[row], []
        for index, interval in enumerate(self._intervals(runs[run], runs[UNTOUCHED])):
            points = {name: float(matches.precision()[index]) for name, matches in runs.items()}
            gain = points[run] - points[UNTOUCHED]
            loss = points.get(CLEAR, 0) - points[UNTOUCHED]
            lost = recovered = None
            if loss > 0:
                lost, recovered = loss / points[CLEAR], gain / loss
            gains.append(Gain(row, MEASURES[index], points, gain, interval, lost, recovered))
        return gains

    def false_boxes(self, min_score: float) -> dict[str, float]:
        """Return each run's confident detections a picture that match nothing."""
        runs, pictures = self.matches[MEAN], len(self._moments)
        return {run: matches.false_boxes(min_score) / pictures for run, matches in runs.items()}

    def people(self, min_score: float) -> dict[str, dict[str, int]]:
        """Count, by box height, the `labelled` people and those found in each run."""
        people: dict[str, dict[str, int]] = {}
        for run, matches in self.matches.get("person", {}).items():
            heights = matches.heights_found(min_score)
            for low, high in pairwise(PERSON_HEIGHTS):
                size = f"{low} to {high}" if np.isfinite(high) else f"{low} or more"
                if found := [hit for tall, hit in heights if low <= tall < high]:
                    people.setdefault(size, {"labelled": len(found)})[run] = sum(found)
        return people

    def _intervals(self, after: Matches, before: Matches) -> list[tuple[float, float] | None]:
        """Score both runs on the same resamples, so that the pictures' own difficulty cancels."""
        numbers = {moment: number for number, moment in enumerate(dict.fromkeys(self._moments))}
        count = len(numbers)
        if count < 2:
            return [None] * len(MEASURES)
        draws = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES)
        draws = draws[:, [numbers[moment] for moment in self._moments]]
        differences = after.resampled(draws) - before.resampled(draws)
        lows, highs = np.nanpercentile(differences, [2.5, 97.5], axis=0).tolist()
        return list(zip(lows, highs, strict=True))


@dataclass(frozen=True)
class DetectionScores:
    """All that `eval` says of a detector. `labels` is where the truth came from."""

    labels: str
    pictures: int
    restored: int
    gains: list[Gain]
    least_score: float
    false_boxes: dict[str, float]
    people: dict[str, dict[str, int]]
    undetected: list[str]

    def __str__(self) -> str:
        runs = list(self.gains[0].points)
        shares = ["lost", "recovered"] if CLEAR in runs else []
        rows = (
            [each.classes, each.measure, *(f"{points:.1f}" for points in each.points.values())]
            + [f"{each.gain:+.1f}", interval_text(each.interval)]
            + [percent(getattr(each, share)) for share in shares]
            for each in self.gains
        )
        false = ", ".join(f"{count:.2f} {run}" for run, count in self.false_boxes.items())
        lines = [
            f"{self.pictures} pictures, {self.restored} of them restored; labels: {self.labels}",
            table(["classes", "measure", *runs, "gain", "95% interval", *shares], rows),
            f"false boxes a picture, at score {self.least_score:g}: {false}",
        ]
        if self.undetected:
            lines.append(f"never detected, so 0 in the mean: {', '.join(self.undetected)}")
        if self.people:
            recalls = (
                [size, row["labelled"], *(percent(row[run] / row["labelled"]) for run in runs)]
                for size, row in self.people.items()
            )
            lines.append(f"\nperson recall at score {self.least_score:g} and IoU 0.5")
            lines.append(table(["height px", "people", *runs], recalls))
        return "\n".join(lines)


def score_trial(
    trial: Trial, classes: Classes, labels: str, min_score: float = 0.5
) -> DetectionScores:
    """Score the restored run against the untouched one."""
    board = Scoreboard(trial, classes)
    return DetectionScores(
        labels=labels,
        pictures=len(trial.truth),
        restored=trial.restored,
        gains=[gain for row in board.matches for gain in board.gains(row)],
        least_score=min_score,
        false_boxes=board.false_boxes(min_score),
        people=board.people(min_score),
        undetected=board.undetected,
    )


def interval_text(interval: tuple[float, float] | None) -> str:
    """Return an interval as a table shows it."""
    return "{:+.1f} to {:+.1f}".format(*interval) if interval else "-"


def percent(share: float | None) -> str:
    """Return a share as a table shows it."""
    return "-" if share is None else f"{share:.0%}"


def _rows(classes: Classes, labelled: list[str]) -> dict[str, Groups]:
    rows: dict[str, Groups] = {name: [[name]] for name in classes.chosen}
    if not classes.chosen:
        if set(VEHICLES) & set(labelled):
            rows["vehicle"] = [VEHICLES]
        if "person" in labelled:
            rows["person"] = [["person"]]
    rows[MEAN] = [[name] for name in labelled]
    return rows


def _check_names(trial: Trial, classes: Classes, labelled: list[str]) -> None:
    """Refuse names that cannot meet, which would all score 0."""
    true = sorted({box.label for boxes in trial.truth for box in boxes if not box.ignored})
    if not true:
        raise DataError(
            "the detector is sure of no object in the clear frames, so there is nothing to lose. "
            "Use footage that shows its classes."
        )
    for name in classes.chosen:
        if name not in labelled:
            raise DataError(f"--classes: no box is a {name!r}. There are: {', '.join(true)}.")
    seen = {box.label for run in trial.runs.values() for found in run for box in found}
    meant = {classes.class_of(label) for label in seen}
    scored = {name for groups in _rows(classes, labelled).values() for g in groups for name in g}
    if seen and meant.isdisjoint(scored):
        raise DetectorError(
            f"the detector's labels ({', '.join(sorted(seen)[:8])}) are none of the classes "
            f"({', '.join(labelled)}). Say which are the same, as in "
            f"--classes '{labelled[0]}={min(seen)}'."
        )
