"""Scores as tables and as JSON."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from ros_weather_restore.recordings.staging import staged, writing

Item = TypeVar("Item")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return aligned columns that are also a Markdown table."""
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    padded = (map(str.ljust, line, widths) for line in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)


def progress(items: Iterable[Item], job: str, total: int | None = None) -> Iterable[Item]:
    """Show a progress bar, on a terminal only."""
    return tqdm(items, desc=job, total=total, leave=False, disable=None)


def write_json(path: Path, scores: object, *, overwrite: bool) -> None:
    """Write strict JSON, in which a score that does not exist is null and not NaN."""
    strict = json.loads(json.dumps(scores), parse_constant=lambda _: None)
    with staged(path, overwrite=overwrite) as draft, writing(path):
        draft.write_text(json.dumps(strict, indent=2) + "\n")
