"""Outputs that appear whole or not at all, and never in place of an input."""

import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.system.paths import put_in_place

DRAFT_PREFIX = ".weather-restore-"


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path], *, overwrite: bool) -> None:
    """Refuse, before any work, outputs that would replace an input, each other or another file."""
    protected = {_identity(path) for path in inputs if path.exists()}
    seen = set()
    for path in outputs:
        if path.exists() and _identity(path) in protected:
            raise MediaError(f"{path} is the input, which is never overwritten. Name another.")
        if path.resolve() in seen:
            raise MediaError(f"{path} is named for two outputs. Give each its own name.")
        seen.add(path.resolve())
        _check_free(path, overwrite)


@contextmanager
def staged(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a hidden path at which to make a file or a folder, then move that to `path`."""
    _check_free(path, overwrite)
    final = path.resolve()
    with writing(path):
        final.parent.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=DRAFT_PREFIX, dir=final.parent)
    with scratch:
        draft = Path(scratch.name, final.name)
        yield draft
        with writing(path):
            _check_free(path, overwrite)
            put_in_place(draft, final)


def append(draft: Path, data: bytes, path: Path) -> None:
    """Add `data` to the draft of `path`."""
    with writing(path), draft.open("ab") as file:
        file.write(data)


def remove_drafts(outputs: Collection[Path]) -> None:
    """Remove the drafts of these files that a killed run left behind."""
    for folder in {path.parent for path in outputs}:
        for draft in list(folder.glob(f"{DRAFT_PREFIX}*/*")):
            if folder / draft.name in outputs:
                shutil.rmtree(draft.parent)


@contextmanager
def writing(path: Path, *also: type[Exception]) -> Iterator[None]:
    """Name `path` in the errors of whatever writes its draft. Wrap nothing else in it."""
    failures: tuple[type[Exception], ...] = (OSError, *also)
    try:
        yield
    except failures as error:
        cause = getattr(error, "strerror", None) or error
        raise MediaError(f"cannot write {path}: {cause}.") from error


def _check_free(path: Path, overwrite: bool) -> None:
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not (path.is_file() or path.is_dir()):
        raise MediaError(f"{path} is a device or a pipe. Name a file.")
    if not overwrite:
        raise MediaError(f"{path} exists. Name another, or pass --overwrite.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
