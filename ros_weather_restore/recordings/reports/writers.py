"""The reports of a run: a JSON line a frame, or one page."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.reports.page import json_line
from ros_weather_restore.recordings.staging import append, staged
from ros_weather_restore.recordings.steps import Outcome

LINES_SUFFIXES = (".jsonl", ".ndjson")
PAGE_SUFFIXES = (".html", ".htm")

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
    with staged(path, overwrite=overwrite) as draft:
        append(draft, b"", path)
        if path.suffix.lower() in LINES_SUFFIXES:
            yield lambda each: append(draft, json_line(each.frame.identity() | each.status()), path)
        else:
            # Imported here, since only the page needs an optional package.
            from ros_weather_restore.recordings.reports.run_page import RunPage

            page = RunPage()
            yield page.add
            append(draft, page.render(source, settings, faults), path)
