"""A local tone curve after the law: more contrast where the restored picture is still flat."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.imaging import priors
from ros_weather_restore.imaging.tone import tone_curve
from ros_weather_restore.networks.base import Graph
from ros_weather_restore.networks.veil_maps import THUMBNAIL, VeilMaps

# These were chosen with a small detector, on training photos of real fog with model-labelled boxes.
# The neighbourhood's deviation in thumbnail pixels, and the deviation of luminance that is wanted.
REACH, WANTED = 8.0, 0.16
MOST_GAIN = 4.0
# A region that varies by less than this is sky or bare fog, where only noise would grow.
FLAT = 0.02
POOL = 4


def restored_guide(guide: Tensor, applied: Tensor, airlight: Tensor, tone: Tensor) -> Tensor:
    """Return the thumbnail's luminance after the law and the tone of such maps."""
    lifted = priors.remove_veil(guide, applied, priors.luminance(airlight))
    return tone_curve(lifted.clamp(0, 1), priors.luminance(tone[:, :, :1, :1]))


class LocalTone(Graph):
    """Veil maps and `contrast` (1,) to curves (1, 2, *THUMBNAIL): a pivot, and the slope there."""

    fixed_size = True
    down: Tensor
    across: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("down", _gaussian(THUMBNAIL[0]), persistent=False)
        self.register_buffer("across", _gaussian(THUMBNAIL[1]).T.contiguous(), persistent=False)

    def forward(self, maps: Tensor, contrast: Tensor) -> Tensor:
        veil = VeilMaps(maps)
        grey = restored_guide(veil.guide, veil.applied, veil.airlight, veil.tone)
        pivot = self._around(grey)
        variance = self._around((grey - pivot) * (grey - pivot))
        slope = (WANTED * variance.sqrt() / (variance + FLAT**2)).clamp(1, MOST_GAIN)
        return torch.cat([pivot.clamp(0.02, 0.98), 1 + contrast * (slope - 1)], 1)

    def _around(self, values: Tensor) -> Tensor:
        return self.down @ (F.avg_pool2d(values, POOL) @ self.across)


def _gaussian(side: int) -> Tensor:
    """Return the weights (side, side / POOL) that blur pooled values and enlarge them again."""
    distance = torch.arange(side)[:, None] + 0.5 - POOL * (torch.arange(side // POOL) + 0.5)
    return (-(distance / REACH).square() / 2).clamp(min=-30).softmax(1)


def apply_curves(picture: Tensor, curves: Tensor) -> Tensor:
    """Steepen the luminance of (N, 3, H, W) in [0, 1] at the pivot; black and white stay put."""
    fine = F.interpolate(curves, picture.shape[2:], mode="bilinear")
    pivot, slope = fine[:, 0:1], fine[:, 1:2]
    offset = priors.luminance(picture) - pivot
    room = torch.where(offset > 0, 1 - pivot, pivot)
    steeper = slope * offset * room / (room + (slope - 1) * offset.abs())
    return (picture + (steeper - offset)).clamp(0, 1)
