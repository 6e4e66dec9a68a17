"""Score restoration on pictures that have a clear twin."""

from dataclasses import dataclass
from pathlib import Path

from ros_weather_restore.errors import DataError
from ros_weather_restore.evaluation.metrics import (
    Fidelity,
    channels_for,
    fidelity,
    rank_correlation,
)
from ros_weather_restore.evaluation.tables import progress, table
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.messages.topics import GAUGES
from ros_weather_restore.recordings.pictures.reader import list_pictures, read_picture
from ros_weather_restore.restorer import Restorer
from ros_weather_restore.result import KINDS

GAUGE_OF = dict(zip(KINDS, GAUGES, strict=True))


@dataclass(frozen=True)
class PairScores:
    """Means over the pairs, by row: `untouched`, the named weather, and `auto`.

    `restored` counts the pictures on which a stage ran. `gauge_spearman` is the rank correlation
    of the named weather's diagnostic with the input's error.
    """

    pairs: int
    weather: str
    scores: dict[str, Fidelity]
    restored: dict[str, int]
    gauge_spearman: float | None

    def __str__(self) -> str:
        rows = ((row, *s.cells(), self.restored[row]) for row, s in self.scores.items())
        lines = [
            f"{self.pairs} pairs; PSNR and SSIM on {channels_for(self.weather)}",
            table(["weather", "PSNR dB", "SSIM", "CIEDE2000", "pictures restored"], rows),
        ]
        if self.gauge_spearman is not None:
            gauge = GAUGE_OF[self.weather]
            lines.append(f"{gauge} against the input's error: Spearman {self.gauge_spearman:.2f}")
        if self.weather == "auto":
            lines.append("Add --weather haze, rain or snow to score that stage beside auto.")
        return "\n".join(lines)


class References:
    """The clear twins of some pictures: one file, or a folder of files with the same stems."""

    def __init__(self, path: Path) -> None:
        self._path = path
        files = list_pictures(path, recursive=True) if path.is_dir() else []
        self._by_stem = {file.relative_to(path).with_suffix(""): file for file in files}

    def find(self, name: str) -> Path:
        """Return the twin of the picture called `name`."""
        if self._path.is_file():
            return self._path
        stem = Path(name).with_suffix("")
        if stem not in self._by_stem:
            raise DataError(f"{name} has no clear twin: {self._path} holds no picture {stem}.*")
        return self._by_stem[stem]

    def read(self, name: str, picture: Pixels) -> Pixels:
        """Return the twin's pixels, which must be the size of `picture`."""
        file = self.find(name)
        clear = read_picture(file)
        if clear.shape != picture.shape:
            sizes = [f"{each.shape[1]}x{each.shape[0]}" for each in (picture, clear)]
            raise DataError(f"{name} is {sizes[0]}, but its clear twin {file} is {sizes[1]}.")
        return clear


def score_pairs(folder: Path, restorer: Restorer) -> PairScores:
    """Score `folder`/input against `folder`/clear, under the Restorer's weather and `auto`."""
    inputs, references = folder / "input", References(folder / "clear")
    names = [str(file.relative_to(inputs)) for file in list_pictures(inputs, recursive=True)]
    if not names:
        raise DataError(f"{inputs} holds no pictures.")
    for name in names:
        references.find(name)

    weather = restorer.settings.weather
    scores: dict[str, list[Fidelity]] = {"untouched": [], weather: [], "auto": []}
    restored = dict.fromkeys(scores, 0)
    readings = []
    try:
        for name in progress(names, "pairs"):
            picture = read_picture(inputs / name)
            clear = references.read(name, picture)
            scores["untouched"].append(fidelity(picture, clear, weather))
            for row in list(scores)[1:]:
                restorer.update(weather=row)
                result = restorer(picture)
                scores[row].append(fidelity(result.image, clear, weather))
                restored[row] += bool(result.applied)
            if weather in GAUGE_OF:
                readings.append(getattr(result.weather, GAUGE_OF[weather]))
    finally:
        restorer.update(weather=weather)
    agreement = rank_correlation(readings, [-each.psnr for each in scores["untouched"]])
    means = {row: Fidelity.mean(each) for row, each in scores.items()}
    return PairScores(len(names), weather, means, restored, agreement)
