"""networks.dehazer.VeilRemover as one pass over the bytes, for the CPU. A test keeps them equal."""

import numpy as np
from numpy.typing import NDArray

from ros_weather_restore.backends.cpu.jit import Floats, f32, kernel, scratch
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.imaging.priors import TRANSMISSION_FLOOR
from ros_weather_restore.networks.dehazer import DETAIL_FLOOR
from ros_weather_restore.networks.veil_maps import AIRLIGHT, APPLIED, GUIDE, SLOPE, TONE

# The slope and intercept of t, the three of A, and the local curve's pivot and slope.
WIDE = 7


@kernel
def _widen(
    maps: Floats, curves: Floats, row: int, left: NDArray[np.uint32], fraction: Floats, wide: Floats
) -> None:
    """Stretch one row of the maps to the frame's width, in the order of WIDE."""
    narrow = scratch((WIDE, maps.shape[2] + 1), f32)
    for x in range(narrow.shape[1]):
        column = min(x, maps.shape[2] - 1)
        cell = maps[:, row, column]
        narrow[5, x], narrow[6, x] = f32(255) * curves[0, row, column], curves[1, row, column]
        narrow[0, x] = cell[SLOPE] / f32(4 * 255)
        narrow[1, x] = cell[APPLIED] - cell[SLOPE] * cell[GUIDE]
        for c in range(3):
            narrow[2 + c, x] = f32(255) * cell[AIRLIGHT + c]
    for c in range(WIDE):
        source, following, target = narrow[c], narrow[c, 1:], wide[c]
        for x in range(len(left)):
            target[x] = source[left[x]] + fraction[x] * (following[left[x]] - source[left[x]])


@kernel
def _split(row: Pixels, planes: Floats) -> None:
    """Put a row of interleaved bytes into three planes, with the edge repeated on both sides."""
    red, green, blue = planes[0, 1:], planes[1, 1:], planes[2, 1:]
    for x in range(len(row) // 3):
        red[x], green[x], blue[x] = row[3 * x], row[3 * x + 1], row[3 * x + 2]
    for c in range(3):
        planes[c, 0], planes[c, -1] = planes[c, 1], planes[c, -2]


@kernel
def _blur(above: Floats, here: Floats, below: Floats, column: Floats, low: Floats) -> None:
    for x in range(len(column)):
        column[x] = above[x] + f32(2) * here[x] + below[x]
    for x in range(len(low)):
        low[x] = (column[x] + f32(2) * column[x + 1] + column[x + 2]) * f32(1 / 16)


@kernel
def _gains(low: Floats, upper: Floats, lower: Floats, down: np.float32, gain: Floats) -> None:
    for x in range(len(gain)):
        slope = upper[0, x] + down * (lower[0, x] - upper[0, x])
        intercept = upper[1, x] + down * (lower[1, x] - upper[1, x])
        t = slope * (low[0, x] + f32(2) * low[1, x] + low[2, x]) + intercept
        gain[x] = f32(1) / max(min(t, f32(1)), f32(TRANSMISSION_FLOOR))


@kernel
def _restore(
    hazy: Floats,
    low: Floats,
    gain: Floats,
    upper: Floats,
    lower: Floats,
    numbers: tuple[np.float32, np.float32],
    clear: Floats,
) -> None:
    down, tone = numbers
    bend = (tone - f32(1)) / f32(255)
    for x in range(len(clear)):
        airlight = upper[x] + down * (lower[x] - upper[x])
        detail = (hazy[x] - low[x]) * min(gain[x], f32(1 / DETAIL_FLOOR))
        lifted = max(min((low[x] - airlight) * gain[x] + airlight + detail, f32(255)), f32(0))
        clear[x] = lifted * tone / (f32(1) + bend * lifted)


@kernel
def _local_tone(
    clear: Floats, upper: Floats, lower: Floats, down: np.float32, lift: Floats
) -> None:
    for x in range(len(lift)):
        pivot = upper[5, x] + down * (lower[5, x] - upper[5, x])
        slope = upper[6, x] + down * (lower[6, x] - upper[6, x])
        offset = (clear[0, x] + f32(2) * clear[1, x] + clear[2, x]) * f32(0.25) - pivot
        room = f32(255) - pivot if offset > 0 else pivot
        lift[x] = slope * offset * room / (room + (slope - f32(1)) * abs(offset)) - offset


@kernel
def _blend(hazy: Floats, clear: Floats, lift: Floats, weight: np.float32, restored: Pixels) -> None:
    for x in range(len(restored)):
        toned = max(min(clear[x] + lift[x], f32(255)), f32(0))
        restored[x] = np.int32(hazy[x] + weight * (toned - hazy[x]) + f32(0.5))


@kernel
def _join(planes: Pixels, row: Pixels) -> None:
    red, green, blue = planes[0], planes[1], planes[2]
    for x in range(len(red)):
        row[3 * x], row[3 * x + 1], row[3 * x + 2] = red[x], green[x], blue[x]


@kernel
def remove_veil_rows(
    frame: Pixels, maps: Floats, curves: Floats, weight: float, output: Pixels, first: int, end: int
) -> None:
    """Restore rows `first` to `end`. Frames are (H, 3 W); `maps` and `curves` are (C, h, w)."""
    height, width = frame.shape[0], frame.shape[1] // 3
    left, fraction = scratch(width, np.uint32), scratch(width, f32)
    for x in range(width):
        across = max((x + 0.5) * maps.shape[2] / width - 0.5, 0)
        left[x], fraction[x] = int(across), across - int(across)
    rows, wide = scratch((3, 3, width + 2), f32), scratch((2, WIDE, width), f32)
    column, low, gain = scratch(width + 2, f32), scratch((3, width), f32), scratch(width, f32)
    clear, lift = scratch((3, width), f32), scratch(width, f32)
    restored = scratch((3, width), np.uint8)
    _split(frame[max(first - 1, 0)], rows[(first - 1) % 3])
    _split(frame[first], rows[first % 3])
    widened = -2
    for y in range(first, end):
        _split(frame[min(y + 1, height - 1)], rows[(y + 1) % 3])
        position = max((y + 0.5) * maps.shape[1] / height - 0.5, 0)
        top = int(position)
        for row in range(max(top, widened + 1), top + 2):
            _widen(maps, curves, min(row, maps.shape[1] - 1), left, fraction, wide[row % 2])
        widened = top + 1
        upper, lower, down = wide[top % 2], wide[(top + 1) % 2], f32(position - top)
        for c in range(3):
            _blur(rows[(y - 1) % 3, c], rows[y % 3, c], rows[(y + 1) % 3, c], column, low[c])
        _gains(low, upper, lower, down, gain)
        for c in range(3):
            numbers = (down, maps[TONE + c, 0, 0])
            hazy = rows[y % 3, c, 1:]
            _restore(hazy, low[c], gain, upper[2 + c], lower[2 + c], numbers, clear[c])
        _local_tone(clear, upper, lower, down, lift)
        for c in range(3):
            _blend(rows[y % 3, c, 1:], clear[c], lift, f32(weight), restored[c])
        _join(restored, output[y])
