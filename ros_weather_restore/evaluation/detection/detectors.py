"""The one call that every object detector stands behind."""

from collections.abc import Callable
from dataclasses import dataclass

from ros_weather_restore.errors import WeatherRestoreError
from ros_weather_restore.imaging.pixels import Pixels

DETR = "facebook/detr-resnet-50"
MODEL_SUFFIXES = (".onnx", ".pt")
FORMS = f"a YOLO .onnx or .pt file, module:function, file.py:function or {DETR}"


class DetectorError(WeatherRestoreError):
    """A detector cannot be loaded, or failed on a picture."""


@dataclass(frozen=True)
class Detection:
    """One object. `box` is (x0, y0, x1, y1) in pixels."""

    box: tuple[float, float, float, float]
    score: float
    label: str

    @property
    def xywh(self) -> list[float]:
        """The box as COCO gives it: left, top, width and height."""
        x0, y0, x1, y1 = self.box
        return [x0, y0, x1 - x0, y1 - y0]


Detector = Callable[[Pixels], list[Detection]]
"""Maps (H, W, 3) uint8 RGB to detections of every score."""
