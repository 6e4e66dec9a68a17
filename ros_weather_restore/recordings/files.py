"""What kind of recording a path holds, and the order of a folder's files."""

import re
from pathlib import Path
from typing import Literal

from ros_weather_restore.errors import WeatherRestoreError

Kind = Literal["picture", "folder", "video", "bag"]

PICTURE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp"),
    *(".ppm", ".pgm", ".pnm"),
)
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg"),
    *(".flv", ".wmv", ".3gp", ".h264", ".h265", ".hevc", ".mjpeg"),
)
ROS2_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
BAG_SUFFIXES = (".bag", ".bag.active", *ROS2_SUFFIXES)
METADATA_NAME = "metadata.yaml"
SUFFIXES = (*PICTURE_SUFFIXES, *VIDEO_SUFFIXES, *BAG_SUFFIXES)


class MediaError(WeatherRestoreError):
    """A picture, video or bag cannot be read or written."""


def natural_order(path: Path) -> tuple[list[list[str | int]], Path]:
    """Return a sort key that puts frame_2 before frame_10, whatever their case."""
    parts = (re.split(r"(\d+)", part.casefold()) for part in path.parts)
    return [[int(run) if run.isdecimal() else run for run in part] for part in parts], path


def list_files(folder: Path, suffixes: tuple[str, ...], *, recursive: bool = False) -> list[Path]:
    """Return the files that end in one of `suffixes`, in natural order, without hidden ones."""
    found = []
    for path in folder.iterdir():
        if path.name.startswith("."):
            continue
        if not path.is_dir():
            if path.name.lower().endswith(suffixes):
                found.append(path)
        elif recursive and not folder.resolve().is_relative_to(path.resolve()):
            found += list_files(path, suffixes, recursive=True)
    return sorted(found, key=natural_order)


def kind_of(path: Path) -> Kind:
    """Say what `path` holds, from its name and, for a folder, the names in it."""
    if not path.exists():
        raise MediaError(f"{path}: no such file or folder.")
    if path.is_dir():
        if not list_files(path, BAG_SUFFIXES):
            return "folder"
        described = (path / METADATA_NAME).is_file()
        return "bag" if described or not list_files(path, PICTURE_SUFFIXES) else "folder"
    name = path.name.lower()
    if name.endswith(PICTURE_SUFFIXES):
        return "picture"
    if name.endswith(VIDEO_SUFFIXES):
        return "video"
    if name.endswith(BAG_SUFFIXES) or path.name == METADATA_NAME:
        return "bag"
    known = " ".join(SUFFIXES)
    raise MediaError(f"{path}: not a picture, video or bag. These are read: {known}")
