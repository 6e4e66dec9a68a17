"""The stream's bicubic warp for the CPU. Frames are (H, 3 W) uint8; a test keeps it equal to torch.

A block moves as a whole, so each row of blocks is filtered across once, and then down.
"""

import numpy as np

from ros_weather_restore.backends.cpu.jit import (
    Floats,
    f32,
    index,
    inlined,
    kernel,
    scratch,
    to_byte,
)
from ros_weather_restore.imaging.alignment import BLOCK
from ros_weather_restore.imaging.pixels import Pixels

TAPS = 4
# The parameter of Keys' cubic kernel, as torch and TensorRT have it.
CUBIC = -0.75
BLOCK_VALUES = 3 * BLOCK


@kernel
def _weight(distance: np.float32) -> np.float32:
    if distance <= 1:
        return (f32(CUBIC + 2) * distance - f32(CUBIC + 3)) * distance * distance + f32(1)
    return f32(CUBIC) * (((distance - f32(5)) * distance + f32(8)) * distance - f32(4))


@kernel
def _fill_weights(shifts: Floats, weights: Floats) -> None:
    """Give each value of a row the TAPS weights of its block's shift."""
    for tap in range(TAPS):
        row = weights[tap]
        for block in range(len(shifts)):
            weight = _weight(abs(shifts[block] - np.floor(shifts[block]) + f32(1 - tap)))
            for k in range(BLOCK_VALUES):
                row[index(block * BLOCK_VALUES + k)] = weight


@inlined
def _stretch(row: Pixels, x: int, length: int, spare: Pixels) -> Pixels:
    """Return `length` pixels from `x` on. Beyond the row, the edge is repeated in `spare`."""
    width = len(row) // 3
    if x >= 0 and x + length <= width:
        return row[3 * x : 3 * (x + length)]
    pixels = spare[: 3 * length]
    for step in range(length):
        column = min(max(x + step, 0), width - 1)
        for colour in range(3):
            pixels[3 * step + colour] = row[3 * column + colour]
    return pixels


@kernel
def _filter_across(pixels: Pixels, weights: Floats, start: int, output: Floats) -> None:
    a, b, c, d = weights[0, start:], weights[1, start:], weights[2, start:], weights[3, start:]
    second, third, fourth = pixels[3:], pixels[6:], pixels[9:]
    for k in range(len(output)):
        left = a[k] * f32(pixels[k]) + b[k] * f32(second[k])
        output[k] = left + c[k] * f32(third[k]) + d[k] * f32(fourth[k])


@kernel
def _filter_down(rows: Floats, weights: Floats, output: Pixels) -> None:
    a, b, c, d = weights[0], weights[1], weights[2], weights[3]
    first, second, third, fourth = rows[0], rows[1], rows[2], rows[3]
    for k in range(len(output)):
        output[k] = to_byte(a[k] * first[k] + b[k] * second[k] + c[k] * third[k] + d[k] * fourth[k])


@kernel
def warp_rows(last: Pixels, shifts: Floats, output: Pixels, first: int, end: int) -> None:
    """Move each block by its entry in `shifts`, which is (2, H / 8, W / 8) in pixels."""
    height, values, blocks = len(last), last.shape[1], shifts.shape[2]
    across, down = scratch((TAPS, values), f32), scratch((TAPS, values), f32)
    filtered, spare = scratch((BLOCK + TAPS - 1, values), f32), scratch(values + 3 * TAPS, np.uint8)
    for band in range(first // BLOCK, (end + BLOCK - 1) // BLOCK):
        right, lower, top = shifts[0, band], shifts[1, band], band * BLOCK
        _fill_weights(right, across)
        _fill_weights(lower, down)
        # Neighbours that move by the same whole pixels go as one run, but for those at the edges.
        start = 0
        for stop in range(1, blocks + 1):
            x, y = np.floor(right[start]), np.floor(lower[start])
            if 1 < stop < blocks - 1 and np.floor(right[stop]) == x and np.floor(lower[stop]) == y:
                continue
            left, length = start * BLOCK + int(x) - 1, (stop - start) * BLOCK + TAPS - 1
            a, b = start * BLOCK_VALUES, stop * BLOCK_VALUES
            for row in range(len(filtered)):
                source = last[min(max(top + int(y) - 1 + row, 0), height - 1)]
                _filter_across(_stretch(source, left, length, spare), across, a, filtered[row, a:b])
            start = stop
        for row in range(max(first, top), min(end, top + BLOCK)):
            _filter_down(filtered[row - top :], down, output[row])
