"""Contrast enhancement that knows nothing of haze. Each maps (H, W, 3) uint8 RGB to the same."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.imaging.refinement import window
from ros_weather_restore.stages.methods.classical import Plane, rounded

TILES = (8, 8)
CLIP_LIMIT = 2.0
ILLUMINATION_GAIN, REFLECTANCE_GAIN = 0.75, 1.5
ILLUMINATION_SIGMA = 30
LOG_LEVELS = np.log1p(np.arange(256, dtype=np.float32))


def _on_lightness(rgb: Pixels, change: Callable[[Pixels], NDArray[Any]]) -> Pixels:
    """Change only the L of CIELAB, so that hues stay. A flat frame has no contrast to spread."""
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB)
    lightness = np.asarray(cv2.extractChannel(lab, 0), np.uint8)
    if np.ptp(lightness) == 0:
        return rgb
    return np.asarray(cv2.cvtColor(cv2.insertChannel(change(lightness), lab, 0), cv2.COLOR_LAB2RGB))


def equalise(rgb: Pixels) -> Pixels:
    """Map each level to the share of pixels at or below it."""
    return _on_lightness(rgb, cv2.equalizeHist)


def equalise_tiles(rgb: Pixels) -> Pixels:
    """Equalise each tile, and interpolate between the tiles' curves (Pizer et al., 1987)."""
    return _on_lightness(rgb, cv2.createCLAHE(0, TILES).apply)


def equalise_tiles_with_limit(rgb: Pixels, limit: float = CLIP_LIMIT) -> Pixels:
    """Equalise tiles with clipped histograms, which bounds the gain (Zuiderveld, 1994)."""
    return _on_lightness(rgb, cv2.createCLAHE(limit, TILES).apply)


def _surround(values: Plane, sigma: float) -> Plane:
    """Blur with a wide Gaussian, on a copy so small that its sigma is about three pixels."""
    height, width = values.shape[:2]
    sigma = window((height, width), sigma)
    step = max(1.0, sigma / 3)
    size = math.ceil(width / step), math.ceil(height / step)
    small = cv2.resize(values, size, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / step), (width, height)))


def homomorphic_filter(rgb: Pixels) -> Pixels:
    """Weaken the low frequencies of log luminance, the lighting, and strengthen the high ones.

    The filter is the Gaussian high-emphasis one, applied in space; the mean level is kept.
    """
    level = LOG_LEVELS[cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.uint8, copy=False)]
    level -= level.mean(dtype=np.float64).astype(np.float32)
    low = _surround(level, ILLUMINATION_SIGMA)
    filtered = ILLUMINATION_GAIN * low + REFLECTANCE_GAIN * (level - low)
    return rounded(np.exp(filtered - level, dtype=np.float32)[..., None] * rgb)


def _retinex(rgb: Pixels, scales: Sequence[float]) -> Pixels:
    """Return the mean of log I - log(F * I), F = exp(-r^2 / c^2), stretched over 8 bits."""
    levels = rgb + np.float32(1)
    surrounds = sum(np.log(_surround(levels, c / math.sqrt(2))) for c in scales)
    reflectance = np.log(levels) - surrounds / np.float32(len(scales))
    step = window(rgb.shape[:2], 1)
    low, high = np.percentile(reflectance[::step, ::step], [1, 99]).tolist()
    if high - low < 1e-3:
        return rgb
    return rounded((reflectance - low) * (255 / (high - low)))


def single_scale_retinex(rgb: Pixels) -> Pixels:
    """Divide each channel by its surround (Jobson, Rahman and Woodell, 1997)."""
    return _retinex(rgb, [80])


def multi_scale_retinex(rgb: Pixels) -> Pixels:
    """Average three single-scale retinexes, without the colour restoration."""
    return _retinex(rgb, [15, 80, 250])


def laplacian_sharpen(rgb: Pixels) -> Pixels:
    """Subtract the picture's four-neighbour Laplacian from it."""
    kernel = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], np.float32)
    return np.asarray(cv2.filter2D(rgb, -1, kernel, borderType=cv2.BORDER_REPLICATE))
