"""Fixed, drawn inputs on which engines are calibrated and checked."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ros_weather_restore.networks.base import to_bytes
from ros_weather_restore.networks.stream import Cues, StreamNetwork

PROBE_SIDE = 250  # No multiple of a network's stride, so each repeat meets it differently.
CUES_SIDE = 256
# The rows and columns of the noise that becomes streaks, small flakes and large flakes.
PARTICLE_GRIDS = ((8, 128), (96, 96), (24, 24))


def _scene(height: int, width: int) -> Tensor:
    """Return (H, W, 3) uint8 noise of four octaves. A large frame repeats it, which is quicker."""
    generator = torch.Generator().manual_seed(0)
    size = min(height, PROBE_SIDE), min(width, PROBE_SIDE)
    octaves = [torch.rand(1, 3, 4**k, 4**k, generator=generator) for k in range(1, 5)]
    mixed = torch.stack([F.interpolate(octave, size, mode="bilinear") for octave in octaves])
    patch = to_bytes(60 + 190 * mixed.mean(0)[0].permute(1, 2, 0))
    return patch.repeat(height // size[0] + 1, width // size[1] + 1, 1)[:height, :width]


def probes(module: nn.Module, inputs: Sequence[Tensor]) -> list[Tensor]:
    """Replace each picture in `inputs` by a fixed one with detail at all scales.

    The frame that happens to be in hand may be black, which would prove nothing.
    """
    if isinstance(module, StreamNetwork):
        rows, columns = inputs[0].shape[1:3]
        repeated = harsh_cues(seed=1).repeat(1, -(-rows // CUES_SIDE), -(-columns // CUES_SIDE), 1)
        return [repeated[:, :rows, :columns].contiguous()]
    generator, shifts = torch.Generator().manual_seed(0), itertools.count()

    def picture(like: Tensor) -> Tensor:
        """Each is the last one moved by a pixel, as the frames of a stream are."""
        scene = _scene(*like.shape[-3:-1])
        moved = [scene.roll(next(shifts), 1) for _ in range(like.numel() // scene.numel())]
        return torch.stack(moved).reshape(like.shape)

    def probe(like: Tensor) -> Tensor:
        if like.dtype == torch.uint8:
            return picture(like)
        if like.shape == (1,):
            return torch.tensor([0.75])  # A weight of 0 or 1 would hide one side of its blend.
        return like.cpu() * (1 + 0.05 * torch.rand(like.shape, generator=generator))

    return [probe(each) for each in inputs]


def harsh_cues(seed: int) -> Tensor:
    """Return the cues of a scene from dark to bright, under particles from faint to opaque."""
    generator = torch.Generator().manual_seed(seed)

    def noise(rows: int, columns: int, channels: int = 1) -> Tensor:
        grid = torch.rand(1, channels, rows, columns, generator=generator)
        return (
            F.interpolate(grid, (CUES_SIDE, CUES_SIDE), mode="bicubic")[0]
            .permute(1, 2, 0)
            .clamp(0, 1)
        )

    def spoiled(picture: Tensor) -> Tensor:
        for grid in PARTICLE_GRIDS:
            opacity = (6 * noise(*grid) - 6 + 3 * density).clamp(0, 1) * noise(3, 3)
            picture = picture + opacity * (255 - picture)
        return picture

    scene, density = 255 * noise(24, 24, 3) * noise(4, 4), noise(4, 4)
    previous = scene.lerp(spoiled(scene), noise(3, 3) ** 3)
    return Cues()(spoiled(scene), previous, scene.roll(3, 1)).contiguous()
