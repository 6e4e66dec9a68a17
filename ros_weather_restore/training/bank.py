"""Pictures of any sizes in one tensor, from which a batch of crops is a single lookup."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.imaging.pixels import Pixels


class Bank:
    """(H, W, C) uint8 pictures on the training device."""

    def __init__(self, pictures: Sequence[Pixels], device: torch.device) -> None:
        flat = np.concatenate([picture.reshape(-1, picture.shape[2]) for picture in pictures])
        self.pixels = torch.from_numpy(flat).to(device)
        self.sizes = torch.tensor([picture.shape[:2] for picture in pictures], device=device)
        areas = self.sizes.prod(1)
        self.starts = areas.cumsum(0) - areas

    def crops(self, count: int, size: tuple[int, int]) -> Tensor:
        """Return (count, C, *size) in [0, 1]: random crops, half of them mirrored."""
        device = self.pixels.device
        which = torch.randint(len(self.starts), (count,), device=device)
        heights, widths = self.sizes[which].split(1, 1)
        rows, columns = _span(heights, size[0]), _span(widths, size[1])
        columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns, columns.flip(1))
        index = (self.starts[which, None] + rows * widths)[:, :, None] + columns[:, None, :]
        # A lookup as an embedding is four times as fast as plain indexing.
        return F.embedding(index, self.pixels).permute(0, 3, 1, 2).contiguous() / 255


def _span(sides: Tensor, length: int) -> Tensor:
    """Return (N, length) running indices from a random start, reflected where a side is short."""
    slack = (sides - length).clamp(min=0) + 1
    start = (torch.rand(sides.shape, device=sides.device) * slack).long()
    index = (start + torch.arange(length, device=sides.device)) % (2 * sides)
    return torch.where(index < sides, index, 2 * sides - 1 - index)
