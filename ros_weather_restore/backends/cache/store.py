"""The engines on disk. A cache that is damaged, full or read-only costs nothing but time."""

import contextlib
import hashlib
from pathlib import Path

from ros_weather_restore.system.paths import write_whole

CHECKSUM_BYTES = hashlib.sha256().digest_size
# A flight uses about fifteen, of a few megabytes each.
ENGINES_KEPT = 100


def read_engine(path: Path) -> bytes | None:
    """Return the engine and mark it as just used, unless its file is missing or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    engine = content[CHECKSUM_BYTES:]
    if content != _with_checksum(engine):
        return None
    with contextlib.suppress(OSError):
        path.touch()
    return engine


def write_engine(path: Path, engine: bytes) -> None:
    """Store the engine if the disk allows, in place of those that were used longest ago."""
    with contextlib.suppress(OSError):  # Another process may be pruning too.
        _prune(path.parent, keep=ENGINES_KEPT - 1)
    with contextlib.suppress(OSError):
        write_whole(path, _with_checksum(engine))


def _prune(folder: Path, keep: int) -> None:
    # The pattern includes the drafts that a killed process left.
    files = sorted(folder.glob("*.engine*"), key=lambda file: file.stat().st_mtime, reverse=True)
    for file in files[keep:]:
        file.unlink()


def _with_checksum(engine: bytes) -> bytes:
    return hashlib.sha256(engine).digest() + engine
