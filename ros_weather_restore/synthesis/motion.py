"""Make a few frames of video from a photo: the camera moves, and so do things in front of it."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.synthesis.draws import Draws

Size = tuple[int, int]
TARGETS = 3


class Shot(NamedTuple):
    """Clear frames (N, 3, H, W) in [0, 1], with the masks of the small targets in each.

    `flow` (N, 2, H, W) is the camera's share of the motion, in pixels: where each pixel was a
    frame earlier.
    """

    frames: list[Tensor]
    masks: list[Tensor]
    flow: Tensor


def window(picture: Tensor, shift: Tensor, size: Size, mode: str = "bilinear") -> Tensor:
    """Cut `size` from the middle of `picture`, moved right and down by (N, 2, ...) pixels."""
    rows, columns = Draws(len(picture), picture.device).axes(size)
    x, y = torch.broadcast_tensors(columns + 0.5 + shift[:, 0], rows + 0.5 + shift[:, 1])
    grid = torch.stack([2 * x / picture.shape[3], 2 * y / picture.shape[2]], -1)
    return F.grid_sample(picture, grid, mode, "reflection", align_corners=False)


def vectors(draw: Draws, size: Size, cells: int) -> Tensor:
    """Draw a smooth (N, 2, *size) field of about unit deviation."""
    return torch.cat([draw.field(size, cells), draw.field(size, cells)], 1)


def film(photo: Tensor, size: Size, frames: int, speed: Tensor, busy: Tensor) -> Shot:
    """Film photos that are larger than `size`, at about `speed` (N, 1, 1, 1) pixels a frame.

    Where `busy` is false, only the camera and small targets move.
    """
    draw = Draws(len(photo), photo.device)
    rows, columns = draw.axes(size)
    place = torch.stack(torch.broadcast_tensors(columns, rows))
    flow = speed * (draw.normal(0.7, 2) + 0.4 * draw.uniform(0, 1) * vectors(draw, size, 2))
    # Parallax and swaying leaves: a region that moves otherwise than the camera.
    region = (8 * (draw.field(size, 4) - draw.uniform(-0.3, 1.2))).sigmoid() * draw.chance(0.55)
    region = region * busy
    drift = draw.normal(1, 2) * draw.log_uniform(0.2, 8) * draw.chance(0.7)
    flutter = draw.log_uniform(0.15, 1.6) * draw.chance(0.45)
    # A camera that skips pixels makes fine texture shimmer.
    stride = torch.where(draw.chance(0.2), draw.uniform(0, 0.8), 0)
    phase = draw.uniform(0, 1, 2) * (speed > 0)  # Or one frame would be sharper than the rest.
    exposure = draw.log_uniform(0.003, 0.05) * draw.chance(0.35) * busy
    front, passing = _foreground(photo, draw, busy), draw.normal(1, 2) * draw.log_uniform(0.5, 16)
    targets = [_Target(draw, size) for _ in range(TARGETS)]

    shot = Shot([], [], flow)
    for index in range(frames):
        time = index - frames // 2
        own = region * (time * drift + flutter * vectors(draw, size, 16))
        shift = (1 + stride) * (time * flow + own) + stride * place + phase
        frame = window(photo, shift, size, "bicubic")
        near = window(front, time * (flow + passing), size)
        frame, mask = torch.lerp(frame, near[:, :3], near[:, 3:]), torch.zeros_like(region)
        for target in targets:
            inside = target.mask(place + time * flow, time)
            frame, mask = torch.lerp(frame, target.colour, inside), torch.maximum(mask, inside)
        shot.frames.append((frame * (exposure * draw.normal(1)).exp()).clamp(0, 1))
        shot.masks.append(mask)
    return shot


def _foreground(photo: Tensor, draw: Draws, busy: Tensor) -> Tensor:
    """Return colour and opacity of something that passes close by: solid, or lacy as a bush is."""
    size = (photo.shape[2], photo.shape[3])
    colour = photo.roll(1, 0) * torch.where(draw.chance(0.5), draw.uniform(0.05, 0.5), 1)
    lace = draw.uniform(0.3, 1.5) * draw.chance(0.5) * draw.field(size, size[0] // 4)
    outline = draw.field(size, 6) + lace - draw.uniform(-0.3, 1.4)
    opacity = (draw.log_uniform(2, 20) * outline).clamp(0, 1) * draw.chance(0.4) * busy
    return torch.cat([colour, opacity], 1)


class _Target:
    """A person or a car from the air, a wire, a pole or a blade, which a restorer must keep."""

    def __init__(self, draw: Draws, size: Size) -> None:
        endless = draw.chance(0.15)
        self._length = torch.where(endless, 4.0 * size[0], draw.log_uniform(3, 36))
        compact = (self._length * draw.uniform(0.3, 1.1).clamp(max=1)).clamp(min=1.5)
        self._width = torch.where(endless, draw.log_uniform(1, 9), compact)
        self._angle = draw.uniform(-1.6, 1.6) * draw.chance(0.6)
        self._start = draw.uniform(-0.4, 0.4, 2) * size[0]
        heading = F.normalize(draw.normal(1, 2), dim=1)
        self._velocity = heading * self._length.clamp(max=24) * draw.uniform(-0.15, 0.6).relu()
        self._sharpness, self._shown = draw.log_uniform(0.6, 3), draw.chance(0.4)
        grey = torch.where(draw.chance(0.3), draw.uniform(0.8, 1.05), draw.uniform(0.02, 0.8))
        self.colour = torch.where(draw.chance(0.3), draw.uniform(-0.3, 1.3, 3), grey).clamp(0, 1)

    def mask(self, ground: Tensor, time: int) -> Tensor:
        """Return its opacity, given each pixel's place on the ground, (N, 2, H, W)."""
        x, y = (ground - self._start - time * self._velocity).split(1, 1)
        cosine, sine = self._angle.cos(), self._angle.sin()
        across, along = (cosine * x - sine * y).abs(), (sine * x + cosine * y).abs()
        depth = torch.minimum(self._width / 2 - across, self._length / 2 - along)
        return (depth * self._sharpness + 0.5).clamp(0, 1) * self._shown
