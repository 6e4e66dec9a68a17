"""Read a training folder, and set part of it aside for validation."""

import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import cv2

from ros_weather_restore.errors import DataError
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.recordings.pictures.reader import list_pictures, read_picture

LONGEST_SIDE = 960
VALIDATION_EVERY = 8
REAL_FOLDERS = ("clear", "haze", "sand", "rain", "snow")
Item = TypeVar("Item")
Made = TypeVar("Made")


@dataclass(frozen=True)
class Photos:
    """One side of the split. Only `clear` is required. `real` is keyed by REAL_FOLDERS."""

    clear: Sequence[Pixels]
    aerial: Sequence[Pixels] = ()
    real: dict[str, Sequence[Pixels]] = field(default_factory=dict)
    rain_pairs: Sequence[tuple[Pixels, Pixels]] = ()
    streaks: Sequence[Pixels] = ()
    triples: dict[str, Sequence[Pixels]] = field(default_factory=dict)
    """By label, three frames in a row of real footage, as nine channels."""


class PictureFiles(Sequence[Pixels]):
    """Pictures that are read when they are asked for, since thousands do not fit in memory."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return PictureFiles(self._paths[index])
        return bounded(read_picture(self._paths[index]))


def in_parallel(function: Callable[[Item], Made], items: Sequence[Item]) -> list[Made]:
    """Map on threads, which is enough for work done in OpenCV."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda index: function(items[index]), range(len(items))))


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

    `folder` holds clear pictures, or `clear/` and any of `clear/aerial/`, the REAL_FOLDERS in
    `real/`, `rain_pairs/{input,clear}/` and `rain_streaks/`.
    """
    clear = folder / "clear" if (folder / "clear").is_dir() else folder
    aerial = _files(clear / "aerial")
    ground = sorted(set(_files(clear)) - set(aerial))
    if len(ground) < 2:
        ground, aerial = ground + aerial, []
    if len(ground) < 2:
        raise DataError(f"{clear} holds fewer than 2 pictures. Name a folder of clear photos.")
    truths = {path.stem: path for path in _files(folder / "rain_pairs/clear")}

    def side(validation: bool) -> Photos:
        def chosen(source: str) -> list[Path]:
            return _side_of(_files(folder / source), validation)

        rainy = chosen("rain_pairs/input")
        if lonely := [path for path in rainy if path.stem not in truths]:
            raise DataError(f"{lonely[0]} has no picture of the same name in rain_pairs/clear.")
        dry = [truths[path.stem] for path in rainy]
        real = {name: chosen(f"real/{name}") for name in REAL_FOLDERS}
        return Photos(
            PictureFiles(_side_of(ground, validation)),
            PictureFiles(_side_of(aerial, validation)),
            {name: PictureFiles(paths) for name, paths in real.items() if paths},
            list(zip(PictureFiles(rainy), PictureFiles(dry), strict=True)),
            list(PictureFiles(chosen("rain_streaks"))),
        )

    return side(validation=False), side(validation=True)


def _files(folder: Path) -> list[Path]:
    return list_pictures(folder, recursive=True) if folder.is_dir() else []


def _side_of(paths: list[Path], validation: bool) -> list[Path]:
    """Split by name, so that a picture keeps its side when others come and go."""
    aside = {path for path in paths if zlib.crc32(path.stem.encode()) % VALIDATION_EVERY == 0}
    if len(aside) in (0, len(paths)):
        aside = set(paths[1:2])
    return [path for path in paths if (path in aside) == validation]
