"""Random numbers, one a picture, shaped (N, 1, 1, 1) and made on the pictures' device.

Nothing in the synthesis reads a value back to the host, so a training step is one CUDA graph.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F


class Draws:
    """Draws for a batch of `count` pictures."""

    def __init__(self, count: int, device: torch.device) -> None:
        self.count, self.device = count, device

    def uniform(self, low: float, high: float, channels: int = 1) -> Tensor:
        """Draw evenly between the limits."""
        return low + (high - low) * torch.rand(self.count, channels, 1, 1, device=self.device)

    def log_uniform(self, low: float, high: float) -> Tensor:
        """Draw so that each doubling is as likely as another."""
        return self.uniform(math.log(low), math.log(high)).exp()

    def normal(self, deviation: float, channels: int = 1) -> Tensor:
        """Draw around zero."""
        return deviation * torch.randn(self.count, channels, 1, 1, device=self.device)

    def chance(self, probability: float) -> Tensor:
        """Draw true with the given probability."""
        return self.uniform(0, 1) < probability

    def some(self, share: float) -> Tensor:
        """Draw the indices of a `share` of the pictures, so that only those need the work."""
        return torch.rand(self.count, device=self.device).argsort()[: math.ceil(share * self.count)]

    def field(self, size: tuple[int, int], cells: int) -> Tensor:
        """Draw a smooth (N, 1, *size) map of about unit deviation, with `cells` bumps a side."""
        coarse = torch.randn(self.count, 1, cells, cells, device=self.device)
        if 4 * cells < max(size):  # Bumps of more than a few pixels would show their corners.
            coarse = F.interpolate(coarse, 4 * cells, mode="bicubic", align_corners=True)
        return F.interpolate(coarse, size, mode="bilinear", align_corners=True)

    def axes(self, size: tuple[int, int]) -> tuple[Tensor, Tensor]:
        """Return the rows (H, 1) and the columns (W,) as offsets from the centre, in pixels."""
        rows, columns = (torch.arange(side, device=self.device) - side // 2 for side in size)
        return rows[:, None].float(), columns.float()
