"""The physics of haze. Pictures are (N, 3, H, W) in [0, 1]; every function exports as one graph."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

# Below the floor, sensor noise grows faster than detail returns.
TRANSMISSION_FLOOR = 0.08
QUAD_TREE_LEVELS = 4
VEIL_REMOVED = 31 / 32
HAZE_LINE_SHARPNESS = 60.0


def luminance(picture: Tensor) -> Tensor:
    """Return (R + 2 G + B) / 4, as (N, 1, H, W)."""
    return (picture[:, 0:1] + 2 * picture[:, 1:2] + picture[:, 2:3]) * 0.25


def remove_veil(
    hazy: Tensor, transmission: Tensor, airlight: Tensor, floor: float = TRANSMISSION_FLOOR
) -> Tensor:
    """Invert Koschmieder's law, I = J t + A (1 - t), for J. t is (N, 1, H, W), A (N, 3, 1, 1)."""
    return (hazy - airlight) / transmission.clamp(min=floor) + airlight


def dark_channel(picture: Tensor, radius: int) -> Tensor:
    """Return the least value over the channels and a square window, as (N, 1, H, W)."""
    side = 2 * radius + 1
    inverse = -picture.amin(1, keepdim=True)
    inverse = F.max_pool2d(inverse, (side, 1), 1, (radius, 0))
    return -F.max_pool2d(inverse, (1, side), 1, (0, radius))


def quad_tree_airlight(hazy: Tensor) -> Tensor:
    """Descend into the brightest, flattest quarter four times, and return its colour (N, 3, 1, 1).

    H and W are multiples of 16. A mask stands in for indexing, so the graph has no branches.
    """
    height, width = int(hazy.shape[2]), int(hazy.shape[3])
    leaves = 2**QUAD_TREE_LEVELS
    colours = F.avg_pool2d(hazy, (height // leaves, width // leaves))
    squares = F.avg_pool2d(hazy * hazy, (height // leaves, width // leaves))
    chosen = torch.ones_like(colours[:, :1, :1, :1])
    for level in range(1, QUAD_TREE_LEVELS + 1):
        mean = F.avg_pool2d(colours, leaves >> level)
        deviation = (F.avg_pool2d(squares, leaves >> level) - mean * mean).clamp(min=1e-6).sqrt()
        inside = F.interpolate(chosen, scale_factor=2.0)
        score = (mean - deviation).mean(1, keepdim=True) + 4 * inside
        chosen = (score >= score.amax((2, 3), keepdim=True)).to(hazy.dtype)
    return (colours * chosen).sum((2, 3), keepdim=True) / chosen.sum((2, 3), keepdim=True)


def direct_attenuation_prior(hazy: Tensor, airlight: Tensor, radius: int) -> Tensor:
    """Return t on the prior that J t, the direct attenuation, is dark somewhere in each window."""
    return (1 - VEIL_REMOVED * dark_channel(hazy / airlight.clamp(min=0.05), radius)).clamp(0, 1)


def sphere_directions(count: int) -> Tensor:
    """Return (count, 3) unit vectors spread evenly, on a Fibonacci spiral."""
    index = torch.arange(count) + 0.5
    z = 1 - 2 * index / count
    turn = index * math.pi * (3 - math.sqrt(5))
    ring = (1 - z * z).sqrt()
    return torch.stack([ring * turn.cos(), ring * turn.sin(), z], 1)


def haze_line_average(
    hazy: Tensor, airlight: Tensor, transmission: Tensor, directions: Tensor
) -> Tensor:
    """Give pixels in one direction from A one ratio of t to their distance from A.

    Membership of a line is soft, so that t does not jump from frame to frame.
    """
    offset = (hazy - airlight).flatten(2)
    distance = ((offset * offset).sum(1, keepdim=True) + 1e-6).sqrt()
    member = (HAZE_LINE_SHARPNESS * (offset / distance).transpose(1, 2) @ directions.T).softmax(2)
    ratio = (transmission.flatten(2) @ member) / (distance @ member + 1e-6)
    return (ratio @ member.transpose(1, 2) * distance).reshape(transmission.shape).clamp(0, 1)


def guided_coefficients(
    guide: Tensor, source: Tensor, radius: int, epsilon: float
) -> tuple[Tensor, Tensor]:
    """Return the guided filter's a and b, with which source is about a guide + b; (N, 1, H, W)."""

    def mean(values: Tensor) -> Tensor:
        side = 2 * radius + 1
        values = F.avg_pool2d(values, (side, 1), 1, (radius, 0), count_include_pad=False)
        return F.avg_pool2d(values, (1, side), 1, (0, radius), count_include_pad=False)

    mean_guide, mean_source = mean(guide), mean(source)
    covariance = mean(guide * source) - mean_guide * mean_source
    slope = covariance / (mean(guide * guide) - mean_guide * mean_guide + epsilon)
    return mean(slope), mean(mean_source - slope * mean_guide)
