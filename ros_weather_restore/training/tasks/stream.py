"""Train the network that removes rain and snow on a stream, on its own last output."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.imaging.alignment import BLOCK
from ros_weather_restore.imaging.priors import luminance
from ros_weather_restore.imaging.tone import low_band
from ros_weather_restore.networks.stream import Steps, StreamRemover
from ros_weather_restore.synthesis.draws import Draws
from ros_weather_restore.synthesis.motion import vectors
from ros_weather_restore.training.clips import SIZE, Clips, clips
from ros_weather_restore.training.dataset import Dataset
from ros_weather_restore.training.tasks.base import (
    Task,
    as_frames,
    batch_size,
    decibels,
    mixed_precision,
)

FRAMES = 5
# Errors below this (50 dB) matter less and less, or clear air would take all the gradient.
GOOD_ENOUGH = 1e-5
TARGET_WEIGHT = 8.0
# The log forgives a rare, gross error, such as a bush that is painted where it no longer is.
# This term does not: it counts the mean error of each large block, beyond 4 grey levels.
BLOTCH, BLOTCH_MARGIN, BLOTCH_WEIGHT = 16, 4 / 255, 100.0


class StreamTask(Task):
    """Maximises PSNR over short clips, and keeps small moving things."""

    module: StreamRemover
    rate = 2.5e-3

    def __init__(self, tier: str) -> None:
        super().__init__(f"stream_{tier}", StreamRemover(tier))

    def _unrolled(self, dataset: Dataset, batch: Clips) -> Iterator[Tensor]:
        """Yield the outputs from the second frame on."""
        draw = Draws(len(batch.noise), dataset.device)
        # A stream that has just begun, or one that has long been clean.
        left = torch.where(draw.chance(0.25), 1, draw.uniform(0, 0.4))
        output = torch.lerp(batch.targets[0], batch.inputs[0], left)
        # The still network, which serves a stream's first frame, smooths fine texture.
        output = torch.lerp(output, low_band(output), draw.uniform(0, 1) * draw.chance(0.3))
        # A cut that the aligner has not noticed.
        output = torch.where(draw.chance(0.05), output.roll(2, 0), output)
        one = torch.ones(1, device=dataset.device)
        for frame in batch.inputs[1:]:
            last, motion = as_frames(output.clamp(0, 1)), _estimated(batch.shot.flow, draw)
            with mixed_precision(dataset):
                restored = Steps(*self.module.steps).restore(as_frames(frame), last, motion, one)
            output = restored.permute(0, 3, 1, 2) / 255
            yield output

    def loss(self, dataset: Dataset) -> Tensor:
        batch = _batch(dataset, batch_size(dataset, 6, 48))
        truths = zip(batch.targets[1:], batch.shot.masks[1:], strict=True)
        losses = []
        for output, (target, mask) in zip(self._unrolled(dataset, batch), truths, strict=True):
            error = output - target
            grey = luminance(error)
            weighed = (error.square().mean(1, True) + grey.square()) * (1 + TARGET_WEIGHT * mask)
            blotches = (F.avg_pool2d(grey, BLOTCH).abs() - BLOTCH_MARGIN).relu().mean()
            fidelity = (weighed.mean((1, 2, 3)) / 2 + GOOD_ENOUGH).log().mean()
            losses.append(fidelity + BLOTCH_WEIGHT * blotches)
        return torch.stack(losses).mean()

    def scores(self, dataset: Dataset) -> dict[str, Tensor]:
        batch = _batch(dataset, batch_size(dataset, 12, 96))
        *_, output = self._unrolled(dataset, batch)
        target = batch.targets[-1]
        return {"PSNR": decibels(output, target), "untouched": decibels(batch.inputs[-1], target)}


def _batch(dataset: Dataset, count: int) -> Clips:
    draw = Draws(count, dataset.device)
    speed = draw.log_uniform(0.1, 9) * draw.chance(0.7)
    amount = torch.where(draw.chance(0.4), draw.log_uniform(0.1, 0.8), 1) * draw.chance(0.78)
    return clips(dataset, FRAMES, speed, draw.chance(0.7), amount, rainy=count * 9 // 16)


def _estimated(flow: Tensor, draw: Draws) -> Tensor:
    """Return the motion as the aligner might give it: a little off, and sometimes far off."""
    error = torch.where(draw.chance(0.05), draw.log_uniform(1, 10), draw.log_uniform(0.02, 0.6))
    blocks = F.avg_pool2d(flow, BLOCK)
    blocks = blocks + error * vectors(draw, (blocks.shape[2], blocks.shape[3]), 3)
    same_scene = draw.chance(0.98).expand_as(blocks[:, :1])
    return torch.cat([blocks / SIZE[0], same_scene], 1)
