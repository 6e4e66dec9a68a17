"""Optional packages: a missing one names the command that installs it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from ros_weather_restore.errors import WeatherRestoreError


class ExtraError(WeatherRestoreError, ImportError):
    """An optional package is not installed."""


@contextmanager
def needs(extra: Literal["recordings", "training", "evaluation"]) -> Iterator[None]:
    """Wrap the imports of an extra's packages in a `with` block."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ExtraError(
            f"the Python package {error.name!r} is not installed. In the project's folder, run: "
            f'pip install ".[{extra}]"'
        ) from error
