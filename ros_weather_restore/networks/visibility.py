"""How much of the scene can be made out: a small U-Net that labels each part of the frame."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ros_weather_restore.networks.base import Graph, UNet
from ros_weather_restore.networks.statistics import STATISTICS, local_statistics

OVERVIEW = (192, 256)
# The scene is visible where t is over the first, and a trace of it is left down to the second.
VISIBLE_TRANSMISSION = 0.1
TRACE_TRANSMISSION = 0.06
# A frame that seems to be nearly all housing or border is in truth covered or dark.
LEAST_SCENE = 0.25


class VisibilityMaps(NamedTuple):
    """Logits, each (N, 1, 24, 32). `fixed` marks what is fixed to the camera; `veil` is 1 - t."""

    visible: Tensor
    trace: Tensor
    fixed: Tensor
    veil: Tensor


class VisibilityEstimator(Graph):
    """Overviews (N, *OVERVIEW, 3) in 0..255 to (N, 4): `scene_means`, and the brightness."""

    fixed_size = True

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(STATISTICS, 24, 1), nn.ReLU(), nn.Conv2d(24, 24, 2, 2))
        self.body = UNet(((24, 1, 1), (40, 1, 1), (64, 1, 1), (64, 1, 0)), context=True)
        self.head = nn.Conv2d(24, len(VisibilityMaps._fields), 1)

    def maps(self, overviews: Tensor) -> VisibilityMaps:
        """Label each part of the frames."""
        statistics = local_statistics(overviews.permute(0, 3, 1, 2).float() / 255)
        logits = self.head(self.body(self.stem(statistics.to(self.dtype)))).float()
        return VisibilityMaps(*logits.split(1, 1))

    def forward(self, overviews: Tensor) -> Tensor:
        brightness = overviews.float().flatten(1).mean(1, keepdim=True) / 255
        return torch.cat([scene_means(self.maps(overviews)), brightness], 1)


def scene_means(maps: VisibilityMaps) -> Tensor:
    """Return (N, 3): the visible share of the scene, the share with a trace, and the mean veil."""
    scene = (-maps.fixed).sigmoid()
    values = torch.cat([maps.visible, maps.trace, maps.veil], 1).sigmoid()
    return (values * scene).mean((2, 3)) / scene.mean((2, 3)).clamp(min=LEAST_SCENE)
