"""Undo what a stream network did where it changed a region more than the weather accounts for.

A near bush or a lane mark that the alignment has missed looks like a particle. But rain and snow
fall all over a picture, and little is missed unless near and far things move differently. Frames
are (H, W, 3) in 0..255.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.networks.base import Graph

BLOCK = 8
# Even sparse rain has a streak in most areas of this many blocks a side.
AREA = 8


class Allowance(NamedTuple):
    """By how many grey levels, on average, a region of 3x3 blocks may change."""

    without_parallax: float
    with_dense_particles: float
    with_few_particles: float


# These suit validation photos, filmed in clear air and under each weather. Any square of 16 pixels
# lies within one region, so under the 8.8 it changes by less than 20.
ALLOWED = {"rain": Allowance(22, 8.8, 1.5), "snow": Allowance(90, 30, 1.5)}
# From few particles to dense ones, the typical area's change runs between these.
DENSE = (0.6, 1.3)
# Heavy weather is always allowed this many times that change.
TIMES_TYPICAL = 4.0
# From no parallax to some, the flow's mean deviation runs between these shares of the frame.
PARALLAX = (2e-4, 6e-4)


class BlockChange(Graph):
    """The mean absolute change of each block, (1, 1, H / BLOCK, W / BLOCK)."""

    any_size = True

    def forward(self, frame: Tensor, restored: Tensor) -> Tensor:
        change = (restored.float().clamp(0, 255) - frame.float()).abs().round()
        return F.avg_pool2d(change.mean(2)[None, None], BLOCK)


def shares_to_keep(block_change: Tensor, flow: Tensor, kind: str) -> Tensor:
    """Return the share of each block's change that keeps its regions within their allowance."""
    areas = F.avg_pool2d(block_change, min(AREA, *block_change.shape[2:]))
    # The mean of the roots is hardly moved by a few areas, however much those change.
    typical = areas.sqrt().mean((2, 3), keepdim=True).square()
    deviation = (flow - flow.mean((2, 3), keepdim=True)).abs().mean((1, 2, 3), keepdim=True)
    rigid, dense, few = ALLOWED[kind]
    with_parallax = few + _ramp(typical, *DENSE) * (dense - few)
    allowed = rigid + _ramp(deviation, *PARALLAX) * (with_parallax - rigid)
    allowed = torch.maximum(allowed, TIMES_TYPICAL * typical)
    worst_around = F.max_pool2d(F.avg_pool2d(block_change, 3, 1, 1), 3, 1, 1)
    return allowed / torch.maximum(worst_around, allowed)


def _ramp(value: Tensor, low: float, high: float) -> Tensor:
    return ((value - low) / (high - low)).clamp(0, 1)


class Undo(Graph):
    """Moves each block of the restored frame back toward the frame, keeping its share."""

    any_size = returns_frame = True

    def forward(self, frame: Tensor, restored: Tensor, shares: Tensor) -> Tensor:
        kept = F.interpolate(shares, scale_factor=float(BLOCK))[0, 0, :, :, None]
        return torch.addcmul(frame.float(), kept, restored.float().clamp(0, 255) - frame.float())
