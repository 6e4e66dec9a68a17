"""The full-size passes of networks.stream for the CPU, on rows `first` to `end`.

Frames are (H, 3 W) uint8. A test keeps each equal to its module.
"""

import numpy as np

from ros_weather_restore.backends.cpu.jit import Floats, f32, inlined, kernel, scratch
from ros_weather_restore.imaging.alignment import BLOCK as WARP_BLOCK
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.networks.stream import (
    BLOCK,
    CHANGE_KNEE,
    CHANGE_SCALE,
    CONTROLS,
    CUES,
    GREY_SCALE,
    LOGIT_SCALE,
    MOST_SHARE,
    OFFSET_SCALE,
)

# Numba checks signed indices for wrapping around, and then cannot use vector instructions.
index = np.uint64
RUN = 3 * WARP_BLOCK


@kernel
def _mix(upper: Pixels, lower: Pixels, across: Floats, down: Floats, output: Pixels) -> None:
    """Interpolate between two rows, which are one pixel longer than the output."""
    upper_next, lower_next = upper[3:], lower[3:]
    for k in range(len(output)):
        top = f32(upper[k]) + across[k] * (f32(upper_next[k]) - f32(upper[k]))
        bottom = f32(lower[k]) + across[k] * (f32(lower_next[k]) - f32(lower[k]))
        output[k] = np.int32(top + down[k] * (bottom - top) + f32(0.5))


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
def warp_rows(last: Pixels, shifts: Floats, output: Pixels, first: int, end: int) -> None:
    """Move each block by its entry in `shifts`, which is (2, H / 8, W / 8) in pixels."""
    height, blocks = len(last), shifts.shape[2]
    whole, fraction = scratch((2, blocks), np.int64), scratch((2, last.shape[1]), f32)
    spare = scratch((2, last.shape[1] + 3), np.uint8)
    for y in range(first, end):
        if y == first or y % WARP_BLOCK == 0:
            for axis in range(2):
                for block in range(blocks):
                    shift = shifts[axis, y // WARP_BLOCK, block]
                    whole[axis, block] = np.floor(shift)
                    for k in range(RUN):
                        fraction[axis, index(block * RUN + k)] = shift - np.floor(shift)
        # Neighbours that move by the same whole pixels go as one run, but for those at the edges.
        start = 0
        for stop in range(1, blocks + 1):
            right, down = whole[0, start], whole[1, start]
            if 1 < stop < blocks - 1 and whole[0, stop] == right and whole[1, stop] == down:
                continue
            x, length = start * WARP_BLOCK + right, (stop - start) * WARP_BLOCK + 1
            upper = _stretch(last[min(max(y + down, 0), height - 1)], x, length, spare[0])
            lower = _stretch(last[min(max(y + down + 1, 0), height - 1)], x, length, spare[1])
            a, b = start * RUN, stop * RUN
            _mix(upper, lower, fraction[0, a:b], fraction[1, a:b], output[y, a:b])
            start = stop


@kernel
def _compressed(change: np.float32) -> np.float32:
    return f32(CHANGE_SCALE) * change / np.sqrt(abs(change) + f32(CHANGE_KNEE))


@kernel
def _grey(red: np.float32, green: np.float32, blue: np.float32) -> np.float32:
    return (red + f32(2) * green + blue) * f32(0.25)


@kernel
def cue_rows(
    frame: Pixels, previous: Pixels, last: Pixels, cues: Floats, first: int, end: int
) -> None:
    """Fill `cues`, which is (H, CUES W)."""
    for y in range(first, end):
        new, old, unmoved, row = frame[y], previous[y], last[y], cues[y]
        for x in range(len(new) // 3):
            r, g, b = f32(new[3 * x]), f32(new[3 * x + 1]), f32(new[3 * x + 2])
            red, green, blue = f32(old[3 * x]) - r, f32(old[3 * x + 1]) - g, f32(old[3 * x + 2]) - b
            was = _grey(f32(unmoved[3 * x]), f32(unmoved[3 * x + 1]), f32(unmoved[3 * x + 2]))
            grey = _grey(r, g, b)
            row[CUES * x] = f32(GREY_SCALE) * grey - f32(2)
            row[CUES * x + 1] = _compressed(_grey(red, green, blue))
            row[CUES * x + 2] = _compressed(abs(red - green) + abs(blue - green))
            row[CUES * x + 3] = _compressed(abs(was - grey))


@kernel
def _byte(value: np.float32) -> np.int32:
    return np.int32(min(max(value + f32(0.5), f32(0)), f32(255)))


@kernel
def blend_rows(
    frame: Pixels,
    previous: Pixels,
    controls: Floats,
    weight: float,
    output: Pixels,
    first: int,
    end: int,
) -> None:
    """Fill `output`. `controls` is (H / BLOCK, W / BLOCK, CONTROLS BLOCK²)."""
    maps = scratch((CONTROLS, frame.shape[1] // 3), f32)
    darker, brighter, offsets = maps[0], maps[1], maps[2]
    for y in range(first, end):
        blocks, start = controls[y // BLOCK], index(y % BLOCK * CONTROLS * BLOCK)
        for block in range(len(blocks)):
            for control in range(CONTROLS):
                for k in range(BLOCK):
                    source = start + index(control * BLOCK + k)
                    maps[control, block * BLOCK + k] = blocks[block, source]
        new, old, row = frame[y], previous[y], output[y]
        for x in range(len(darker)):
            r, g, b = f32(new[3 * x]), f32(new[3 * x + 1]), f32(new[3 * x + 2])
            red, green, blue = f32(old[3 * x]) - r, f32(old[3 * x + 1]) - g, f32(old[3 * x + 2]) - b
            if_darker, otherwise = darker[x], brighter[x]
            control = if_darker if _grey(red, green, blue) < 0 else otherwise
            logit = f32(LOGIT_SCALE) * control - f32(1)
            share = f32(weight * MOST_SHARE / 2) * (
                f32(1) + logit / np.sqrt(f32(1) + logit * logit)
            )
            offset = f32(weight * OFFSET_SCALE) * offsets[x]
            row[3 * x] = _byte(r + share * red + offset)
            row[3 * x + 1] = _byte(g + share * green + offset)
            row[3 * x + 2] = _byte(b + share * blue + offset)
