"""Where the shipped files and the cache are."""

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
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / PACKAGE


def write_whole(path: Path, content: bytes) -> None:
    """Replace `path` in one step, so that no reader ever sees half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # Or a power cut could leave an empty file in its place.
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
