"""DehazeNet (Cai, Xu, Jia, Qing and Tao, IEEE TIP 2016)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ros_weather_restore.imaging import priors
from ros_weather_restore.imaging.refinement import (
    PAPER_SIDE,
    guided_filter,
    haziest_colour,
    window,
    within,
)
from ros_weather_restore.networks.published.layers import local_maximum, starting_at

# The last layer sums 1,728 inputs. Unscaled, one step of Adam would saturate the BReLU for good.
REGRESSION_SCALE = 1 / 32


class DehazeNet(nn.Module):
    """Maxout features, three scales, a local extremum and a BReLU regress t from each patch."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Conv2d(3, 16, 5, padding=2, padding_mode="replicate")
        self.scales = nn.ModuleList(nn.Conv2d(4, 16, n, padding=n // 2) for n in (3, 5, 7))
        self.regression = starting_at(0.0, nn.Conv2d(48, 1, 6))

    def transmission(self, hazy: Tensor) -> Tensor:
        """Return t, (N, 1, H, W), before refinement."""
        maxout = self.features(hazy - 0.5).unflatten(1, (4, 4)).amax(2)
        extrema = local_maximum(torch.cat([scale(maxout) for scale in self.scales], 1), 7)
        regressed = self.regression(F.pad(extrema, (2, 3, 2, 3), "replicate")).float()
        return (0.8 + regressed * REGRESSION_SCALE).clamp(0, 1)

    def forward(self, hazy: Tensor) -> Tensor:
        small = within(hazy, PAPER_SIDE)
        rough = self.transmission(small)
        # An untrained t cannot say where the haze is thickest.
        haziness = priors.dark_channel(small, 7) if self.training else -rough
        transmission = guided_filter(
            priors.luminance(hazy), rough, window(hazy.shape[2:], 50), 1e-3
        )
        return priors.remove_veil(hazy, transmission, haziest_colour(small, haziness)).clamp(0, 1)
