"""Where the shipped files and the cache are, and how a file is written whole."""

import os
from pathlib import Path

PACKAGE = "ros_weather_restore"


def shipped(folder: str) -> Path:
    """Return the shipped `models`, `config` or `launch` folder, in a checkout or an install."""
    parents = Path(__file__).resolve().parents
    roots = [parents[2], *(prefix / "share" / PACKAGE for prefix in parents)]
    for root in roots:
        if (root / "package.xml").is_file():
            return root / folder
    raise FileNotFoundError(f"share/{PACKAGE} is missing from this installation. Reinstall it.")


def cache_folder() -> Path:
    """Return the folder for compiled graphs. Deleting it loses nothing but time."""
    drop_relative_cache_home()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / PACKAGE


def drop_relative_cache_home() -> None:
    """Unset a relative XDG_CACHE_HOME, as its standard asks, for our libraries and children too."""
    if not Path(os.environ.get("XDG_CACHE_HOME", "")).is_absolute():
        os.environ.pop("XDG_CACHE_HOME", None)


def write_whole(path: Path, content: bytes) -> None:
    """Replace `path` in one step, so that no reader ever sees half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(content)
        put_in_place(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def put_in_place(draft: Path, final: Path) -> None:
    """Rename a finished file or folder. A folder that was at `final` moves beside the draft."""
    # A full disk or a power cut must show before the rename, not after it.
    for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
        with file.open("r+b") as written:
            os.fsync(written.fileno())
    if draft.is_dir() and final.exists():
        final.rename(draft.with_name(f"{draft.name}.old"))
    draft.replace(final)
