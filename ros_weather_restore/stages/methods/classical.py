"""The two shapes of a method that has no network."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ros_weather_restore.backends.reference import require_finite
from ros_weather_restore.imaging import priors
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.imaging.refinement import (
    PAPER_SIDE,
    guided_filter,
    haziest_colour,
    resized,
    window,
    within,
)
from ros_weather_restore.networks.base import to_bytes
from ros_weather_restore.networks.veil_maps import THUMBNAIL
from ros_weather_restore.stages.base import SmoothedStage, Stage
from ros_weather_restore.stages.methods.network import as_frame, as_picture

Plane = NDArray[np.floating[Any]]
# He, Sun and Tang's t0, which the other priors share. Our dehazer has a floor of its own.
PAPER_T0 = 0.1


def rounded(levels: Plane) -> Pixels:
    """Round grey levels to bytes."""
    return np.asarray(cv2.convertScaleAbs(np.maximum(levels, 0)), np.uint8)


class PixelStage(Stage):
    """Runs a function of (H, W, 3) uint8 RGB on the CPU."""

    def __init__(self, restore: Callable[[Pixels], Pixels]) -> None:
        self._restore = restore

    def run(self, frame: Tensor, state: None, elapsed: float, weight: float) -> tuple[Tensor, None]:
        if frame.shape[:2] == (1, 1):  # It has no contrast, and OpenCV 4.5.4 refuses it.
            return frame.clone(), None
        rgb = np.ascontiguousarray(frame.cpu().numpy())
        blend = cv2.addWeighted(rgb, 1 - weight, self._restore(rgb), weight, 0)
        return torch.from_numpy(blend).to(frame.device), None


class PriorStage(SmoothedStage):
    """Estimates A and t on a copy of the papers' size, and inverts Koschmieder's law.

    Its parameters are that copy and A, as (1, 6, h, w). Only A is smoothed over time: t follows
    from it, and would trail behind whatever moves.
    """

    radius = 60
    """Of the guided filter that gives t the frame's edges, at the papers' size."""

    def airlight(self, hazy: Tensor) -> Tensor:
        """Return A, (1, 3, 1, 1): by default the colour where the dark channel is brightest."""
        return haziest_colour(hazy, priors.dark_channel(hazy, window(hazy.shape[2:], 7)))

    def prior(self, hazy: Tensor, airlight: Tensor) -> Tensor:
        """Return t, (1, 1, h, w) of any size, for (1, 3, H, W) in [0, 1]."""
        raise NotImplementedError

    def estimate(self, frame: Tensor) -> Tensor:
        small = within(as_picture(frame), PAPER_SIDE)
        return torch.cat([small, self.airlight(small).expand_as(small)], 1)

    def smooth(self, previous: Tensor, current: Tensor, alpha: float) -> Tensor:
        _, old_airlight = previous.chunk(2, dim=1)
        small, airlight = current.chunk(2, dim=1)
        return torch.cat([small, old_airlight.lerp(airlight, alpha)], 1)

    def transmission(self, state: Tensor) -> Tensor:
        small, airlight = state.chunk(2, dim=1)
        thumbnail = within(small, max(THUMBNAIL))
        return resized(self.prior(thumbnail, airlight[..., :1, :1]), THUMBNAIL)[0, 0]

    def apply(self, frame: Tensor, parameters: Tensor, weight: float) -> Tensor:
        small, airlight = parameters.chunk(2, dim=1)
        hazy, airlight = as_picture(frame), airlight[..., :1, :1]
        rough = self.prior(small, airlight)
        require_finite(rough.sum().isfinite())
        radius = window(hazy.shape[2:], self.radius)
        transmission = guided_filter(priors.luminance(hazy), rough, radius, 1e-3).clamp(max=1)
        clear = priors.remove_veil(hazy, transmission, airlight, PAPER_T0)
        return to_bytes(as_frame(hazy.lerp(clear.clamp(0, 1), weight)))
