"""The gamma correction prior (Ju, Ding, Guo and Zhang, IEEE TIP 2020).

The equations are as the defogging review restates them. It gives neither the exponent nor the
indicator that chooses theta. Those two are our own, so this is not the authors' IDGCP.
"""

import torch
from torch import Tensor

from ros_weather_restore.imaging import priors
from ros_weather_restore.imaging.refinement import within
from ros_weather_restore.stages.methods.classical import PriorStage

# GAMMA and MAX_CLIPPED_FRACTION were chosen on training photos under synthetic haze.
GAMMA = 0.5
EPSILON = 1e-3
THETAS = torch.linspace(0, 8, 65)
SEARCH_SIDE = 96
MAX_CLIPPED_FRACTION = 0.002


def virtual(hazy: Tensor) -> Tensor:
    """Return what the prior takes for the same scene under another density of haze."""
    return 1 - (1 - hazy) ** GAMMA


def depth_ratio(hazy: Tensor, airlight: Tensor) -> Tensor:
    """Return d0, (N, 1, H, W), from Koschmieder's law for the picture and for its virtual twin."""
    airlight = airlight.clamp(2 * EPSILON, 1 - EPSILON)
    hazy = hazy.minimum(airlight - EPSILON)
    ratio = (airlight - hazy) / (virtual(airlight) - virtual(hazy))
    return (-ratio.log() - (virtual(airlight) / airlight).log()).mean(1, keepdim=True)


class GammaCorrection(PriorStage):
    """t is exp(-theta d0) at every pixel, so one number is all there is to search for."""

    def prior(self, hazy: Tensor, airlight: Tensor) -> Tensor:
        small = within(hazy, SEARCH_SIDE)
        thetas = THETAS.to(hazy.device)
        trials = (-thetas.view(-1, 1, 1, 1) * depth_ratio(small, airlight)).exp()
        clipped = (priors.remove_veil(small, trials, airlight) < 0).float().mean((1, 2, 3))
        # The indicator: remove as much haze as loses only a small fraction of the picture to black.
        theta = torch.where(clipped <= MAX_CLIPPED_FRACTION, thetas, 0).max()
        return (-theta * depth_ratio(hazy, airlight)).exp()
