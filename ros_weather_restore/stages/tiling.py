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
        if size > length:
            edge = frame.narrow(axis, length - 1, 1).repeat_interleave(size - length, axis)
            frame = torch.cat([frame, edge], axis)
        tiles = [self._along(axis + 1, frame.narrow(axis, s, size), weight) for s in starts]
        return _joined(tiles, starts, axis).narrow(axis, 0, length)


def _joined(tiles: list[Tensor], starts: list[int], axis: int) -> Tensor:
    """Put equal, overlapping tiles together."""
    if len(tiles) == 1:
        return tiles[0]
    size, parts, done = tiles[0].shape[axis], [], 0
    for old, new, begun, start in zip(tiles, tiles[1:], starts, starts[1:], strict=False):
        overlap = begun + size - start
        seam = min(SEAM, overlap)
        cut = max(done, start + (overlap - seam) // 2)
        fade = (torch.arange(seam, device=old.device) + 0.5).view(-1, *[1] * (2 - axis)) / seam
        leaving, coming = old.narrow(axis, cut - begun, seam), new.narrow(axis, cut - start, seam)
        parts += [
            old.narrow(axis, done - begun, cut - done),
            to_bytes(leaving.float().lerp(coming.float(), fade)),
        ]
        done = cut + seam
    parts.append(tiles[-1].narrow(axis, done - starts[-1], starts[-1] + size - done))
    return torch.cat(parts, axis)
