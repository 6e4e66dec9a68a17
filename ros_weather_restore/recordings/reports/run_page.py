"""The HTML report of a run."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ros_weather_restore.recordings.reports.history import READINGS, History
from ros_weather_restore.recordings.reports.page import jpeg, render
from ros_weather_restore.recordings.steps import Outcome
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    from matplotlib.ticker import MaxNLocator

MOST_TICKS = 10


class RunPage:
    """Collects each camera's history."""

    def __init__(self) -> None:
        self._cameras: dict[str, History] = defaultdict(History)

    def add(self, outcome: Outcome) -> None:
        """Take in the next frame."""
        self._cameras[outcome.frame.topic].add(outcome)

    def render(self, source: Path, settings: Mapping[str, Any], faults: Sequence[str]) -> bytes:
        """Return the page."""
        return render(
            "run.html",
            source=source.absolute().name,
            cameras=dict(sorted(self._cameras.items())),
            settings=settings,
            faults=faults,
            readings=READINGS,
            ticks=_ticks,
            jpeg=jpeg,
        )


def _ticks(history: History) -> list[tuple[float, str]]:
    """Return round positions along a chart, with their labels."""
    start, end = history.spans[0].start, history.end
    locator = MaxNLocator(MOST_TICKS, steps=[1, 2, 5, 10], integer=not history.timed)
    values = [value for value in locator.tick_values(start, end) if start <= value <= end]
    if history.timed:
        return [(value, f"{value:g} s") for value in values]
    # Pictures are numbered from 1, and each label stands under the middle of its picture.
    return [(value - 0.5, f"{value:.0f}") for value in values if value > 0]
