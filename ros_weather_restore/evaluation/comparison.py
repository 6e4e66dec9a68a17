"""Run several stages on the same pictures: their quality, their time and their look."""

import contextlib
import statistics
import timeit
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from ros_weather_restore.errors import BackendError, DataError
from ros_weather_restore.evaluation.detection.classes import Classes
from ros_weather_restore.evaluation.detection.detectors import Detector
from ros_weather_restore.evaluation.detection.scores import MEAN, Scoreboard, interval_text
from ros_weather_restore.evaluation.detection.trials import UNTOUCHED, Trial
from ros_weather_restore.evaluation.fog import fog_density
from ros_weather_restore.evaluation.metrics import Fidelity, channels_for, fidelity
from ros_weather_restore.evaluation.samples import Samples
from ros_weather_restore.evaluation.tables import progress, table
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.imaging.resizing import scaled
from ros_weather_restore.recordings.thinning import spread
from ros_weather_restore.restorer import Restorer

REFERENCE = "reference"
TIMED_RUNS = 7
PICTURES_SHOWN = 3
TILE_SIDE = 400


@dataclass(frozen=True)
class DetectionRow:
    """A method's AP over all classes, its gain's 95% interval, and AP50 by row of classes."""

    ap: float
    interval: tuple[float, float] | None
    ap50: dict[str, float]

    def cells(self) -> dict[str, str]:
        """Return the scores by their columns' titles."""
        cells = {"AP": f"{self.ap:.1f}", "gain, 95% interval": interval_text(self.interval)}
        return cells | {f"AP50 {name}": f"{points:.1f}" for name, points in self.ap50.items()}


@dataclass(frozen=True)
class Row:
    """A method's means over the pictures. `milliseconds` is None for the untouched input."""

    fidelity: Fidelity | None
    fog_density: float
    milliseconds: float | None
    detection: DetectionRow | None = None


@dataclass(frozen=True)
class Comparison:
    """The rows, and for a few pictures each method's output as a captioned tile."""

    weather: str
    backend: str
    pictures: int
    timed_size: tuple[int, int]
    rows: dict[str, Row]
    tiles: dict[str, list[tuple[str, Pixels]]]

    def __str__(self) -> str:
        paired = self.rows[UNTOUCHED].fidelity is not None
        fidelity_columns = ["PSNR dB", "SSIM", "CIEDE2000"] if paired else []
        detection = self.rows[UNTOUCHED].detection
        detection_columns = list(detection.cells()) if detection else []
        header = ["method", *detection_columns, *fidelity_columns, "fog density", "ms"]
        rows = (
            [
                name,
                *(row.detection.cells().values() if row.detection else []),
                *(row.fidelity.cells() if row.fidelity else []),
                f"{row.fog_density:.2f}",
                "-" if row.milliseconds is None else f"{row.milliseconds:.1f}",
            ]
            for name, row in self.rows.items()
        )
        notes = ["1 picture" if self.pictures == 1 else f"{self.pictures} pictures"]
        if paired:
            notes.append(f"PSNR and SSIM on {channels_for(self.weather)}")
        notes.append("ms at {}x{} on {}".format(*self.timed_size, self.backend))
        return "; ".join(notes) + "\n" + table(header, rows)


def time_stage(restorer: Restorer, weather: str, rgb: Pixels) -> float:
    """Return the median milliseconds of one stage alone, from host memory to host memory."""
    with contextlib.suppress(BackendError):  # Without an engine it flies in plain torch.
        restorer.prepare(rgb.shape[1], rgb.shape[0])
    times = timeit.repeat(lambda: restorer.run_stage(weather, rgb), number=1, repeat=TIMED_RUNS)
    return 1000 * statistics.median(times)


def compare(
    samples: Samples,
    restorers: Mapping[str, Restorer],
    weather: str,
    size: tuple[int, int] | None = None,
    detect: Detector | None = None,
    classes: Classes | None = None,
) -> Comparison:
    """Score each Restorer's stage for `weather`, then time it at `size` or the first sample's.

    With a detector the samples have boxes, and the rows are ranked by AP.
    """
    trial = Trial()
    fogs: dict[str, list[float]] = {name: [] for name in (UNTOUCHED, *restorers)}
    scores: dict[str, list[Fidelity]] = {name: [] for name in fogs}
    shown = spread(range(samples.count), PICTURES_SHOWN)
    sheet: dict[str, list[tuple[str, Pixels]]] = {}
    timed: Pixels | None = None
    for number, sample in enumerate(progress(samples.items, "scoring", samples.count)):
        tiles, found = [], {}
        for name in fogs:
            image = sample.rgb
            if name in restorers:
                image = restorers[name].run_stage(weather, image)
            if detect:
                found[name] = detect(image)
            fogs[name].append(fog_density(image))
            caption = f"{name}   fog {fogs[name][-1]:.2f}"
            if sample.clear is not None:
                scores[name].append(fidelity(image, sample.clear, weather))
                caption = f"{name}   {scores[name][-1].psnr:.1f} dB"
            tiles.append((caption, _tile(image)))
        trial.add(sample.boxes or [], found)
        if sample.clear is not None:
            tiles.insert(1, (REFERENCE, _tile(sample.clear)))
        if number in shown or not sheet:
            sheet[sample.name] = tiles
        if timed is None:
            timed = np.asarray(cv2.resize(sample.rgb, size or sample.rgb.shape[1::-1]))
    if timed is None:
        raise DataError("there is no readable picture to compare on.")

    times = {
        name: time_stage(restorers[name], weather, timed) for name in progress(restorers, "timing")
    }
    detections = _detection_rows(Scoreboard(trial, classes or Classes())) if detect else {}
    rows = {
        name: Row(
            Fidelity.mean(scores[name]) if scores[name] else None,
            float(np.mean(fogs[name])),
            times.get(name),
            detections.get(name),
        )
        for name in detections or scores
    }
    size = timed.shape[1], timed.shape[0]
    tiles_shown = dict(list(sheet.items())[-PICTURES_SHOWN:])
    backend = next(iter(restorers.values())).backend
    return Comparison(weather, backend, len(fogs[UNTOUCHED]), size, rows, tiles_shown)


def _detection_rows(board: Scoreboard) -> dict[str, DetectionRow]:
    """Return each method's scores, the best first."""
    rows = {}
    for name, matches in board.matches[MEAN].items():
        ap50 = {row: float(runs[name].precision()[1]) for row, runs in board.matches.items()}
        interval = None if name == UNTOUCHED else board.gains(MEAN, name)[0].interval
        rows[name] = DetectionRow(float(matches.precision()[0]), interval, ap50)
    return dict(sorted(rows.items(), key=lambda item: -item[1].ap))


def _tile(rgb: Pixels) -> Pixels:
    return scaled(rgb, TILE_SIDE / max(rgb.shape[:2]))
