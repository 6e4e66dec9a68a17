"""Synthetic weather. The modules make random batches; `add_weather` makes one chosen picture."""

import numpy as np
import torch

from ros_weather_restore.errors import SettingsError
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.result import KINDS
from ros_weather_restore.synthesis.depth import plausible_depth
from ros_weather_restore.synthesis.draws import Draws
from ros_weather_restore.synthesis.layers import flake_layer, streak_layer
from ros_weather_restore.synthesis.particles import Atlas, intensity

# Particles are drawn for frames of this short side, and grow with larger ones.
NOMINAL_SIDE = 480
MOST_LAYERS = 24


def add_weather(rgb: Pixels, kind: str, strength: float, seed: int = 0) -> Pixels:
    """Return (H, W, 3) uint8 `rgb` under haze, rain or snow.

    `strength` in [0, 1) is on the diagnostics' scale: 0.2 is light and 0.8 heavy.
    """
    if kind not in KINDS or not 0 <= strength < 1:
        raise SettingsError(
            f"Cannot synthesise {kind!r} of strength {strength}: the kinds are "
            f"{', '.join(KINDS)}, and a strength is at least 0 and below 1."
        )
    rng = np.random.default_rng(seed)
    if kind == "haze":
        opacity, light = _veil(rgb, strength), 255 * rng.uniform(0.75, 0.92)
    else:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            opacity, light = _particles((rgb.shape[0], rgb.shape[1]), kind, strength, rng), 255
    mixed = torch.from_numpy(rgb.astype(np.float32)).lerp(
        torch.tensor(float(light)), opacity[..., None]
    )
    return mixed.round().byte().numpy()


def _veil(rgb: Pixels, density: float) -> torch.Tensor:
    """Return 1 - t over the photo's depth, with the scattering that gives a mean of `density`."""
    distance = 0.4 + torch.from_numpy(plausible_depth(rgb)) / 255
    scatterings = torch.logspace(-3, 1.3, 400)
    means = (1 - (-scatterings[:, None] * distance[::8, ::8].flatten()).exp()).mean(1)
    return 1 - (-scatterings[(means - density).abs().argmin()] * distance).exp()


def _particles(
    size: tuple[int, int], kind: str, strength: float, rng: np.random.Generator
) -> torch.Tensor:
    """Stack layers until they are strong enough, then fade them to `strength`."""
    draw = Draws(1, torch.device("cpu"))
    angle, zoom = draw.normal(0.2), torch.tensor(max(1, min(size) / NOMINAL_SIDE) ** 0.5)
    opacity = torch.zeros(1, 1, *size)
    for _ in range(MOST_LAYERS):
        layer = streak_layer(rng) if kind == "rain" else flake_layer(rng)
        opacity += (1 - opacity) * Atlas([layer], draw.device).sample(draw, size, angle, zoom)
        reached = float(intensity(opacity, kind))
        if reached > strength:
            return opacity[0, 0] * float(np.log1p(-strength) / np.log1p(-reached))
    return opacity[0, 0]
