"""Read a training folder, and set part of it aside for validation."""

import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import cv2

from ros_weather_restore.errors import DataError
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.recordings.pictures.reader import list_pictures, read_picture
from ros_weather_restore.result import LABELS

LONGEST_SIDE = 960
VALIDATION_EVERY = 8
Item = TypeVar("Item")
Made = TypeVar("Made")


@dataclass(frozen=True)
class Photos:
    """One side of the split. Only `clear` is required."""

    clear: list[Pixels]
    real: dict[str, list[Pixels]] = field(default_factory=dict)
    rain_pairs: list[tuple[Pixels, Pixels]] = field(default_factory=list)
    streaks: list[Pixels] = field(default_factory=list)


def in_parallel(function: Callable[[Item], Made], items: Iterable[Item]) -> list[Made]:
    """Map on threads, which is enough for work done in OpenCV."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(function, items))


def resized(picture: Pixels, height: float, width: float) -> Pixels:
    """Resample without aliasing."""
    size = (max(1, round(width)), max(1, round(height)))
    way = cv2.INTER_AREA if size[0] <= picture.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(picture, size, interpolation=way).astype("uint8", copy=False)


def scaled(picture: Pixels, scale: float) -> Pixels:
    """Resample both sides alike."""
    return resized(picture, scale * picture.shape[0], scale * picture.shape[1])


def bounded(picture: Pixels) -> Pixels:
    """Shrink a picture to what training keeps in memory."""
    return scaled(picture, min(1, LONGEST_SIDE / max(picture.shape)))


def read_folder(folder: Path) -> tuple[Photos, Photos]:
    """Return the training and the validation photos.

    `folder` holds clear pictures, or `clear/` and any of `real/{clear,haze,rain,snow}/`,
    `rain_pairs/{input,clear}/` and `rain_streaks/`.
    """
    clear = folder / "clear" if (folder / "clear").is_dir() else folder
    if len(_files(clear)) < 2:
        raise DataError(f"{clear} holds fewer than 2 pictures. Name a folder of clear photos.")

    def side(validation: bool) -> Photos:
        def chosen(source: Path) -> list[Path]:
            return _split(_files(source))[validation]

        rainy = chosen(folder / "rain_pairs/input")
        truths = {path.stem: path for path in _files(folder / "rain_pairs/clear")}
        if lonely := [path for path in rainy if path.stem not in truths]:
            raise DataError(f"{lonely[0]} has no picture of the same name in rain_pairs/clear.")
        return Photos(
            _read(chosen(clear)),
            {name: _read(paths) for name in LABELS if (paths := chosen(folder / "real" / name))},
            list(zip(_read(rainy), _read(truths[path.stem] for path in rainy), strict=True)),
            _read(chosen(folder / "rain_streaks")),
        )

    return side(False), side(True)


def _files(folder: Path) -> list[Path]:
    return list_pictures(folder, recursive=True) if folder.is_dir() else []


def _split(paths: list[Path]) -> tuple[list[Path], list[Path]]:
    """Split by name, so that a picture keeps its side when others come and go."""
    aside = [path for path in paths if zlib.crc32(path.stem.encode()) % VALIDATION_EVERY == 0]
    if len(aside) in (0, len(paths)):
        aside = paths[1:2]
    return [path for path in paths if path not in aside], aside


def _read(paths: Iterable[Path]) -> list[Pixels]:
    return in_parallel(lambda path: bounded(read_picture(path)), paths)
