"""Haze by Koschmieder's law: thin and white, deep tinted fog, thick banks, and dust."""

from typing import NamedTuple

import torch
from torch import Tensor

from ros_weather_restore.imaging.tone import tone_curve
from ros_weather_restore.synthesis.draws import Draws

# Where t is below this, the target keeps some veil: an 8-bit camera holds no more of the scene.
RECOVERABLE = 0.14
# In a thick bank nothing else can be seen, so fainter traces are worth their noise.
RECOVERABLE_IN_BANKS = 0.06
DUST_SHARE = 0.08


class Hazy(NamedTuple):
    """A hazy batch and its best restoration (N, 3, H, W), and t (N, 1, H, W); all in [0, 1]."""

    picture: Tensor
    target: Tensor
    transmission: Tensor


def add_haze(clear: Tensor, depth: Tensor, present: Tensor, thin_share: float = 0.5) -> Hazy:
    """Put random haze over the pictures where `present` (N, 1, 1, 1) is true."""
    draw, size = Draws(len(clear), clear.device), (clear.shape[2], clear.shape[3])
    family = draw.uniform(0, 1)
    thin = (family < thin_share) | ~present
    bank = (family > 0.84) & ~thin

    far = torch.where(thin, draw.uniform(0.25, 1.7), draw.log_uniform(1.3, 7))
    near = torch.where(thin, far * draw.uniform(0.05, 0.8), far.clamp(max=3) * draw.uniform(0, 0.4))
    near = torch.where(bank, draw.uniform(0.6, 3), near)
    far = torch.where(bank, near * draw.uniform(1, 1.7), far)
    patchiness = torch.where(thin, draw.uniform(0, 0.12), draw.uniform(0, 0.25))
    patches = (patchiness * (draw.field(size, 4) + 0.4 * draw.field(size, 9))).exp()
    transmission = (-(near + (far - near) * _distance(depth, draw)) * patches * present).exp()

    # Fog is lit unevenly, cameras expose for it, and its colour is also the scene's light.
    level = torch.where(thin, 1 - 0.3 * draw.uniform(0, 1) ** 1.4, draw.uniform(0.42, 0.95))
    blue = draw.normal(1) + 0.4
    tint = torch.cat([-blue, 0 * blue, blue], 1) + draw.normal(0.3, 3)
    cast = torch.where(bank, draw.uniform(0.01, 0.14), draw.log_uniform(0.01, 0.12))
    tint = tint * torch.where(thin, 0.02 * draw.chance(0.3), cast * draw.chance(0.8))
    ochre = draw.uniform(0.08, 0.35)
    dust = torch.cat([0.6 * ochre, 0 * ochre, -draw.uniform(0.9, 1.8) * ochre], 1)
    tint = torch.where(draw.chance(DUST_SHARE) & ~thin, dust, tint).exp()
    glow = draw.field(size, 3) - draw.uniform(0, 3) * draw.axes(size)[0] / size[0]
    airlight = (level * tint * (1 + glow * ~thin * draw.uniform(0, 0.08))).clamp(0.05, 1)
    dimming = torch.where(thin, 1, draw.uniform(0.9, 1.4) / level.sqrt() / tint)
    scene = tone_curve(clear, 1 / dimming)

    # Light mixes before the camera's gamma, but some of the published sets mix after it.
    gamma = torch.where(thin | draw.chance(0.5), 1, draw.uniform(1, 2))
    mixed = torch.lerp(airlight**gamma, scene**gamma, transmission ** (1 / gamma)) ** (1 / gamma)
    left = (transmission / torch.where(bank, RECOVERABLE_IN_BANKS, RECOVERABLE)).clamp(max=1)
    return Hazy(mixed, tone_curve(torch.lerp(airlight, scene, left), dimming), transmission)


def add_even_veil(clear: Tensor) -> Hazy:
    """Put one t over each whole picture, from a trace to a half: inside a cloud, or high above."""
    draw = Draws(len(clear), clear.device)
    transmission = torch.where(draw.chance(0.1), 0, draw.log_uniform(0.012, 0.5))
    glow = draw.field((clear.shape[2], clear.shape[3]), 3) * draw.uniform(-0.04, 0.04).relu()
    cast = draw.normal(0.015, 3) * draw.chance(0.6)
    airlight = (draw.uniform(0.5, 1) * (1 + glow + cast)).clamp(max=1)
    target = torch.lerp(airlight, clear, (transmission / RECOVERABLE).clamp(max=1))
    picture = torch.lerp(airlight, clear, transmission)
    return Hazy(picture, target, transmission.expand_as(glow))


def _distance(depth: Tensor, draw: Draws) -> Tensor:
    """Vary the photo's depth, or swap it for a tilted plane as seen from the air; in [0, 1]."""
    size = (depth.shape[2], depth.shape[3])
    rows, columns = draw.axes(size)
    plane = 0.5 - draw.uniform(0, 1) * rows / size[0] + draw.normal(0.2) * columns / size[1]
    share = torch.where(draw.chance(0.2), 1, draw.uniform(0, 0.6) * draw.chance(0.5))
    return torch.lerp(depth ** draw.log_uniform(0.5, 1.5), plane.clamp(0, 1), share)
