"""Tone curves and the low band. Pictures are (N, C, H, W) in [0, 1]."""

from torch import Tensor
from torch.nn import functional as F


def tone_curve(picture: Tensor, gain: Tensor) -> Tensor:
    """Multiply shadows by `gain` and keep white in place. 1 / gain inverts it."""
    return picture * gain / (1 + (gain - 1) * picture)


def low_band(picture: Tensor) -> Tensor:
    """Blur with the 3x3 binomial kernel, repeating the edge."""
    padded = F.pad(picture, (1, 1, 1, 1), mode="replicate")
    columns = padded[:, :, :-2] + 2 * padded[:, :, 1:-1] + padded[:, :, 2:]
    return (columns[..., :-2] + 2 * columns[..., 1:-1] + columns[..., 2:]) / 16
