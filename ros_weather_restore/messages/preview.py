"""Draw the preview: before and after, the label, four gauges and the latency."""

from typing import Any

import cv2
import numpy as np

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.messages.compressed import compress
from ros_weather_restore.messages.topics import GAUGES
from ros_weather_restore.result import Result

RATE_HZ = 2.0
MAX_JPEG_BYTES = 16_000
"""256 kbit/s at RATE_HZ, which leaves room for headers on a 300 kbit/s link."""

WIDTH, PANEL_HEIGHT, BAR_HEIGHT, GAUGE_WIDTH = 640, 240, 50, 62
_BACKGROUND, _TRACK, _TEXT, _ALERT = (24, 26, 30), (64, 68, 76), (240, 240, 240), (255, 170, 60)
_GAUGE_COLOURS = ((130, 220, 140), (230, 200, 120), (90, 170, 255), (225, 235, 255))


def draw(before: Pixels, result: Result, latency_ms: float) -> Pixels:
    """Return the preview as RGB, WIDTH wide whatever the camera's size."""
    height, width = before.shape[:2]
    scale = min(WIDTH / 2 / width, PANEL_HEIGHT / height)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    top = max(size[1], 24)
    canvas = np.full((top + BAR_HEIGHT, WIDTH, 3), _BACKGROUND, np.uint8)
    for side, (name, rgb) in enumerate([("camera", before), ("output", result.image)]):
        left = side * WIDTH // 2 + (WIDTH // 2 - size[0]) // 2
        # Averaging a whole 4K frame would cost more than restoring it.
        coarse = cv2.resize(rgb, (2 * size[0], 2 * size[1]))
        canvas[: size[1], left : left + size[0]] = cv2.resize(coarse, size)
        canvas[:18, side * WIDTH // 2 :][:, :62] = _BACKGROUND
        _write(canvas, name, side * WIDTH // 2 + 5, 13)

    weather = result.weather
    done = f"removed: {', '.join(result.applied)}" if result.applied else result.skipped
    label = "UNUSABLE" if result.measured and not result.usable else weather.label.upper()
    _write(canvas, label, 8, top + 18, _TEXT if result.usable else _ALERT)
    _write(canvas, done[:56], 110, top + 18)
    _write(canvas, f"{latency_ms:.0f} ms", WIDTH - 68, top + 18)
    names = {"visibility": "visibility"} | {key: key.partition("_")[0] for key in GAUGES}
    left = 8
    for (key, name), colour in zip(names.items(), _GAUGE_COLOURS, strict=True):
        value = getattr(weather, key)
        text = f"{name} {value:.2f}" if result.measured else f"{name} ?"
        _write(canvas, text, left, top + 40)
        left += 104 if key == "visibility" else 80
        gauge = canvas[top + 30 : top + 42, left : left + GAUGE_WIDTH]
        gauge[:] = _TRACK
        gauge[:, : round(value * GAUGE_WIDTH)] = colour
        left += GAUGE_WIDTH + 10
    return canvas


def jpeg_fields(rgb: Pixels) -> dict[str, Any]:
    """Return the fields of the best JPEG of a preview that fits MAX_JPEG_BYTES."""
    for quality in (70, 50, 35, 20, 10, 5, 1):
        fields = compress(rgb, "rgb8", quality=quality)
        if len(fields["data"]) <= MAX_JPEG_BYTES:
            break
    return fields


def _write(canvas: Pixels, text: str, x: int, y: int, colour: tuple[int, ...] = _TEXT) -> None:
    cv2.putText(canvas, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)
