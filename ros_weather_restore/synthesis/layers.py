"""Draw layers of rain streaks and snowflakes on black, falling straight down."""

import cv2
import numpy as np
from numpy.typing import NDArray

Layer = NDArray[np.float32]
TILE = 512
SUBPIXEL_BITS = 4


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _fixed(points: NDArray[np.float64]) -> list[list[int]]:
    """Return pixel coordinates in OpenCV's fixed point."""
    return (points * 2**SUBPIXEL_BITS).astype(int).tolist()


def _noise(rng: np.random.Generator, across: float, along: float) -> Layer:
    """Return a tile of unit noise with bumps of about the given size in pixels."""
    coarse = rng.standard_normal((int(TILE / along) + 2, int(TILE / across) + 2), np.float32)
    return np.asarray(cv2.resize(coarse, (TILE, TILE), interpolation=cv2.INTER_CUBIC), np.float32)


def _smeared(layer: NDArray[np.floating], length: float, softness: float) -> Layer:
    """Blur by the fall during the exposure, then by the lens."""
    moved = cv2.blur(layer, (1, max(1, round(length))))
    return np.asarray(cv2.GaussianBlur(moved, (0, 0), softness), np.float32)


def streak_layer(rng: np.random.Generator) -> Layer:
    """Return one tile of rain in [0, 1]: many faint far streaks, and fewer bright near ones."""
    length = _log_uniform(rng, 8, 60)
    if rng.random() < 0.25:
        # So many streaks that they merge into a texture.
        seeds = np.clip(_noise(rng, *[rng.uniform(1, 2.5)] * 2) - rng.uniform(0.8, 2.2), 0, None)
        texture = _smeared(seeds, length, rng.uniform(0.3, 0.8))
        return np.clip(texture / np.quantile(texture, 0.999) * rng.uniform(0.3, 0.9), 0, 1)
    layer = np.zeros((TILE, TILE), np.float32)
    count = _log_uniform(rng, 4000, 130000) / length
    scatter = _log_uniform(rng, 0.01, 0.12)
    for nearness in range(1, int(rng.integers(2, 5))):
        # Drawn at twice the size, so that a streak can be thinner than a pixel.
        sheet = np.zeros((2 * TILE, 2 * TILE), np.uint8)
        width = int(rng.integers(1, 3)) * nearness
        many = int(count / nearness**2.5) + 1
        starts = rng.uniform(-40, 2 * TILE, (many, 2))
        falls = 2 * length * nearness**0.7 * rng.uniform(0.4, 1.3, many)
        ends = starts + np.stack([falls * rng.normal(0, scatter, many), falls], 1)
        lights = rng.uniform(50, 255, many).tolist()
        for start, end, light in zip(_fixed(starts), _fixed(ends), lights, strict=True):
            cv2.line(sheet, start, end, (light,), width, cv2.LINE_AA, SUBPIXEL_BITS)
        drawn = cv2.resize(sheet, (TILE, TILE), interpolation=cv2.INTER_AREA).astype(np.float32)
        softness = _log_uniform(rng, 0.25, 0.7) * nearness
        layer += _smeared(drawn / 255, length * rng.uniform(0, 0.5), softness)
    # An oscillating drop glints along its path.
    glints = 1 + rng.uniform(0, 0.35) * _noise(rng, 3, rng.uniform(3, 12))
    return np.clip(layer * glints * rng.uniform(0.5, 1), 0, 1)


def flake_layer(rng: np.random.Generator) -> Layer:
    """Return one tile of snow's opacity in [0, 1]: specks, flakes, and blurred near flakes."""
    clear = np.ones((TILE, TILE), np.float32)
    fall = _log_uniform(rng, 0.3, 5)
    sizes = [(0.5, 1.4, 0.9), (1.2, 3, 0.85), (2.5, 6, 0.6), (5, 13, 0.35)]
    for small, large, _ in [s for s in sizes if rng.random() < s[2]] or sizes[:1]:
        radius = rng.uniform(small, large)
        cover = _log_uniform(rng, 0.005, 0.09)
        faintest, ragged = rng.uniform(60, 255), rng.uniform(0.1, 0.7)
        for _ in range(2):
            sheet = np.zeros((TILE, TILE), np.uint8)
            many = min(2000, int(cover * TILE**2 / (6 * radius**2)) + 1)
            # A larger flake is a clump of up to three ellipses.
            flake = np.repeat(np.arange(many), rng.integers(1, 2 if radius < 2 else 4, many))
            size = radius * rng.uniform(0.5, 1.4, (many, 1))[flake]
            centres = rng.uniform(0, TILE, (many, 2))[flake]
            centres += ragged * size * rng.standard_normal(centres.shape)
            axes = size * rng.uniform(1 - ragged, 1.1, centres.shape)
            looks = rng.uniform((0, faintest), (180, 255), centres.shape).tolist()
            for centre, axis, (turn, opacity) in zip(
                _fixed(centres), _fixed(axes), looks, strict=True
            ):
                shape = (centre, axis, turn, 0, 360)
                cv2.ellipse(sheet, *shape, (opacity,), -1, cv2.LINE_AA, SUBPIXEL_BITS)
            softness = max(0.3, radius * _log_uniform(rng, 0.12, 0.6))
            length = min(45, radius * fall * rng.uniform(0.5, 1.5))
            flakes = _smeared(sheet.astype(np.float32) / 255, length, softness)
            clear *= 1 - np.clip(flakes * rng.uniform(0.7, 1.4), 0, 1)
    if rng.random() < 0.5:
        # Far flakes are too small to tell apart, and merge into a grainy, translucent sheet.
        grain = _noise(rng, *[rng.uniform(1, 2.2)] * 2)
        grain = _smeared(grain, 2 * fall * rng.uniform(0.5, 1.5), rng.uniform(0.3, 0.7))
        far = 1 + rng.uniform(0.2, 0.8) * grain / grain.std() + 0.08 * _noise(rng, 40, 40)
        clear *= 1 - np.clip(rng.uniform(0.02, 0.26) * far, 0, 1)
    return 1 - clear
