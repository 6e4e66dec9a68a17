"""What cameras do to a scene: exposure, colour, blur, noise, JPEG and 8 bits."""

import functools
import math

import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.imaging.priors import luminance
from ros_weather_restore.imaging.tone import low_band, tone_curve
from ros_weather_restore.synthesis.draws import Draws

# A picture whose darkest part is brighter than this is pale, not badly levelled.
HIGHEST_BLACK = 0.12


def vary_scene(picture: Tensor, amount: float = 1.0) -> Tensor:
    """Change exposure, white balance and saturation at random; a few turn monochrome."""
    draw = Draws(len(picture), picture.device)
    gain = (amount * (draw.normal(0.3) + draw.normal(0.06, 3))).exp()
    toned = tone_curve(picture, gain)
    saturation = (amount * draw.normal(0.2)).exp() * ~draw.chance(0.05)
    return torch.lerp(luminance(toned), toned, saturation).clamp(0, 1)


def reframe(
    picture: Tensor, share: float, rolled_share: float = 0, zooms: tuple[float, float] = (0.65, 1)
) -> Tensor:
    """Zoom a `share` of the pictures and tilt them; `rolled_share` of those by any angle.

    A zoom is how much of the picture's width stays in view. Beyond 1, the picture is mirrored.
    """
    chosen = Draws(len(picture), picture.device).some(share)
    draw, (height, width) = Draws(len(chosen), picture.device), picture.shape[2:]
    roll = torch.where(
        draw.chance(rolled_share), draw.uniform(-math.pi, math.pi), draw.normal(0.07)
    )
    across = draw.log_uniform(*zooms)
    down, slack = across * draw.normal(0.15).exp(), (1 - across).abs()
    rows = [
        [across * roll.cos(), across * roll.sin() * height / width, slack * draw.uniform(-1, 1)],
        [-down * roll.sin() * width / height, down * roll.cos(), slack * draw.uniform(-1, 1)],
    ]
    matrix = torch.cat([each for row in rows for each in row], 1).view(-1, 2, 3)
    y, x = draw.axes((height, width))
    x, y = (2 * x / width)[:, None], (2 * y / height)[..., None]
    along_x, along_y, shift = matrix[:, None, None].unbind(-1)
    grid = x * along_x + (y * along_y + shift)
    moved = F.grid_sample(picture[chosen], grid, padding_mode="reflection", align_corners=False)
    return picture.index_copy(0, chosen, moved)


def quarter_turn(picture: Tensor, share: float) -> Tensor:
    """Turn a `share` of the square pictures onto one side or the other, with no resampling."""
    chosen = Draws(len(picture), picture.device).some(share)
    turned = picture[chosen].transpose(2, 3)
    turned = torch.where(Draws(len(chosen), picture.device).chance(0.5), turned, turned.flip(3))
    return picture.index_copy(0, chosen, turned)


def dusk(draw: Draws, share: float) -> Tensor:
    """Return gains (N, 3, 1, 1): for a `share` of the pictures, the dim blue light of dusk."""
    blue = draw.uniform(-0.05, 0.2)
    gain = draw.uniform(0.18, 0.65) * torch.cat([-blue, 0 * blue, blue], 1).exp()
    return torch.where(draw.chance(share), gain, 1)


def defocus(picture: Tensor, chosen: Tensor, least: float, most: float) -> Tensor:
    """Blur the `chosen` pictures by a deviation between these many pixels."""
    draw = Draws(len(chosen), picture.device)
    deviation, boxy = draw.log_uniform(least, most), draw.chance(0.3)

    def kernels(side: int) -> Tensor:
        index = torch.arange(side, device=picture.device)
        distance = (index - index[:, None]).abs() / (deviation * draw.normal(0.08).exp())
        box = ((math.sqrt(3) - distance) * deviation + 0.5).clamp(0, 1)
        weights = torch.where(boxy, box, (-distance.clamp(max=6).square() / 2).exp())
        return weights / weights.sum(3, keepdim=True)

    blurred = kernels(picture.shape[2]) @ picture[chosen] @ kernels(picture.shape[3]).mT
    return picture.index_copy(0, chosen, blurred)


