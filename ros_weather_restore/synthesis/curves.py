"""Video curves that make clear air look veiled. Pictures are (N, 3, H, W) sRGB in [0, 1]."""

import torch
from torch import Tensor

from ros_weather_restore.imaging.priors import luminance
from ros_weather_restore.synthesis.draws import Draws

DISPLAY_GAMMA = 2.2


def limited_range(picture: Tensor) -> Tensor:
    """Return 16..235 video as it looks when nobody expands it."""
    return (16 + 219 * picture) / 255


def hybrid_log_gamma(light: Tensor) -> Tensor:
    """Encode linear light in [0, 1] by ITU-R BT.2100's HLG."""
    logarithmic = 0.17883277 * (12 * light - 0.28466892).clamp(min=1e-3).log() + 0.55991073
    return torch.where(light <= 1 / 12, (3 * light).sqrt(), logarithmic)


def log_curve(light: Tensor, black: Tensor, grey: Tensor, slope: Tensor) -> Tensor:
    """Encode linear light as D-Log, S-Log and V-Log do.

    No light gives `black`, 18% gives `grey`, and ten times the light adds about `slope`.
    """
    toe = 0.18 / (10 ** ((grey - black) / slope) - 1)
    return black + slope * (1 + light / toe).log10()


def encode_flat(picture: Tensor, share: float) -> Tensor:
    """Pass a `share` of the pictures through one of these curves."""
    chosen = Draws(len(picture), picture.device).some(share)
    draw, some = Draws(len(chosen), picture.device), picture[chosen].clamp(0, 1)
    # Cameras keep headroom over white by different amounts.
    light = some**DISPLAY_GAMMA
    hlg = hybrid_log_gamma(light * draw.log_uniform(0.25, 1.6).clamp(max=1))
    shape = draw.uniform(0.07, 0.125), draw.uniform(0.37, 0.44), draw.uniform(0.23, 0.28)
    log = log_curve(light * torch.where(draw.chance(0.5), 1, draw.log_uniform(0.8, 6)), *shape)
    kind = draw.uniform(0, 1)
    flat = torch.where(kind < 0.45, log, hlg)
    # A wide gamut that is shown as sRGB also looks pale.
    flat = torch.lerp(flat, luminance(flat), draw.uniform(0, 0.35) * draw.chance(0.4))
    flat = torch.where(kind > 0.75, limited_range(some), flat)
    return picture.index_copy(0, chosen, flat.clamp(0, 1))
