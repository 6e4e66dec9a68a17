"""Load the reference detector, a YOLO file, or any function of the user's."""

import hashlib
import importlib
import json
import math
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import nn

from ros_weather_restore.evaluation.detection.detectors import (
    DETR,
    FORMS,
    MODEL_SUFFIXES,
    Detection,
    Detector,
    DetectorError,
)
from ros_weather_restore.evaluation.detection.detr import Detr
from ros_weather_restore.evaluation.detection.yolo import OnnxYolo, UltralyticsYolo
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.system.paths import cache_folder, write_whole

CONTRACT = "rows of (x0, y0, x1, y1, score, label), with corners in pixels"


def load_detector(name: str, *, remember: bool = False) -> Detector:
    """Return the detector that `name` gives in one of the `FORMS`.

    With `remember`, DETR and ONNX files keep their answers on disk, so that no picture is
    detected twice. The others run code that may have changed since.
    """
    path = Path(name.strip()).expanduser()
    if path.suffix.lower() in MODEL_SUFFIXES and not path.is_file():
        raise DetectorError(f"{path}: no such file.")
    model: Detr | OnnxYolo
    if name == DETR:
        model = Detr()
    elif path.suffix.lower() == ".onnx":
        model = OnnxYolo(path)
    elif path.suffix.lower() == ".pt":
        return UltralyticsYolo(path)
    else:
        return UsersDetector(name)
    return remembering(model, model.identity) if remember else model


def remembering(detect: Detector, identity: str) -> Detector:
    """Cache a detector's answers by the picture's pixels, and by `identity`."""

    def recall(rgb: Pixels) -> list[Detection]:
        key = hashlib.sha256(f"{identity} {rgb.shape}".encode() + rgb.tobytes())
        file = cache_folder() / "detections" / f"{key.hexdigest()}.json"
        if not file.is_file():
            rows = [(each.box, each.score, each.label) for each in detect(rgb)]
            write_whole(file, json.dumps(rows).encode())
        return [Detection(tuple(box), *rest) for box, *rest in json.loads(file.read_text())]

    return recall


def network_of(detector: Detector, name: str) -> nn.Module:
    """Return a detector's torch network, which takes (N, 3, H, W) RGB in [0, 1]."""
    network = getattr(detector, "network", None)
    if not isinstance(network, nn.Module):
        raise DetectorError(
            f"{name} has no torch network to learn through. Give a .pt checkpoint, or a function "
            "whose attribute `network` is the torch.nn.Module behind it."
        )
    return network


class UsersDetector:
    """The function that `module:function` or `file.py:function` names, with its answers checked."""

    def __init__(self, name: str) -> None:
        self._name, self._function = name, _imported(name)
        self.network = getattr(self._function, "network", None)

    def __call__(self, rgb: Pixels) -> list[Detection]:
        try:
            found = self._function(rgb.copy())  # Detectors like to draw on their input.
        except Exception as error:
            raise DetectorError(f"{self._name} raised {type(error).__name__}: {error}") from error
        try:
            return [_detection(row) for row in found]
        except (TypeError, ValueError) as error:
            raise DetectorError(f"{self._name} must return {CONTRACT}: {error}.") from error


def _imported(name: str) -> Callable[[Pixels], Any]:
    source, _, attribute = name.rpartition(":")
    if not source or not attribute:
        raise DetectorError(f"detector {name!r} is not {FORMS}.")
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
