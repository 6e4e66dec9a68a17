"""Load the reference detector, or any function of the user's."""

import importlib
import math
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ros_weather_restore.evaluation.detection.detectors import (
    DETR,
    Detection,
    Detector,
    DetectorError,
)
from ros_weather_restore.imaging.pixels import Pixels

CONTRACT = "rows of (x0, y0, x1, y1, score, label), with corners in pixels"


def load_detector(name: str, *, remember: bool = False) -> Detector:
    """Return DETR, or the callable named by `module:function` or `file.py:function`.

    With `remember`, DETR keeps its answers on disk, so that no picture is detected twice.
    """
    if name == DETR:
        from ros_weather_restore.evaluation.detection.detr import Detr

        return Detr(remember=remember)
    function = _imported(name)

    def detect(rgb: Pixels) -> list[Detection]:
        try:
            found = function(rgb.copy())  # Detectors like to draw on their input.
        except Exception as error:
            raise DetectorError(f"{name} raised {type(error).__name__}: {error}") from error
        try:
            return [_detection(row) for row in found]
        except (TypeError, ValueError) as error:
            raise DetectorError(f"{name} must return {CONTRACT}: {error}.") from error

    return detect


def _imported(name: str) -> Callable[[Pixels], Any]:
    source, _, attribute = name.rpartition(":")
    if not source or not attribute:
        raise DetectorError(
            f"detector {name!r} is not module:function, file.py:function or {DETR}."
        )
    is_file = source.endswith(".py")
    # A console script, unlike `python`, does not look in the current folder.
    sys.path.append(str(Path(source).resolve().parent if is_file else Path.cwd()))
    try:
        names = runpy.run_path(source) if is_file else vars(importlib.import_module(source))
    except Exception as error:
        raise DetectorError(f"cannot load {source}: {type(error).__name__}: {error}") from error
    if not callable(names.get(attribute)):
        raise DetectorError(f"{source} has no function called {attribute!r}.")
    return names[attribute]


def _detection(row: Any) -> Detection:
    *numbers, label = (*row.box, row.score, row.label) if isinstance(row, Detection) else row
    values = [float(number) for number in numbers]
    x0, y0, x1, y1, score = values
    if not all(map(math.isfinite, values)) or x1 < x0 or y1 < y0:
        raise ValueError(f"{values} is not a box and a score")
    return Detection((x0, y0, x1, y1), score, label if isinstance(label, str) else str(int(label)))
