"""Things fixed to the camera: letterbox bars, a fisheye's rim, dark corners, rotors, legs, text."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ros_weather_restore.imaging.pixels import Pixels

Mask = NDArray[np.uint8]
Random = np.random.Generator
# Overlays are drawn on frames of these (height, width), and then squeezed as a thumbnail is.
FRAMES = ((360, 640), (360, 640), (480, 640), (480, 640), (512, 512), (640, 360))
LETTERS = list("ABCDEFGHKLMNPRSTUVWaeimnrst 0123456789012345678900::--..% ")
SOLID = (255,)


def _bars(mask: Mask, rng: Random) -> None:
    """Draw a letterbox or a pillarbox, and sometimes one bar alone or all four."""
    sideways = rng.random() < 0.35
    for view in (mask, mask.T) if rng.random() < 0.1 else (mask.T if sideways else mask,):
        thickness = max(2, round(rng.uniform(0.01, 0.26) * len(view)))
        view[-thickness:] = 255
        if rng.random() < 0.85:
            view[:thickness] = 255


def _rim(mask: Mask, rng: Random) -> None:
    """Cover all that lies outside the lens's image circle."""
    height, width = mask.shape
    if rng.random() < 0.6:
        radius = rng.uniform(0.47 * min(mask.shape), 0.48 * np.hypot(height, width))
        axes = (round(radius), round(radius))
    else:
        reach = rng.uniform(0.47, 0.66)
        axes = (round(reach * width), round(reach * height))
    centre = (round(width * rng.normal(0.5, 0.01)), round(height * rng.normal(0.5, 0.01)))
    mask[:] = 255
    cv2.ellipse(mask, centre, axes, 0, 0, 360, (0,), -1)


def _corners(mask: Mask, rng: Random) -> None:
    """Cover one corner or several, as a hood or a housing does."""
    size = np.sqrt(mask.size) * np.exp(rng.uniform(np.log(0.05), np.log(0.4)))
    shape = rng.integers(3)
    rows, columns = np.indices(mask.shape) / (size * rng.uniform(0.6, 1.4, (2, 1, 1)))
    distance = (np.maximum(rows, columns), np.hypot(rows, columns), rows + columns)[shape]
    views = [mask, mask[::-1], mask[:, ::-1], mask[::-1, ::-1]]
    for index in rng.permutation(4)[: rng.choice([1, 1, 2, 4])]:
        views[index][distance < 1] = 255


def _on_the_edge(mask: Mask, rng: Random) -> NDArray[np.float64]:
    """Return a point (x, y) on the frame's border, most often the top."""
    along = rng.random()
    sides = ((along, 0), (along, 0), (along, 1), (0, along), (1, along))
    return np.array(sides[rng.integers(len(sides))]) * mask.shape[::-1]


def _propellers(mask: Mask, rng: Random) -> None:
    for _ in range(rng.integers(1, 5)):
        hub = _on_the_edge(mask, rng) + rng.normal(0, 25, 2)
        length = rng.uniform(0.12, 0.45) * max(mask.shape)
        axes = (round(length), round(length * np.exp(rng.uniform(-2.8, -0.9))))
        angle = rng.normal(0, 20) if rng.random() < 0.5 else rng.uniform(0, 180)
        cv2.ellipse(mask, hub.astype(int).tolist(), axes, angle, 0, 360, SOLID, -1)


def _legs(mask: Mask, rng: Random) -> None:
    for _ in range(rng.integers(1, 4)):
        start = _on_the_edge(mask, rng)
        inward = np.array(mask.shape[::-1]) * rng.uniform(0.1, 0.9, 2) - start
        ends = np.array([start, start + inward * rng.uniform(0.3, 1)]).astype(int).tolist()
        cv2.line(mask, ends[0], ends[1], SOLID, int(rng.integers(5, 45)))


def _text(overlay: Pixels, rng: Random) -> None:
    """Write an on-screen display: outlined, plain, or on a dark box."""
    height, width = overlay.shape[:2]
    scale, font, style = rng.uniform(0.4, 1.2), int(rng.integers(0, 4)), rng.random()
    ink = ((255, 255, 255), (255, 255, 255), (255, 255, 0), (0, 255, 0))[rng.integers(4)]
    for _ in range(rng.integers(1, 7)):
        words = "".join(rng.choice(LETTERS, rng.integers(4, 26)))
        (length, size), _ = cv2.getTextSize(words, font, scale, 2)
        down = rng.beta(0.4, 0.4) * (height - size - 12)
        x, y = round(rng.beta(0.5, 0.5) * max(0, width - length)), round(down) + size + 4
        mask = np.zeros((height, width), np.uint8)
        if style < 0.35:
            cv2.rectangle(mask, (x - 6, y - size - 6), (x + length + 6, y + 8), SOLID, -1)
        letters = np.zeros_like(mask)
        cv2.putText(letters, words, (x, y), font, scale, SOLID, 1 + int(scale > 0.7))
        if 0.35 <= style < 0.85:
            mask = np.asarray(cv2.dilate(letters, np.ones((5, 5), np.uint8)), np.uint8)
        overlay[mask > 127] = (0, 0, 0, 255)
        overlay[letters > 127] = (*ink, 255)


def _paint(overlay: Pixels, shape: Callable[[Mask, Random], None], rng: Random) -> None:
    mask = np.zeros(overlay.shape[:2], np.uint8)
    shape(mask, rng)
    colour = np.full(3, rng.choice([0, 0, 0, 16, rng.uniform(0, 25)]))
    strength = 1.0
    if shape in (_propellers, _legs):
        colour = (230 * rng.random() ** 4 + rng.normal(10, 7, 3)).clip(0, 255)
        strength = min(1, rng.uniform(0.45, 1.8))  # A turning blade is translucent.
    softness = 0.5 if shape is _bars else np.exp(rng.uniform(-1, 2.3))
    opacity = strength * cv2.GaussianBlur(mask, (0, 0), softness)[..., None] / 255
    overlay[:] = (overlay * (1 - opacity) + np.append(colour, 255) * opacity).round()


def overlay_layer(rng: Random) -> Pixels:
    """Return (H, W, 4): the colour times the opacity, and the opacity, of one to three kinds."""
    overlay = np.zeros((*FRAMES[rng.integers(len(FRAMES))], 4), np.uint8)
    shapes = (_propellers, _propellers, _legs, _corners, _rim, _rim, _bars, _bars, None, None)
    for index in sorted(rng.permutation(len(shapes))[: rng.choice([1, 1, 1, 2, 2, 3])]):
        shape = shapes[index]
        if shape is None:
            _text(overlay, rng)
        else:
            _paint(overlay, shape, rng)
    return overlay


def occlude(picture: Tensor, overlay: Tensor) -> Tensor:
    """Lay overlays (N, 4, H, W) over pictures (N, 3, H, W); both in [0, 1]."""
    return torch.addcmul(overlay[:, :3], picture, 1 - overlay[:, 3:])
