"""Optional packages: a missing one names the command that installs it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from ros_weather_restore.errors import WeatherRestoreError
from ros_weather_restore.system.installation import install_advice
from ros_weather_restore.system.paths import drop_relative_cache_home


class ExtraError(WeatherRestoreError, ImportError):
    """An optional package is not installed."""


@contextmanager
def needs(extra: Literal["recordings", "training", "evaluation"]) -> Iterator[None]:
    """Wrap the imports of an extra's packages in a `with` block."""
    drop_relative_cache_home()  # Hugging Face would download into the current folder.
    try:
        yield
    except ModuleNotFoundError as error:
        raise ExtraError(
            f"the Python package {error.name!r} is not installed. {install_advice(extra)}"
        ) from error


@contextmanager
def hidden(package: str) -> Iterator[None]:
    """Have the imports in a `with` block take `package` to be missing, whether it is or not."""
    modules: dict[str, Any] = sys.modules
    imported, modules[package] = modules.get(package), None
    try:
        yield
    finally:
        if imported is None:
            del modules[package]
        else:
            modules[package] = imported
