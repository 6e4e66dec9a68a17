"""The twelve fog-aware statistics of FADE (Choi, You and Bovik, IEEE TIP 2015)."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.imaging.refinement import PAPER_SIDE

Floats = NDArray[Any]
PATCH = 8
# Contrast energy: the filter's width, its semi-saturation, and the noise level of each channel.
SIGMA, SEMI_SATURATION = 3.25, 0.1
NOISE = {"grey": 0.2353, "yellow_blue": 0.2287, "red_green": 0.0528}


def fog_features(rgb: Pixels) -> Floats:
    """Return log(1 + feature) for each 8x8 patch, as (patches, 12).

    The picture is first brought to one size, so that a scene reads alike from every camera.
    """
    scale = PAPER_SIDE / max(rgb.shape[:2])
    height, width = (PATCH * max(1, round(side * scale / PATCH)) for side in rgb.shape[:2])
    small = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
    red, green, blue = (plane.astype(np.float64) for plane in cv2.split(small))
    grey = np.rint(0.299 * red + 0.587 * green + 0.114 * blue)
    yellow_blue, red_green = (red + green) / 2 - blue, red - green
    least = np.minimum(np.minimum(red, green), blue)
    most = np.maximum(np.maximum(red, green), blue)

    mean = cv2.GaussianBlur(grey, (7, 7), 7 / 6)
    sharpness = np.sqrt(np.abs(cv2.GaussianBlur(grey * grey, (7, 7), 7 / 6) - mean * mean))
    normalised = (grey - mean) / (sharpness + 1)
    products = _patches(normalised * np.roll(normalised, 1, axis=0))
    averaged = [
        sharpness,
        sharpness / np.maximum(mean, 1),
        _contrast_energy(grey, NOISE["grey"]),
        _contrast_energy(yellow_blue, NOISE["yellow_blue"]),
        _contrast_energy(red_green, NOISE["red_green"]),
        least / 255,
        (most - least) / np.maximum(most, 1),
    ]
    features = [
        _patches(normalised).var(axis=1),
        _variance_where(products, products > 0),
        _variance_where(products, products < 0),
        *(_patches(plane).mean(axis=1) for plane in averaged),
        _entropy(_patches(grey).astype(np.intp)),
        _colourfulness(_patches(red_green), _patches(yellow_blue)),
    ]
    return np.log1p(np.stack(features, axis=1))


def _patches(plane: Floats) -> Floats:
    blocks = plane.reshape(len(plane) // PATCH, PATCH, -1, PATCH)
    return blocks.swapaxes(1, 2).reshape(-1, PATCH * PATCH)


def _variance_where(values: Floats, chosen: Floats) -> Floats:
    count = np.maximum(chosen.sum(axis=1, keepdims=True), 1)
    mean = (values * chosen).sum(axis=1, keepdims=True) / count
    return ((values - mean) ** 2 * chosen / count).sum(axis=1)


def _contrast_energy(plane: Floats, noise: float) -> Floats:
    """Return the response to second derivatives of a Gaussian, under contrast gain control."""
    x = np.arange(-10.0, 11.0)
    kernel = (x**2 - SIGMA**2) * np.exp(-(x**2) / (2 * SIGMA**2))
    kernel -= kernel.mean()
    kernel /= (kernel * x**2 / 2).sum()
    across, down = (cv2.filter2D(plane, -1, each) for each in (kernel[None], kernel[:, None]))
    response = np.sqrt(across * across + down * down)
    peak = float(response.max()) + 1e-9
    return np.maximum(peak * response / (response + peak * SEMI_SATURATION) - noise, 0)


def _entropy(levels: Floats) -> Floats:
    bins = levels + 256 * np.arange(len(levels))[:, None]
    probabilities = np.bincount(bins.ravel())[bins] / levels.shape[1]
    return -np.log2(probabilities).mean(axis=1)


def _colourfulness(first: Floats, second: Floats) -> Floats:
    spread = np.hypot(first.std(axis=1), second.std(axis=1))
    return spread + 0.3 * np.hypot(first.mean(axis=1), second.mean(axis=1))
