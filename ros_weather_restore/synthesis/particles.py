"""Lay rain and snow over pictures, at many sizes, directions and strengths."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.synthesis.draws import Draws
from ros_weather_restore.synthesis.layers import TILE, Layer

# A layer of this root-mean-square opacity has intensity 1 - 1/e.
INTENSITY_SCALE = {"rain": 0.1, "snow": 0.18}


class Atlas:
    """Layers side by side in one picture, so that one lookup samples a whole batch."""

    def __init__(self, layers: Sequence[Layer], device: torch.device) -> None:
        self.count, self.side = len(layers), math.ceil(math.sqrt(len(layers)))
        tiles = torch.zeros(self.side**2, TILE, TILE, device=device)
        tiles[: self.count] = torch.from_numpy(np.stack(layers))
        rows = tiles.unflatten(0, (self.side, self.side)).transpose(1, 2)
        self.picture = rows.reshape(1, 1, self.side * TILE, self.side * TILE)

    def sample(self, draw: Draws, size: tuple[int, int], angle: Tensor, zoom: Tensor) -> Tensor:
        """Return (N, 1, *size) from random layers, turned by `angle` radians and enlarged."""
        rows, columns = draw.axes(size)
        cosine, sine = angle.cos() / zoom, angle.sin() / zoom
        columns = columns * torch.where(draw.chance(0.5), 1, -1)
        x = cosine * columns - sine * rows + draw.uniform(0, TILE).floor()
        y = sine * columns + cosine * rows + draw.uniform(0, TILE).floor()
        tile = draw.uniform(0, self.count).floor().clamp(max=self.count - 1)
        x = x % (TILE - 1) + tile % self.side * TILE
        y = y % (TILE - 1) + (tile / self.side + 1e-3).floor() * TILE
        grid = (torch.stack([x, y], -1) + 0.5) * (2 / (self.side * TILE)) - 1
        found = F.grid_sample(self.picture, grid.reshape(1, -1, size[1], 2), align_corners=False)
        return found.reshape(-1, 1, *size)


def intensity(layer: Tensor, kind: str) -> Tensor:
    """Return the diagnostic in [0, 1] that a layer (N, 1, H, W) stands for, as (N,)."""
    return 1 - (-layer.square().mean((1, 2, 3)).sqrt() / INTENSITY_SCALE[kind]).exp()


def add_rain(
    picture: Tensor, atlas: Atlas, present: Tensor, slanted_share: float = 0.04
) -> tuple[Tensor, Tensor]:
    """Return the rainy pictures and their streak layers. In `slanted_share`, rain falls any way."""
    draw, size = Draws(len(picture), picture.device), (picture.shape[2], picture.shape[3])
    angle = torch.where(draw.chance(slanted_share), draw.uniform(-1.5, 1.5), draw.normal(0.25))
    zoom = torch.where(draw.chance(0.1), draw.uniform(1.2, 2.4), draw.log_uniform(0.6, 1.2))
    sharp = draw.chance(0.3)  # Resampling softens a streak, so some are taken as they are.
    angle, zoom = angle * ~sharp, torch.where(sharp, 1, zoom)
    layer = atlas.sample(draw, size, angle, zoom)
    second = atlas.sample(draw, size, angle + draw.normal(0.08), zoom * draw.log_uniform(0.7, 1.3))
    layer = layer + second * draw.chance(0.15) * draw.uniform(0.3, 1)
    gain = torch.where(draw.chance(0.3), draw.uniform(0.2, 0.6), draw.uniform(0.6, 1.25))
    layer = (layer * gain * present).clamp(max=1)
    # A streak adds its light, or replaces the scene behind it for part of the exposure.
    hiding = torch.where(draw.chance(0.6), 0, draw.uniform(0.5, 1.5).clamp(max=1))
    colour = (1 + draw.normal(0.03, 3) * draw.chance(0.3)) * (1 - hiding * draw.uniform(0, 0.2))
    return (picture + layer * (colour - hiding * picture)).clamp(0, 1), layer


def add_snow(picture: Tensor, atlas: Atlas, present: Tensor) -> tuple[Tensor, Tensor]:
    """Return the snowy pictures and their flakes' opacity."""
    draw, size = Draws(len(picture), picture.device), (picture.shape[2], picture.shape[3])
    angle = torch.where(draw.chance(0.45), draw.uniform(-1.6, 1.6), draw.normal(0.45))
    zoom = torch.where(draw.chance(0.1), draw.uniform(1.3, 2.4), draw.log_uniform(0.65, 1.3))
    layer = atlas.sample(draw, size, angle, zoom)
    second = atlas.sample(draw, size, angle + draw.normal(0.4), zoom * draw.log_uniform(0.7, 1.3))
    layer = 1 - (1 - layer) * (1 - second * draw.chance(0.25))
    layer = layer * draw.uniform(0.45, 1.6).clamp(max=1) * present
    shade = draw.uniform(0.7, 1.3).clamp(max=1) + draw.normal(0.02, 3) * draw.chance(0.3)
    return torch.lerp(picture, shade.clamp(max=1).maximum(picture), layer), layer
