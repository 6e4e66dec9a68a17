"""Cloud and smoke between an aircraft and the ground: clear gaps beside thick patches."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.imaging.priors import luminance
from ros_weather_restore.imaging.tone import tone_curve
from ros_weather_restore.synthesis.draws import Draws
from ros_weather_restore.synthesis.haze import Hazy

# Where t is below this, the target keeps some cloud. It is above even fog's, so that the edge of
# a patch fades and gets no dark rim.
RECOVERABLE = 0.2
OCTAVES = (3, 5, 10, 20, 40, 80)


def _standardised(field: Tensor) -> Tensor:
    field = field - field.mean((2, 3), keepdim=True)
    return field / (field.square().mean((2, 3), keepdim=True).sqrt() + 1e-4)


def billows(draw: Draws, size: tuple[int, int]) -> Tensor:
    """Return fractal noise (N, 1, *size) of unit deviation: from one smooth bank to many puffs."""
    roughness, puffs = draw.uniform(0.25, 0.7), draw.uniform(0, 2) * draw.chance(0.5)
    field = torch.zeros(draw.count, 1, *size, device=draw.device)
    for octave, cells in enumerate(OCTAVES):
        field += roughness ** (octave - puffs).abs() * draw.field(size, cells)
    return _standardised(field)


def add_clouds(clear: Tensor, skies: Tensor | None, opaque_share: float) -> Hazy:
    """Put patchy cloud over the pictures. Photos of `skies` lend some of it their shapes."""
    draw, size = Draws(len(clear), clear.device), (clear.shape[2], clear.shape[3])
    half = (size[0] // 2, size[1] // 2)
    shape, shading = billows(draw, half), billows(draw, half)
    if skies is not None:
        real = _standardised(F.avg_pool2d(luminance(skies), 2))
        shape = torch.where(draw.chance(0.25), real, shape)
        shading = torch.where(draw.chance(0.4), real, shading)
    shading = torch.lerp(shading, shape, draw.uniform(0, 1))
    # A front: the cloud lies to one side, with an edge that may be straight.
    rows, columns = draw.axes(half)
    front = _standardised(draw.normal(1) * rows + draw.normal(1) * columns)
    shape = torch.lerp(shape, front, draw.uniform(0.3, 1.15).clamp(max=1) * draw.chance(0.3))
    shape, shading = F.interpolate(torch.cat([shape, shading], 1), size, mode="bilinear").split(
        1, 1
    )

    opaque = draw.chance(opaque_share)
    steepness = torch.where(opaque, draw.log_uniform(1.5, 60), draw.uniform(0.35, 1.5))
    height = steepness * (shape + torch.where(opaque, draw.normal(0.75), draw.uniform(-0.5, 1)))
    fading = (-F.softplus(height, 3)).exp()
    ending = (0.8 - 0.4 * height).clamp(0, 1)
    between = draw.uniform(0.03, 0.7) * torch.where(opaque, draw.chance(0.4), draw.chance(0.85))
    transmission = (-between).exp() * torch.where(opaque & draw.chance(0.5), ending, fading)
    # Some thick cloud still lets a trace through.
    transmission = transmission.maximum(draw.uniform(0, 0.06) * draw.chance(0.3))

    blue = draw.normal(0.035) + 0.015
    # Much of it is exactly grey, or a network learns that only a burnt-out sky is.
    cast = draw.uniform(-0.6, 1.3).clamp(0, 1)
    tint = (cast * (torch.cat([-blue, 0 * blue, blue], 1) + draw.normal(0.01, 3))).exp()
    relief = draw.log_uniform(0.008, 0.11) * draw.chance(0.8)
    level = 1 - 0.55 * draw.uniform(0, 1) ** 1.7
    airlight = (level * tint * (1 + relief * (shading - 0.5))).clamp(0.05, 1)
    # The camera exposes for the cloud, which darkens the ground.
    scene = tone_curve(clear, torch.where(draw.chance(0.3), draw.uniform(0.6, 1), 1))
    picture = torch.lerp(airlight, scene, transmission)
    target = torch.lerp(airlight, scene, (transmission / RECOVERABLE).clamp(max=1))
    return Hazy(picture, target, transmission)


def add_plumes(picture: Tensor, share: float) -> Tensor:
    """Paint a column of smoke into a `share` of the scenes. It is there to be seen, not removed."""
    chosen, size = Draws(len(picture), picture.device).some(share), picture.shape[2:]
    draw = Draws(len(chosen), picture.device)
    rows, columns = (axis / size[0] for axis in draw.axes((size[0], size[1])))
    down, right = rows - draw.uniform(-0.2, 0.4), columns - draw.uniform(-0.45, 0.45)
    lean = torch.where(draw.chance(0.5), draw.normal(0.5), draw.uniform(-3.14, 3.14))
    along, across = right * lean.sin() - down * lean.cos(), right * lean.cos() + down * lean.sin()
    puffs = billows(draw, (size[0], size[1]))
    width = draw.uniform(0.008, 0.05) + draw.uniform(0.04, 0.2) * along.relu()
    profile = (-((across / width + 0.3 * puffs) ** 2).clamp(max=30)).exp()
    thinning = (-((along.relu() / draw.uniform(0.3, 0.9)) ** 2)).exp() * (40 * along).sigmoid()
    opacity = 1 - (-draw.uniform(1, 4) * profile * thinning * (0.3 * puffs).exp()).exp()
    grey = torch.where(draw.chance(0.7), draw.uniform(0.55, 0.97), draw.uniform(0.1, 0.5))
    smoke = (grey * (1 + 0.04 * puffs + draw.normal(0.015, 3))).clamp(0, 1)
    return picture.index_copy(0, chosen, torch.lerp(picture[chosen], smoke, opacity))
