"""Undo what the stream network did where it changed a region far more than the rest of the frame.

Rain and snow fall all over a picture. A near bush or a passing car that the alignment has missed
looks like a large particle, but is in one place. Frames are (H, W, 3) in 0..255.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.networks.base import Graph

BLOCK = 8
# A region of 2x2 blocks may change by this many grey levels on average, plus this many times the
# typical region's change. Chosen on validation photos, filmed with parallax.
ALLOWED = {"rain": (2.0, 5.0), "snow": (30.0, 6.0)}


class BlockChange(Graph):
    """The mean absolute change of each block, (1, 1, H / BLOCK, W / BLOCK)."""

    any_size = True

    def forward(self, frame: Tensor, restored: Tensor) -> Tensor:
        change = (restored.float().clamp(0, 255) - frame.float()).abs().round()
        return F.avg_pool2d(change.mean(2)[None, None], BLOCK)


def shares_to_keep(block_change: Tensor, kind: str) -> Tensor:
    """Return how much of each block's change to keep: all while it is allowed, none at double."""
    floor, factor = ALLOWED[kind]
    # The mean of the roots is hardly moved by a few blocks, however much those change.
    typical = block_change.sqrt().mean((2, 3), keepdim=True).square()
    regions = F.avg_pool2d(block_change, 2, 1)
    worst_around = F.max_pool2d(regions, 2, 1, 1)
    return (2 - worst_around / (floor + factor * typical)).clamp(0, 1)


class Undo(Graph):
    """Moves each block of the restored frame back toward the frame, keeping its share."""

    any_size = returns_frame = True

    def forward(self, frame: Tensor, restored: Tensor, shares: Tensor) -> Tensor:
        kept = F.interpolate(shares, scale_factor=float(BLOCK))[0, 0, :, :, None]
        return torch.addcmul(frame.float(), kept, restored.float().clamp(0, 255) - frame.float())
