"""Small things that a restorer must keep: people from the air, poles, wires, lane marks, lamps."""

import torch
from torch import Tensor

from ros_weather_restore.synthesis.draws import Draws

LAMPS = 3


def add_objects(picture: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """Paint one object into a `share` of the pictures; return them and the objects' masks."""
    draw, size = Draws(len(picture), picture.device), (picture.shape[2], picture.shape[3])
    length = torch.where(draw.chance(0.15), 4.0 * max(size), draw.log_uniform(7, 40))
    thin = draw.chance(0.4) | (length > 40)
    width = torch.where(thin, draw.uniform(1.5, 5), length * draw.uniform(0.35, 1))
    angle = draw.uniform(-1.6, 1.6) * draw.chance(0.5)

    rows, columns = draw.axes(size)
    rows = rows - draw.uniform(-0.4, 0.4) * size[0]
    columns = columns - draw.uniform(-0.4, 0.4) * size[1]
    across = (angle.cos() * columns - angle.sin() * rows).abs()
    along = (angle.sin() * columns + angle.cos() * rows).abs()
    box = torch.minimum(width / 2 - across, length / 2 - along)
    oval = (1 - torch.hypot(2 * across / width, 2 * along / length)) * width / 2
    inside = torch.where(draw.chance(0.3) & ~thin, oval, box)
    mask = (inside * draw.log_uniform(0.8, 6) + 0.5).clamp(0, 1) * draw.chance(share)

    grey = torch.where(draw.chance(0.55), draw.uniform(0.85, 1.05), draw.uniform(0.1, 0.85))
    colour = torch.where(draw.chance(0.25), draw.uniform(-0.2, 1.2, 3), grey).clamp(0, 1)
    return torch.lerp(picture, colour, mask), mask


def lamp_light(pictures: Tensor, share: float) -> Tensor:
    """Return the light (N, 3, H, W) of a few lamps that glow in fog, in a `share` of pictures."""
    count, _, height, width = pictures.shape
    chosen = Draws(count, pictures.device).some(share)
    draw = Draws(len(chosen), pictures.device)
    rows, columns = (axis / height for axis in draw.axes((height, width)))
    down = rows - draw.uniform(-0.2, 0.4) - 0.04 * draw.normal(1, LAMPS)
    across = columns - draw.uniform(-0.6, 0.6, LAMPS)
    distance = (down * down + across * across) / draw.log_uniform(0.008, 0.05) ** 2
    glow = draw.log_uniform(0.6, 4) * (draw.uniform(0.3, 1, LAMPS) / (1 + distance)).sum(1, True)
    warmth = draw.uniform(0, 1)
    colour = torch.cat([torch.ones_like(warmth), 1 - 0.8 * warmth**2, (1 - warmth) ** 2], 1)
    return torch.zeros_like(pictures).index_copy_(0, chosen, 1 - (-glow * colour).exp())
