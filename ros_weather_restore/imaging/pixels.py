"""The type of a picture, and the sizes that it may have."""

import numpy as np
from numpy.typing import NDArray

from ros_weather_restore.errors import FrameError

Pixels = NDArray[np.uint8]

MAX_SIDE = 8192


def check_size(width: int, height: int) -> None:
    """Refuse a frame that is empty or too large, before any memory is spent on it."""
    if min(width, height) < 1:
        raise FrameError(f"the frame is empty ({width}x{height}). Check the camera's driver.")
    if max(width, height) > MAX_SIDE:
        raise FrameError(
            f"{width}x{height} is above the limit of {MAX_SIDE}x{MAX_SIDE}. Scale it down first."
        )
