"""Resize (H, W, 3) uint8 pictures: by area when shrinking, and bicubically when enlarging."""

import cv2
import numpy as np

from ros_weather_restore.imaging.pixels import MAX_SIDE, Pixels


def scaled(rgb: Pixels, scale: float) -> Pixels:
    """Return a copy with both sides times `scale`, each from 1 to MAX_SIDE."""
    height, width = (min(max(round(side * scale), 1), MAX_SIDE) for side in rgb.shape[:2])
    interpolation = cv2.INTER_AREA if scale <= 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(rgb, (width, height), interpolation=interpolation))


def shrunk(rgb: Pixels, long_side: int) -> Pixels:
    """Return a copy with no side over `long_side`."""
    return scaled(rgb, min(long_side / max(rgb.shape[:2]), 1))
