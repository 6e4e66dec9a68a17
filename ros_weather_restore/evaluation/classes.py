"""Score the classifier on one folder a class, and the harm done to clear pictures."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ros_weather_restore.errors import DataError
from ros_weather_restore.evaluation.fog import fog_density
from ros_weather_restore.evaluation.metrics import psnr, rank_correlation
from ros_weather_restore.evaluation.tables import progress, table
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.imaging.resizing import scaled
from ros_weather_restore.recordings.pictures.reader import list_pictures, read_picture
from ros_weather_restore.restorer import Restorer
from ros_weather_restore.result import LABELS, UNKNOWN


@dataclass(frozen=True)
class ClassScores:
    """`confusion[truth][label]` counts pictures; `altered` has each changed clear one's PSNR.

    `fog_spearman` ranks `haze_density` against the fog density after FADE, on clear and haze.
    """

    balanced_accuracy: float
    confusion: dict[str, dict[str, int]]
    clear_identical: float | None
    altered: dict[str, float]
    mistakes: dict[str, str]
    fog_spearman: float | None

    def __str__(self) -> str:
        rows = (
            (truth, *row.values(), f"{row[truth] / sum(row.values()):.1%}")
            for truth, row in self.confusion.items()
        )
        lines = [
            table(["truth \\ label", *LABELS, UNKNOWN, "recall"], rows),
            f"balanced accuracy: {self.balanced_accuracy:.1%}",
        ]
        if self.clear_identical is not None:
            lines.append(f"clear pictures left bit-identical: {self.clear_identical:.1%}")
        if self.altered:
            name = min(self.altered, key=self.altered.__getitem__)
            lines.append(f"lowest PSNR of the others: {self.altered[name]:.1f} dB ({name})")
        if self.fog_spearman is not None:
            lines.append(f"haze_density against fog density: Spearman {self.fog_spearman:.2f}")
        return "\n".join(lines)


def reshoot(picture: Pixels, scale: float, jpeg_quality: int | None) -> Pixels:
    """Return the picture as a camera of another size or compression would give it."""
    if scale != 1:
        picture = scaled(picture, scale)
    if jpeg_quality is not None:
        _, data = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality])
        picture = np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))[..., ::-1].copy()
    return picture


def score_classes(
    folder: Path, restorer: Restorer, scale: float = 1.0, jpeg_quality: int | None = None
) -> ClassScores:
    """Label the pictures of `folder`'s clear, haze, rain and snow folders, whichever exist."""
    files = [
        (truth, file)
        for truth in LABELS
        if (folder / truth).is_dir()
        for file in list_pictures(folder / truth, recursive=True)
    ]
    if not files:
        raise DataError(f"{folder}: no pictures in a folder called {', '.join(LABELS)}.")

    confusion = {truth: dict.fromkeys((*LABELS, UNKNOWN), 0) for truth, _ in files}
    altered, mistakes, ours, fades = {}, {}, [], []
    for truth, file in progress(files, "classes"):
        name = file.relative_to(folder).as_posix()
        picture = reshoot(read_picture(file), scale, jpeg_quality)
        result = restorer(picture, restore=truth == "clear")
        confusion[truth][result.weather.label] += 1
        if result.weather.label != truth:
            mistakes[name] = result.weather.label
        if not np.array_equal(result.image, picture):
            altered[name] = psnr(result.image, picture)
        if truth in ("clear", "haze"):
            ours.append(result.weather.haze_density)
            fades.append(fog_density(picture))

    recalls = [row[truth] / sum(row.values()) for truth, row in confusion.items()]
    clear = sum(confusion.get("clear", {}).values())
    identical = 1 - len(altered) / clear if clear else None
    agreement = rank_correlation(ours, fades)
    return ClassScores(float(np.mean(recalls)), confusion, identical, altered, mistakes, agreement)
