"""The full-size passes of the stream stage for the CPU, on rows `first` to `end`.

Frames are (H, 3 W) uint8. A test keeps each equal to its module.
"""

import numpy as np

from ros_weather_restore.backends.cpu.jit import Floats, f32, index, kernel, scratch, to_byte
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.networks.restraint import BLOCK as RESTRAINT_BLOCK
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
            row[3 * x] = to_byte(r + share * red + offset)
            row[3 * x + 1] = to_byte(g + share * green + offset)
            row[3 * x + 2] = to_byte(b + share * blue + offset)


@kernel
def change_rows(change: Floats, frame: Pixels, restored: Pixels, first: int, end: int) -> None:
    """Fill `change` with each block's mean. Its rows, `first` and `end` are rows of blocks."""
    sums = scratch(frame.shape[1], np.uint16)
    values = 3 * RESTRAINT_BLOCK
    for band in range(first, end):
        for k in range(len(sums)):
            sums[k] = 0
        for y in range(band * RESTRAINT_BLOCK, (band + 1) * RESTRAINT_BLOCK):
            before, after = frame[y], restored[y]
            for k in range(len(sums)):
                sums[k] += np.uint8(max(before[k], after[k]) - min(before[k], after[k]))
        for block in range(change.shape[1]):
            total = f32(0)
            for k in range(values):
                total += f32(sums[index(block * values + k)])
            change[band, block] = total / f32(values * RESTRAINT_BLOCK)


@kernel
def undo_rows(
    frame: Pixels, restored: Pixels, shares: Floats, output: Pixels, first: int, end: int
) -> None:
    """Fill `output`. `shares` has one value for each block."""
    values = 3 * RESTRAINT_BLOCK
    for y in range(first, end):
        before, after, row, kept = frame[y], restored[y], output[y], shares[y // RESTRAINT_BLOCK]
        for k in range(len(row)):
            row[k] = after[k]
        for block in range(len(kept)):
            if kept[block] < 1:
                for step in range(values):
                    at = index(block * values + step)
                    was = f32(before[at])
                    row[at] = to_byte(was + kept[block] * (f32(after[at]) - was))
