"""Two priors that read t from a small window around each pixel."""

from torch import Tensor

from ros_weather_restore.imaging.priors import dark_channel
from ros_weather_restore.imaging.refinement import haziest_colour, window
from ros_weather_restore.stages.methods.classical import PriorStage

PATCH_RADIUS = 7
OMEGA = 0.95
"""The share of the veil that the dark channel prior removes; the rest keeps depth visible."""
THETA = (0.121779, 0.959710, -0.780245)
"""Depth from 1, brightness and saturation, as Zhu et al. fitted it."""


class DarkChannel(PriorStage):
    """He, Sun and Tang (2009): without haze, some channel is near black in every window."""

    def prior(self, hazy: Tensor, airlight: Tensor) -> Tensor:
        radius = window(hazy.shape[2:], PATCH_RADIUS)
        return 1 - OMEGA * dark_channel(hazy / airlight.clamp(min=1 / 255), radius)


class ColourAttenuation(PriorStage):
    """Zhu, Mai and Shao (2015): haze is bright and pale, so depth is linear in both."""

    def depth(self, hazy: Tensor) -> Tensor:
        """Return the least depth in each window, so that white objects do not seem far."""
        value = hazy.amax(1, keepdim=True)
        saturation = (value - hazy.amin(1, keepdim=True)) / value.clamp(min=1 / 255)
        depth = THETA[0] + THETA[1] * value + THETA[2] * saturation
        return dark_channel(depth, window(hazy.shape[2:], PATCH_RADIUS))

    def airlight(self, hazy: Tensor) -> Tensor:
        return haziest_colour(hazy, self.depth(hazy))

    def prior(self, hazy: Tensor, airlight: Tensor) -> Tensor:
        return (-self.depth(hazy)).exp().clamp(0.1, 0.9)