def recolour(picture: Tensor) -> Tensor:
    """Give each picture a new black level and contrast, and some of them other hues.

    A photo's own black level looks like thin haze. Left alone, it is learnt by heart.
    """
    draw = Draws(len(picture), picture.device)
    black = F.avg_pool2d(picture, 2).amin((1, 2, 3), keepdim=True).clamp(max=HIGHEST_BLACK)
    levelled = ((picture - black) / (1 - black)).clamp(1e-4, 1) ** draw.normal(0.12).exp()
    turned = torch.where(draw.chance(0.5), levelled.roll(1, 1), levelled.roll(2, 1))
    levelled = torch.lerp(levelled, turned, draw.uniform(0, 1) * draw.chance(0.3))
    lift = 0.07 * draw.uniform(0, 1) ** 3
    return lift + (1 - lift) * levelled


def refocus(picture: Tensor, share: float, least: float, most: float) -> Tensor:
    """Blur a `share` of the pictures by an amount of up to 1. Below 0, that sharpens them."""
    draw = Draws(len(picture), picture.device)
    chosen = draw.some(share)
    amount = draw.uniform(least, most)[chosen]
    changed = torch.lerp(picture[chosen], low_band(picture[chosen]), amount)
    return picture.index_copy(0, chosen, changed.clamp(0, 1))


def sensor_noise(picture: Tensor, share: float) -> Tensor:
    """Return noise to add, which is zero for all but a `share` of the pictures."""
    draw = Draws(len(picture), picture.device)
    chosen = draw.some(share)
    colour = torch.randn(len(chosen), *picture.shape[1:], device=picture.device)
    grain = colour.lerp(colour[:, :1], 0.6) * draw.log_uniform(0.002, 0.025)[chosen]
    return torch.zeros_like(picture).index_copy_(0, chosen, grain)


def record(picture: Tensor, jpeg_share: float, coarsest: float = 14) -> Tensor:
    """Round to 8 bits, after JPEG for a share of the pictures. Sides are multiples of 16."""
    draw = Draws(len(picture), picture.device)
    picture, chosen = picture.clamp(0, 1), draw.some(jpeg_share)
    compressed = jpeg(picture[chosen], draw.log_uniform(1.5, coarsest)[chosen] / 255)
    return picture.index_copy_(0, chosen, compressed.clamp(0, 1)).mul_(255).round_().div_(255)


def jpeg(picture: Tensor, step: Tensor) -> Tensor:
    """Quantise 8x8 cosine blocks of Y, and of Cb and Cr at half size; `step` is the lowest's."""
    red, green, blue = picture.split(1, 1)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    chroma = F.avg_pool2d(torch.cat([(blue - luma) / 1.772, (red - luma) / 1.402], 1), 2)
    chroma = F.interpolate(_quantised(chroma, 1.5 * step), scale_factor=2.0, mode="bilinear")
    luma = _quantised(luma, step)
    red, blue = luma + 1.402 * chroma[:, 1:], luma + 1.772 * chroma[:, :1]
    return torch.cat([red, (luma - 0.299 * red - 0.114 * blue) / 0.587, blue], 1)


def _quantised(planes: Tensor, step: Tensor) -> Tensor:
    basis, coarseness = _cosines(planes.device)
    blocks = F.pixel_unshuffle(planes.contiguous().unsqueeze(2), 8).movedim(2, -1)
    steps = step.unsqueeze(-1) * coarseness
    blocks = ((blocks @ basis.T / steps).round() * steps) @ basis
    return F.pixel_shuffle(blocks.movedim(-1, 2), 8).squeeze(2)


@functools.cache
def _cosines(device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the 64x64 block transform, and how the quantiser's step grows with frequency."""
    index = torch.arange(8.0)
    basis = ((2 * index + 1) * index[:, None] * math.pi / 16).cos() / 2
    basis[0] /= math.sqrt(2)
    coarseness = 1 + 0.09 * (index**2 + index[:, None] ** 2).clamp(max=70)
    return torch.kron(basis, basis).to(device), coarseness.flatten().to(device)
