"""Fast visibility restoration (Tarel and Hautière, ICCV 2009).

The paper's last step, a tone curve for display, is left out: it brings back the hazy brightness.
"""

import cv2
import numpy as np

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.imaging.refinement import window
from ros_weather_restore.stages.methods.classical import Plane, rounded

# The authors' 0.95 relies on their tone curve; without it the picture goes dark.
# Ours was chosen on training photos under synthetic haze.
RESTORED_FRACTION = 0.8
WHITE_OBJECT_RADIUS = 20
MEDIAN_RADIUS_LIMIT = 127  # OpenCV counts a window's pixels in 16 bits.


def atmospheric_veil(rgb: Pixels) -> Plane:
    """Return V in [0, 1) for pure white fog: the smooth part of the least channel, at most."""
    side = 2 * min(window(rgb.shape[:2], WHITE_OBJECT_RADIUS), MEDIAN_RADIUS_LIMIT) + 1
    whiteness = np.minimum(np.minimum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])
    level = cv2.medianBlur(whiteness, side)
    # Where there is texture, there is probably less fog.
    bound = cv2.subtract(level, cv2.medianBlur(cv2.absdiff(whiteness, level), side))
    return np.minimum(bound, whiteness).astype(np.float32) * (RESTORED_FRACTION / 255)


def restore_visibility(rgb: Pixels) -> Pixels:
    """Balance the fog to white, find its veil, and invert Koschmieder's law with t = 1 - V."""
    airlight = _fog_colour(rgb)
    balanced = np.asarray(cv2.transform(rgb, np.diag(255 / airlight)), np.uint8)
    return rounded((rgb - airlight) / (1 - atmospheric_veil(balanced)[..., None]) + airlight)


def _fog_colour(rgb: Pixels) -> Plane:
    """Return the mean of the whitest 1% of pixels, in grey levels above zero."""
    step = window(rgb.shape[:2], 4)
    colours = rgb[::step, ::step].reshape(-1, 3)
    whiteness = colours.min(axis=1)
    whitest = colours[whiteness >= np.quantile(whiteness, 0.99)]
    return np.maximum(whitest.mean(axis=0), 1).astype(np.float32)
