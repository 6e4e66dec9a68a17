"""Measure what restoring does for detectors, beside CLAHE.

    python benchmarks/detection.py DATA [ROW...] [--detectors yolo detr] [--models FOLDER]

DATA holds test/{dawn_fog,visdrone} and detectors/yolov5n.onnx. Detections are cached by the
picture's pixels, so a second run detects only in what the weights changed.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from spoilers import in_patchy_fog, veiled

from ros_weather_restore import Restorer
from ros_weather_restore.evaluation.detection.classes import Classes
from ros_weather_restore.evaluation.detection.detectors import DETR, Detector
from ros_weather_restore.evaluation.detection.labels import coco
from ros_weather_restore.evaluation.detection.loading import load_detector
from ros_weather_restore.evaluation.detection.scores import Scoreboard, interval_text, percent
from ros_weather_restore.evaluation.detection.trials import (
    CLEAR,
    RESTORED,
    UNTOUCHED,
    Trial,
    labelled_frames,
)
from ros_weather_restore.evaluation.tables import progress, table
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.recordings.thinning import spread
from ros_weather_restore.stages.methods.enhancement import equalise_tiles_with_limit
from ros_weather_restore.synthesis import add_weather

Spoiler = Callable[[Pixels, np.random.Generator], Iterator[Pixels]]
"""Yields a still under weather, or a stream whose last frame shows the same view."""

CLASSES = Classes(["vehicle", "person"])
CLAHE_CLIPS = (2, 4)
FALSE_SCORE = 0.5
EVEN_TRANSMISSION = 0.2
HEAVY = {"rain": 0.9, "snow": 0.8}
# Long enough for the weather to be recognised. The steps are fractions of a pixel, as in flight.
STREAM_FRAMES, RATE_HZ, PAN_PIXELS = 24, 30, (3.3, 1.7)


def real_fog(rgb: Pixels, _: np.random.Generator) -> Iterator[Pixels]:
    """Leave the photo as it is."""
    yield rgb


def even_fog(rgb: Pixels, rng: np.random.Generator) -> Iterator[Pixels]:
    """Put one heavy veil over all of it."""
    yield veiled(rgb, EVEN_TRANSMISSION, rng.uniform(185, 240))


def patchy_fog(rgb: Pixels, rng: np.random.Generator) -> Iterator[Pixels]:
    """Put it under heavy fog with thicker and thinner parts."""
    yield in_patchy_fog(rgb, rng)


def panned(kind: str, rgb: Pixels, rng: np.random.Generator) -> Iterator[Pixels]:
    """Pan onto the picture, with the streaks or flakes at new places in each frame."""
    size = rgb.shape[1::-1]
    opacity = add_weather(np.zeros_like(rgb), kind, HEAVY[kind], int(rng.integers(2**31)))
    for frames_left in reversed(range(STREAM_FRAMES)):
        shift = np.column_stack([np.eye(2), np.multiply(PAN_PIXELS, frames_left)])
        view = cv2.warpAffine(rgb, shift, size, None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
        moved = np.roll(opacity, rng.integers(rgb.shape[:2]), (0, 1))
        yield 255 - cv2.multiply(255 - view, 255 - moved, scale=1 / 255)


ROWS: dict[str, tuple[str, Spoiler]] = {
    "real_fog": ("dawn_fog", real_fog),
    "even_fog": ("visdrone", even_fog),
    "patchy_fog": ("visdrone", patchy_fog),
    "rain": ("visdrone", partial(panned, "rain")),
    "snow": ("visdrone", partial(panned, "snow")),
}


def versions(
    row: str, rgb: Pixels, seed: int, restorer: Restorer
) -> tuple[dict[str, Pixels], bool]:
    """Return the picture of each run, and whether a stage ran on the restored one."""
    is_stream = row in HEAVY
    restorer.reset()
    if is_stream:
        restorer.prepare(*rgb.shape[1::-1])
    for number, spoiled in enumerate(ROWS[row][1](rgb, np.random.default_rng(seed))):
        result = restorer(spoiled, 1 + number / RATE_HZ if is_stream else None)
    pictures = {} if row == "real_fog" else {CLEAR: rgb}
    pictures |= {UNTOUCHED: spoiled, RESTORED: result.image}
    for clip in CLAHE_CLIPS:
        pictures[f"CLAHE {clip}"] = equalise_tiles_with_limit(spoiled, clip)
    return pictures, bool(result.applied)


def measure(
    data: Path, row: str, restorer: Restorer, detectors: dict[str, Detector], most: int
) -> dict[str, Trial]:
    """Run each detector on each version of each picture."""
    truth = coco.read_file(data / "test" / ROWS[row][0] / coco.USUAL_NAME)
    truth = replace(truth, pictures=spread(truth.pictures, most))
    trials = {name: Trial() for name in detectors}
    frames = progress(labelled_frames(truth), row, len(truth.pictures))
    for seed, (frame, boxes) in enumerate(frames):
        pictures, restored = versions(row, frame.rgb, seed, restorer)
        for name, detect in detectors.items():
            trials[name].add(boxes, {run: detect(rgb) for run, rgb in pictures.items()})
            trials[name].restored += restored
    return trials


def summary(trial: Trial) -> str:
    """Return a row a run: AP50, its gain, the share of the loss that returns, and false boxes."""
    shown = {box.label for boxes in trial.truth for box in CLASSES(boxes)}
    names = [name for name in CLASSES.chosen if name in shown]  # A few pictures may lack one.
    board, rows = Scoreboard(trial, Classes(names)), []
    false_boxes = board.false_boxes(FALSE_SCORE)
    shares = ["returns"] if CLEAR in trial.runs else []
    for run in trial.runs:
        cells = [run]
        for name in names:
            cells.append(f"{board.matches[name][run].precision()[1]:.1f}")
            if run in (CLEAR, UNTOUCHED):
                cells += [""] * (1 + len(shares))
                continue
            _, ap50 = board.gains(name, run)
            cells.append(f"{ap50.gain:+.1f} ({interval_text(ap50.interval)})")
            cells += [percent(ap50.recovered) for _ in shares]
        rows.append([*cells, f"{false_boxes[run]:.2f}"])
    columns = [title for name in names for title in (f"{name} AP50", "gain", *shares)]
    return table(["", *columns, "false boxes"], rows)


def main() -> None:
    """Print a table for each row and detector."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("data", type=Path)
    add("rows", nargs="*", default=ROWS, help=", ".join(ROWS))
    add("--detectors", nargs="+", default=["yolo", "detr"], help="or any that `eval` takes")
    add("--models", default="")
    add("--set", nargs="+", default=[], metavar="NAME=VALUE", help="other Restorer settings")
    add("--pictures", type=int, default=100, help="the most for a row, spread evenly")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"{min(unknown)} is not one of {', '.join(ROWS)}")
    known = {"yolo": str(arguments.data / "detectors/yolov5n.onnx"), "detr": DETR}
    detectors = {
        name: load_detector(known.get(name, name), remember=True) for name in arguments.detectors
    }
    restorer = Restorer(models=arguments.models, **dict(each.split("=") for each in arguments.set))
    for row in arguments.rows:
        trials = measure(arguments.data, row, restorer, detectors, arguments.pictures)
        for name, trial in trials.items():
            print(f"\n{row}, {name}: {len(trial.truth)} pictures, {trial.restored} restored")
            print(summary(trial), flush=True)


if __name__ == "__main__":
    main()
