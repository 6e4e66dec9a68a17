"""Align one frame with the next: a coarse mesh of motion, and the warp that follows it.

Pictures are (N, C, H, W) in 0..255. A flow is (N, 2, h, w), rightward and then downward: where
each part of the new frame was in the old one, as a share of the width and of the height.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ros_weather_restore.imaging.resizing import enlarging

# A cell of the mesh is this many pixels of the tracked pictures. A finer mesh follows the flakes.
CELL = 16
# Each round's shrinking, and how far in cells a gradient has a say. These and the next two did
# best on training photos under heavy rain and snow, with pans, zooms and parallax.
Rounds = tuple[tuple[int, float], ...]
ROUNDS: Rounds = ((16, 8.0), (8, 4.0), (4, 2.0), (2, 1.0), (2, 1.0), (1, 1.0))
# A difference of this many grey levels halves a pixel's weight: it is a particle, or moves alone.
OUTLIER = 6.0
# In squared grey levels a pixel. Where the gradients are weaker than this, the flow stays as it is.
DAMPING = 0.15
# The warp moves square blocks of this side, which a CPU does with no lookup for each pixel.
BLOCK = 8


class MeshFlow(nn.Module):
    """Lucas and Kanade's method from coarse to fine, on grey pictures of one `size`."""

    def __init__(self, size: tuple[int, int], rounds: Rounds = ROUNDS) -> None:
        super().__init__()
        self.shrinks = [shrink for shrink, _ in rounds]
        self.rounds = nn.ModuleList(_Round(size, shrink, reach) for shrink, reach in rounds)

    def forward(self, old: Tensor, new: Tensor) -> Tensor:
        pyramid = {1: (old, new)}
        for shrink in (2, 4, 8, CELL):
            old, new = F.avg_pool2d(old, 2), F.avg_pool2d(new, 2)
            pyramid[shrink] = (old, new)
        details = {each: list(map(_detail, pyramid[each])) for each in sorted(set(self.shrinks))}
        flow = torch.cat([torch.zeros_like(old)] * 2, 1)
        for shrink, refine in zip(self.shrinks, self.rounds, strict=True):
            flow = refine(*details[shrink], flow)
        return flow


def _detail(picture: Tensor) -> Tensor:
    """Take away the local mean, whose changes by particles and exposure would pass for motion."""
    height, width = picture.shape[2:]
    # Sums of slices, since OpenVINO pools a lone channel seven times as slowly.
    padded = F.pad(picture, (2, 2, 2, 2), mode="replicate")
    columns = sum((padded[:, :, k : k + height] for k in range(1, 5)), padded[:, :, :height])
    sums = sum((columns[..., k : k + width] for k in range(1, 5)), columns[..., :width])
    return picture - sums / 25


class _Round(nn.Module):
    """One Gauss-Newton step at one level of the pyramid."""

    down: Tensor
    across: Tensor
    pixel: Tensor

    def __init__(self, size: tuple[int, int], shrink: int, reach: float) -> None:
        super().__init__()
        height, width = size[0] // shrink, size[1] // shrink
        self.register_buffer("down", _window(height, size[0] // CELL, reach), persistent=False)
        self.register_buffer("across", _window(width, size[1] // CELL, reach).T, persistent=False)
        pixel = torch.tensor([1 / width, 1 / height]).view(2, 1, 1)
        self.register_buffer("pixel", pixel, persistent=False)
        self.outlier = OUTLIER * shrink**0.5
        self.follow = MeshWarp((height, width), (size[0] // CELL, size[1] // CELL))

    def forward(self, old: Tensor, new: Tensor, flow: Tensor) -> Tensor:
        old = self.follow(old, flow)
        # The gradients are the old picture's, which on a stream has no particles.
        along_x = (old[:, :, 1:-1, 2:] - old[:, :, 1:-1, :-2]) / 2
        along_y = (old[:, :, 2:, 1:-1] - old[:, :, :-2, 1:-1]) / 2
        error = (new - old)[:, :, 1:-1, 1:-1]
        # A steep edge that is a little off gives a large error, and is no outlier.
        allowed = self.outlier**2 + along_x * along_x + along_y * along_y
        weight = allowed / (allowed + error * error)
        x, y = weight * along_x, weight * along_y
        products = (x * along_x, x * along_y, y * along_y, x * error, y * error)
        xx, xy, yy, xe, ye = (self.down @ (each @ self.across) for each in products)
        damping = DAMPING + 0.02 * (xx + yy)
        xx, yy = xx + damping, yy + damping
        step = torch.cat([yy * xe - xy * ye, xx * ye - xy * xe], 1) / (xx * yy - xy * xy)
        return flow + step.clamp(-2, 2) * self.pixel


def _window(pixels: int, cells: int, reach: float) -> Tensor:
    """Return (cells, pixels - 2) weights. Their long tails let a blank cell follow the rest."""
    places = (torch.arange(1, pixels - 1) + 0.5) * cells / pixels
    distance = (places - (torch.arange(cells)[:, None] + 0.5)) / reach
    weights = (1 + distance.square() / 3) ** -2
    return weights / weights.sum(1, keepdim=True)


class MeshWarp(nn.Module):
    """Moves each pixel of pictures of one `size` by a flow of one `mesh` size."""

    down: Tensor
    across: Tensor
    grid: Tensor

    def __init__(self, size: tuple[int, int], mesh: tuple[int, int]) -> None:
        super().__init__()
        # Enlarging by matrix products gives x and y side by side, which a CPU is slow to arrange.
        down, across = map(enlarging, mesh, size)
        self.register_buffer("down", down.T.contiguous(), persistent=False)
        self.register_buffer("across", 2 * torch.kron(across, torch.eye(2)), persistent=False)
        self.register_buffer("grid", _grid(torch.zeros(1, 2, *size)).flatten(2), persistent=False)

    def forward(self, picture: Tensor, flow: Tensor) -> Tensor:
        grid = self.grid + self.down @ (flow.permute(0, 2, 3, 1).flatten(2) @ self.across)
        return _sample(picture, grid.unflatten(2, (-1, 2)), "bilinear")


def _grid(flow: Tensor) -> Tensor:
    """Return where each pixel comes from, (N, H, W, 2) from -1 to 1, given its own flow."""
    height, width = flow.shape[2:]
    rows = (torch.arange(height, device=flow.device).float()[:, None] + 0.5) / height
    columns = (torch.arange(width, device=flow.device).float() + 0.5) / width
    return 2 * torch.stack([flow[:, 0] + columns, flow[:, 1] + rows], 3) - 1


def _sample(picture: Tensor, grid: Tensor, mode: str) -> Tensor:
    return F.grid_sample(picture, grid, mode, padding_mode="border", align_corners=False)


def warp(old: Tensor, flow: Tensor, mode: str = "bilinear") -> Tensor:
    """Return the old frame as the new one's camera sees it. Sides are multiples of BLOCK."""
    blocks = by_block(flow, old.shape[2], old.shape[3])
    return _sample(old, _grid(F.interpolate(blocks, scale_factor=float(BLOCK))), mode)


def by_block(flow: Tensor, height: int, width: int) -> Tensor:
    """Return the flow of each block of a frame."""
    return F.interpolate(flow, (height // BLOCK, width // BLOCK), mode="bilinear")
