"""A frame-to-frame network as a stage: pad or tile, run, and crop."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ros_weather_restore.backends.base import Runner
from ros_weather_restore.imaging.pixels import MAX_SIDE
from ros_weather_restore.networks.base import to_bytes
from ros_weather_restore.stages.base import Stage, scalar

OVERLAP = 64
# Tiles meet in the middle of their overlap, where neither saw padding, and fade over this much.
SEAM = 8


@dataclass(frozen=True)
class SizeRequirements:
    """The heights, or the widths, that a network takes. Both bounds are multiples too."""

    minimum: int = 1
    maximum: int = MAX_SIDE
    multiple: int = 1

    def tiles(self, length: int) -> tuple[int, list[int]]:
        """Return the size and the starts of equal, overlapping tiles that cover `length`."""
        overlap = min(OVERLAP, self.maximum // 4)
        count = (
            1
            if length <= self.maximum
            else math.ceil((length - overlap) / (self.maximum - overlap))
        )
        size = math.ceil((length + (count - 1) * overlap) / count / self.multiple) * self.multiple
        size = max(size, self.minimum)
        return size, [index * (length - size) // max(1, count - 1) for index in range(count)]


class NetworkStage(Stage):
    """Pads a frame that is too small by repeating its edge, and tiles one that is too large."""

    def __init__(self, run: Runner, rows: SizeRequirements, columns: SizeRequirements) -> None:
        self._run, self._sides = run, (rows, columns)

    def run(self, frame: Tensor, state: None, elapsed: float, weight: float) -> tuple[Tensor, None]:
        return self._along(0, frame, scalar(weight, frame)), None

    def _along(self, axis: int, frame: Tensor, weight: Tensor) -> Tensor:
        """Fit the rows, then within each band the columns, and then run the network."""
        if axis == len(self._sides):
            return self._run(frame, weight)
        length = frame.shape[axis]
        size, starts = self._sides[axis].tiles(length)
        frame = padded(frame, axis, size - length)
        tiles = [self._along(axis + 1, frame.narrow(axis, s, size), weight) for s in starts]
        return _joined(tiles, starts, axis).narrow(axis, 0, length)


def padded(frame: Tensor, axis: int, extra: int) -> Tensor:
    """Repeat the last row or column `extra` times, if that is over 0."""
    if extra <= 0:
        return frame
    edge = frame.narrow(axis, frame.shape[axis] - 1, 1).repeat_interleave(extra, axis)
    return torch.cat([frame, edge], axis)


def _joined(tiles: list[Tensor], starts: list[int], axis: int) -> Tensor:
    """Put equal, overlapping tiles together."""
    if len(tiles) == 1:
        return tiles[0]
    size = tiles[0].shape[axis]

    def piece(index: int, start: int, end: int) -> Tensor:
        """Return a part of a tile, by its place in the frame."""
        return tiles[index].narrow(axis, start - starts[index], end - start)

    parts, done = [], 0
    for index in range(1, len(tiles)):
        overlap = starts[index - 1] + size - starts[index]
        seam = min(SEAM, overlap)
        cut = max(done, starts[index] + (overlap - seam) // 2)
        ramp = (torch.arange(seam, device=tiles[0].device) + 0.5) / seam
        ramp = ramp.view((-1, 1, 1) if axis == 0 else (-1, 1))
        leaving, coming = piece(index - 1, cut, cut + seam), piece(index, cut, cut + seam)
        parts += [piece(index - 1, done, cut), to_bytes(leaving.float().lerp(coming.float(), ramp))]
        done = cut + seam
    parts.append(piece(-1, done, starts[-1] + size))
    return torch.cat(parts, axis)
