"""The sample photos as short clips of each weather."""

import cv2
import numpy as np

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.recordings.pictures.reader import read_picture
from ros_weather_restore.synthesis import add_weather
from ros_weather_restore.system.paths import shipped

STRENGTH = 0.6


def clip(label: str, size: tuple[int, int] = (640, 480), frames: int = 4) -> list[Pixels]:
    """Return frames of `size` (width, height): real haze, synthetic rain or snow, or clear air."""
    photo = read_picture(shipped("samples") / ("aero1.jpg" if label == "haze" else "aero3.jpg"))
    if label != "haze":
        # The foreground, with its black level taken off, is as the scene is in clear air.
        near = photo[160:, 213:].astype(np.float32)
        black = np.percentile(near, 0.5, axis=(0, 1))
        photo = ((near - black) * 255 / (235 - black)).clip(0, 255).astype(np.uint8)
    scene = np.asarray(cv2.resize(photo, size, interpolation=cv2.INTER_CUBIC), np.uint8)
    if label in ("haze", "clear"):
        return [scene]
    return [add_weather(scene, label, STRENGTH, seed) for seed in range(frames)]
