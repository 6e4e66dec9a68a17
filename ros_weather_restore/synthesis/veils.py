"""A batch under every kind of veil: even haze over some pictures, patchy cloud over the rest."""

import math

import torch
from torch import Tensor

from ros_weather_restore.synthesis.clouds import add_clouds
from ros_weather_restore.synthesis.draws import Draws
from ros_weather_restore.synthesis.haze import Hazy, add_haze


def add_veils(
    clear: Tensor,
    depth: Tensor,
    skies: Tensor | None,
    *,
    cloud_share: float,
    opaque_share: float,
    thin_share: float,
) -> Hazy:
    """Veil all the pictures. `opaque_share` is of the cloudy ones, `thin_share` of the others.

    Cloud goes over the last pictures, so the views from the air belong at the end.
    """
    even = len(clear) - math.ceil(cloud_share * len(clear))
    present = Draws(even, clear.device).chance(1)
    haze = add_haze(clear[:even], depth[:even], present, thin_share)
    cloud = add_clouds(clear[even:], None if skies is None else skies[even:], opaque_share)
    return Hazy(*(torch.cat(pair) for pair in zip(haze, cloud, strict=True)))
