"""The reports of a run: a JSON line a frame, or one page."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.prefetch import Outcome
from ros_weather_restore.recordings.reports.history import History
from ros_weather_restore.recordings.reports.page import jpeg, json_line, render
from ros_weather_restore.recordings.staging import append, staged
from ros_weather_restore.result import KINDS

LINES_SUFFIXES = (".jsonl", ".ndjson")
PAGE_SUFFIXES = (".html", ".htm")
MOST_TICKS = 10

Add = Callable[[Outcome], object]


def check_report_name(path: Path) -> None:
    """Refuse a name that does not say which report is wanted."""
    if path.suffix.lower() not in (*LINES_SUFFIXES, *PAGE_SUFFIXES) or path.is_dir():
        raise MediaError(f"--report {path}: name a .jsonl or an .html file.")


@contextmanager
def open_report(
    path: Path, source: Path, settings: Mapping[str, Any], faults: Sequence[str], *, overwrite: bool
) -> Iterator[Add]:
    """Yield what takes in each frame. The file appears, with `faults` by then, at the end."""
    as_lines = path.suffix.lower() in LINES_SUFFIXES
    cameras: dict[str, History] = defaultdict(History)
    with staged(path, overwrite=overwrite) as draft:

        def add(outcome: Outcome) -> None:
            if as_lines:
                append(draft, json_line(outcome.frame.identity() | outcome.status()), path)
            else:
                cameras[outcome.frame.topic].add(outcome)

        append(draft, b"", path)
        yield add
        if not as_lines:
            page = render(
                "run.html",
                source=source.absolute().name,
                cameras=dict(sorted(cameras.items())),
                settings=settings,
                faults=faults,
                kinds=KINDS,
                ticks=_ticks,
                jpeg=jpeg,
            )
            append(draft, page, path)


def _ticks(history: History) -> list[tuple[float, str]]:
    """Return round positions along a chart, with their labels."""
    start, end = history.spans[0].start, history.end
    rough = max((end - start) / MOST_TICKS, 0.001 if history.timed else 1)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    values = [step * n for n in range(math.ceil(start / step), math.floor(end / step) + 1)]
    if history.timed:
        return [(value, f"{value:g} s") for value in values]
    return [(value - 0.5, str(value)) for value in values if value]
