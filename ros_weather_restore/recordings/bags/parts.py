"""Which files make up a bag, and how to get at those that cannot be read where they lie."""

import re
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from ros_weather_restore.recordings.files import BAG_SUFFIXES, MediaError, list_files
from ros_weather_restore.recordings.frames import OnError
from ros_weather_restore.recordings.staging import writing
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import zstandard

COMPRESSED, STILL_RECORDING = ".zstd", ".active"


def storage_suffix(part: Path) -> str:
    """Return ".bag", ".mcap" or ".db3", also for a file that is compressed or unfinished."""
    return Path(_plain_name(part.name)).suffix.lower()


def find_parts(folder: Path, listed: Sequence[str], on_error: OnError) -> list[Path]:
    """Return the files of the bag in `folder`, whose metadata names those `listed`.

    A recorder that is cut off does not list its last parts, so they are known by their names.
    """
    by_name: dict[str, Path] = {}
    for file in list_files(folder, BAG_SUFFIXES):
        # Of a file and its compressed copy, take the listed one, or else the plain one.
        if file.name in listed or _plain_name(file.name) not in by_name:
            by_name[_plain_name(file.name)] = file
    for name in listed:
        if _plain_name(name) not in by_name:
            on_error(MediaError(f"{folder / name} is listed in metadata.yaml, but is missing."))
    series = {_series(name) for name in listed}
    parts = []
    for file in by_name.values():
        if not listed or _series(file.name) in series:
            parts.append(file)
        else:
            on_error(
                MediaError(
                    f"{file} is not read: metadata.yaml does not list it, and it is not named like "
                    "a part of this bag. Move it away, or move metadata.yaml away to include it."
                )
            )
    if not parts:
        raise MediaError(f"{folder} holds none of its bag's files.")
    if len({storage_suffix(part) for part in parts}) > 1:
        raise MediaError(f"{folder} holds bags of several kinds. Name one of them.")
    return parts


def readable_copy(part: Path, stack: ExitStack) -> Path:
    """Return `part`, or a temporary copy if it is compressed or has a write-ahead log.

    SQLite keeps the newest messages in that log, and reading it changes the files.
    """
    log = part.with_name(f"{part.name}-wal")
    compressed = part.suffix.lower() == COMPRESSED
    if not compressed and not (log.is_file() and log.stat().st_size):
        return part
    folder = Path(stack.enter_context(TemporaryDirectory(prefix="weather-restore-")))
    copy = folder / _plain_name(part.name)
    with part.open("rb") as source, writing(copy), copy.open("wb") as target:
        if compressed:
            zstandard.ZstdDecompressor().copy_stream(source, target)
        else:
            shutil.copyfileobj(source, target)
            shutil.copyfile(log, folder / log.name)
    return copy


def _plain_name(name: str) -> str:
    path = Path(name)
    return path.stem if path.suffix.lower() in (COMPRESSED, STILL_RECORDING) else name


def _series(name: str) -> str:
    """Return what the names of one bag's parts share: flight.mcap, for flight_12.mcap.zstd."""
    return re.sub(r"_\d+(?=\.\w+$)", "", _plain_name(name))
