"""Local measures of level and contrast, in which a veil shows at once.

A veil lifts the darkest values and multiplies all contrast by t, so contrast is given as its log.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.imaging.priors import luminance

STATISTICS = 11
CELL = 4
# Half a grey level: fainter contrast than this is rounding.
FAINTEST = 0.002


def local_statistics(picture: Tensor) -> Tensor:
    """Turn (N, 3, H, W) in [0, 1] into (N, STATISTICS, H / CELL, W / CELL), each about +-1."""
    grey = luminance(picture)
    half = F.avg_pool2d(grey, 2)
    colour = F.avg_pool2d(picture, CELL)
    quarter = luminance(colour)
    darkest = -F.max_pool2d(-picture.amin(1, keepdim=True), CELL)
    brightest = F.max_pool2d(picture.amax(1, keepdim=True), CELL)
    contrasts = [
        F.avg_pool2d((grey - F.interpolate(half, scale_factor=2.0)).abs(), CELL),
        F.avg_pool2d((half - F.interpolate(quarter, scale_factor=2.0)).abs(), 2),
        (colour - quarter).abs().mean(1, keepdim=True),
    ]
    levels = [darkest, brightest]
    parts = [
        4 * colour - 2,
        *(4 * level - 2 for level in levels),
        *((level + 0.02).log() + 1.3 for level in levels),
        *((contrast + FAINTEST).log() + 4 for contrast in contrasts),
        10 * (colour[:, 2:] - colour[:, :1]),
    ]
    return torch.cat(parts, 1)
