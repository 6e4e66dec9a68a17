"""The sample photos as short clips of each weather."""

from collections.abc import Sequence

import cv2
import numpy as np

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.recordings.pictures.reader import read_picture
from ros_weather_restore.synthesis import add_weather
from ros_weather_restore.system.paths import shipped

STRENGTH = 0.6
SWAY_PIXELS = 1.7  # a frame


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
    return in_weather(swaying(scene, frames), label, STRENGTH)


def swaying(scene: Pixels, frames: int) -> list[Pixels]:
    """Return the scene as a hovering camera sees it. The last frame leads back to the first."""
    radius, size = SWAY_PIXELS * frames / (2 * np.pi), scene.shape[1::-1]
    views = []
    for angle in np.linspace(0, 2 * np.pi, frames, endpoint=False):
        shift = np.array([[1, 0, radius * np.sin(angle)], [0, 1, radius * np.cos(angle) / 2]])
        views.append(cv2.warpAffine(scene, shift, size, None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT))
    return [np.asarray(view, np.uint8) for view in views]


def in_weather(frames: Sequence[Pixels], kind: str, strength: float, seed: int = 0) -> list[Pixels]:
    """Let one shower fall through the frames: the same kind of particles, at new places in each."""
    opacity = add_weather(np.zeros_like(frames[0]), kind, strength, seed) / np.float32(255)
    places = np.random.default_rng(seed).integers(opacity.shape[:2], size=(len(frames), 2))
    return [
        (rgb + np.roll(opacity, place, (0, 1)) * (255 - rgb)).round().astype(np.uint8)
        for rgb, place in zip(frames, places, strict=True)
    ]
