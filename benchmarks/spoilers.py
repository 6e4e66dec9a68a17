"""Occluders, cloud and video curves for scoring. None of this code is used in training."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from ros_weather_restore.imaging.pixels import Pixels

Floats = NDArray[np.float64]


def _letterbox(pen: ImageDraw.ImageDraw, width: int, height: int) -> None:
    pen.rectangle((0, 0, width, 0.12 * height), "black")
    pen.rectangle((0, 0.88 * height, width, height), "black")


def _fisheye(pen: ImageDraw.ImageDraw, width: int, height: int) -> None:
    radius = 0.5 * max(width, height)
    pen.rectangle((0, 0, width, height), (4, 4, 5))
    pen.circle((width / 2, height / 2), radius, (4, 4, 5, 0))


def _propellers(pen: ImageDraw.ImageDraw, width: int, height: int) -> None:
    blade = [(0, 0.03), (0.14, 0.04), (0.33, 0.13), (0.31, 0.17), (0.12, 0.15), (0, 0.1)]
    pen.polygon([(x * width, y * height) for x, y in blade], (22, 22, 25))
    pen.polygon([((1 - x) * width, (y + 0.05) * height) for x, y in blade], (22, 22, 25))


def _timestamp(pen: ImageDraw.ImageDraw, width: int, height: int) -> None:
    font, words = ImageFont.load_default(height / 22), "2026-03-14 09:26:53  ALT 84 m"
    corner = (0.02 * width, 0.92 * height)
    pen.rectangle(pen.textbbox(corner, words, font, stroke_width=4), "black")
    pen.text(corner, words, "white", font)


def _dark_corner(pen: ImageDraw.ImageDraw, width: int, height: int) -> None:
    pen.rectangle((0, 0, 0.1 * width, 0.1 * height), (3, 3, 3))


OCCLUDERS = {
    "letterbox": _letterbox,
    "fisheye": _fisheye,
    "propellers": _propellers,
    "timestamp": _timestamp,
    "dark corner": _dark_corner,
}


def occluded(rgb: Pixels, name: str) -> tuple[Pixels, NDArray[np.bool_]]:
    """Return the picture behind the named occluder, and where it is unchanged."""
    picture = Image.fromarray(rgb)
    overlay = Image.new("RGBA", picture.size)
    OCCLUDERS[name](ImageDraw.Draw(overlay), *picture.size)
    if name == "propellers":
        overlay = overlay.filter(ImageFilter.GaussianBlur(picture.width / 250))
    picture.paste(overlay, mask=overlay)
    return np.array(picture), np.array(overlay)[..., 3] == 0


def _power_law_noise(shape: tuple[int, ...], exponent: float, rng: np.random.Generator) -> Floats:
    rows, columns = np.meshgrid(*map(np.fft.fftfreq, shape), indexing="ij")
    amplitude = (np.hypot(rows, columns) + 1 / max(shape)) ** -exponent
    noise = np.fft.ifft2(amplitude * np.fft.fft2(rng.standard_normal(shape))).real
    return (noise - noise.mean()) / noise.std()


def veiled(rgb: Pixels, transmission: Floats | float, airlight: Floats | float) -> Pixels:
    """Apply Koschmieder's law. `airlight` is in grey levels."""
    t = np.asarray(transmission)[..., None]
    return (rgb * t + airlight * (1 - t)).clip(0, 255).round().astype(np.uint8)


def clouded(rgb: Pixels, hidden: float, rng: np.random.Generator) -> tuple[Pixels, Floats]:
    """Return the picture with a share `hidden` behind cloud of t under 0.1, and t."""
    height = _power_law_noise(rgb.shape[:2], rng.uniform(1.7, 2.6), rng)
    edge = (height - np.quantile(height, 1 - hidden)) * rng.uniform(4, 20)
    transmission = 1 / (1 + 9 * np.exp(edge.clip(-30, 30)))
    shading = rng.uniform(0, 10) * _power_law_noise(rgb.shape[:2], 2, rng)[..., None]
    return veiled(rgb, transmission, rng.uniform(185, 240) + shading), transmission


def in_patchy_fog(rgb: Pixels, rng: np.random.Generator) -> Pixels:
    """Return the picture under fog whose t is 0.25 in the median, and from 0.06 to 0.5 in 95%."""
    thickness = np.exp(0.35 * _power_law_noise(rgb.shape[:2], rng.uniform(1.7, 2.6), rng))
    return veiled(rgb, 0.25**thickness, rng.uniform(185, 240))


def _linear(levels: Floats) -> Floats:
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)


def _hlg(levels: Floats) -> Floats:
    light = _linear(levels)
    upper = 0.17883277 * np.log(np.maximum(12 * light - 0.28466892, 1e-6)) + 0.55991073
    return np.where(light <= 1 / 12, np.sqrt(3 * light), upper)


def _d_log(levels: Floats) -> Floats:
    light = _linear(levels)
    upper = 0.256663 * np.log10(0.9892 * light + 0.0108) + 0.584555
    return np.where(light <= 0.0078, 6.025 * light + 0.0929, upper)


CURVES: dict[str, Callable[[Floats], Floats]] = {
    "HLG": _hlg,
    "limited range": lambda levels: (16 + 219 * levels) / 255,
    "D-Log": _d_log,
}


def through_curve(rgb: Pixels, name: str) -> Pixels:
    """Return an sRGB picture as the named video curve encodes it."""
    table = (255 * CURVES[name](np.arange(256) / 255)).round().astype(np.uint8)
    return np.asarray(cv2.LUT(rgb, table), np.uint8)
