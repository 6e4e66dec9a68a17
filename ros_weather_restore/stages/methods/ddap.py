"""The model-based half of our own dehazer, without its network."""

import torch
from torch import Tensor

from ros_weather_restore.imaging import priors
from ros_weather_restore.imaging.refinement import resized
from ros_weather_restore.networks.base import Graph
from ros_weather_restore.networks.dehazer import VeilPrior
from ros_weather_restore.networks.veil_maps import THUMBNAIL

# The prior takes all sky for dense haze, and here no network corrects that.
# Chosen on training photos under synthetic haze.
FLOOR = 0.4


class PriorEstimator(Graph):
    """Stands in for VeilEstimator: the dark direct attenuation prior, averaged on haze lines."""

    fixed_size = True

    def __init__(self) -> None:
        super().__init__()
        self.prior = VeilPrior()

    def forward(self, thumbnails: Tensor) -> Tensor:
        hazy = thumbnails.permute(0, 3, 1, 2).float() / 255
        airlight, rough = self.prior(hazy)
        guide = priors.luminance(hazy)
        transmission = resized(rough, THUMBNAIL)
        slope, offset = priors.guided_coefficients(guide, transmission.clamp(min=FLOOR), 8, 1e-3)
        applied, tone = slope * guide + offset, torch.ones_like(hazy)
        return torch.cat([applied, slope, guide, airlight * tone, tone, transmission], 1)
