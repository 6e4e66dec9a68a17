"""Train the networks that remove rain and snow on a stream, on their own last output."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.imaging.alignment import BLOCK
from ros_weather_restore.imaging.priors import luminance
from ros_weather_restore.imaging.tone import low_band
from ros_weather_restore.networks.stream import Steps, StreamRemovers
from ros_weather_restore.result import PARTICLES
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
# Errors below this (47 dB) matter less and less, or clear air would take all the gradient.
GOOD_ENOUGH = 2e-5
# A target stands out against the pixels around it, so these count as its own.
TARGET_WEIGHT, SURROUND = 6.0, 3
# The log forgives a rare, gross error, such as a bush that is painted where it no longer is.
# This term does not: it counts the mean error of each large block, beyond 4 grey levels.
BLOTCH, BLOTCH_MARGIN, BLOTCH_WEIGHT = 16, 4 / 255, 30.0


class StreamTask(Task):
    """Maximises PSNR over short clips, and keeps small moving things."""

    module: StreamRemovers
    rate = 2.5e-3

    def __init__(self, tier: str) -> None:
        super().__init__(f"stream_{tier}", StreamRemovers(tier))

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
            last, motion = output.detach().clamp(0, 1), _estimated(batch.shot.flow, draw)
            halves = (each.chunk(2) for each in (as_frames(frame), as_frames(last), motion))
            # With no restraint, which would hide a network's worst errors from its loss.
            with mixed_precision(dataset):
                restored = [
                    Steps(*self.module.of(kind).steps).propose(new, old, moved, one)
                    for kind, new, old, moved in zip(PARTICLES, *halves, strict=True)
                ]
            output = torch.cat(restored).permute(0, 3, 1, 2) / 255
            yield output

    def loss(self, dataset: Dataset) -> Tensor:
        batch = _batch(dataset, batch_size(dataset, 8, 64))
        steps = zip(
            self._unrolled(dataset, batch), batch.targets[1:], batch.shot.masks[1:], strict=True
        )
        losses = [_misfit(output, target, _emphasis(mask)) for output, target, mask in steps]
        return torch.stack(losses).mean()

    def scores(self, dataset: Dataset) -> dict[str, Tensor]:
        batch = _batch(dataset, batch_size(dataset, 12, 96))
        *_, output = self._unrolled(dataset, batch)
        target = batch.targets[-1]
        scores = {"PSNR": decibels(output, target), "untouched": decibels(batch.inputs[-1], target)}
        by_kind = map(decibels, output.chunk(2), target.chunk(2))
        return scores | dict(zip(PARTICLES, by_kind, strict=True))


def _emphasis(targets: Tensor) -> Tensor:
    """Return each pixel's weight in the loss, given the mask of the small targets."""
    return 1 + TARGET_WEIGHT * F.max_pool2d(targets, 2 * SURROUND + 1, 1, SURROUND)


def _misfit(output: Tensor, truth: Tensor, emphasis: Tensor) -> Tensor:
    error = output - truth
    grey = luminance(error)
    weighed = emphasis * (error.square().mean(1, True) + grey.square()) / 2
    blotches = (F.avg_pool2d(grey, BLOTCH).abs() - BLOTCH_MARGIN).relu().mean()
    return (weighed.mean((1, 2, 3)) + GOOD_ENOUGH).log().mean() + BLOTCH_WEIGHT * blotches


def _batch(dataset: Dataset, count: int) -> Clips:
    """Draw clips: the first half for rain, and the rest for snow."""
    draw = Draws(count, dataset.device)
    speed = draw.log_uniform(0.1, 9) * draw.chance(0.7)
    amount = torch.where(draw.chance(0.4), draw.log_uniform(0.1, 0.8), 1) * draw.chance(0.85)
    return clips(dataset, FRAMES, speed, draw.chance(0.7), amount, rainy=count // 2)


def _estimated(flow: Tensor, draw: Draws) -> Tensor:
    """Return the motion as the aligner might give it: a little off, and sometimes far off."""
    error = torch.where(draw.chance(0.05), draw.log_uniform(1, 10), draw.log_uniform(0.02, 0.6))
    blocks = F.avg_pool2d(flow, BLOCK)
    blocks = blocks + error * vectors(draw, (blocks.shape[2], blocks.shape[3]), 3)
    same_scene = draw.chance(0.98).expand_as(blocks[:, :1])
    return torch.cat([blocks / SIZE[0], same_scene], 1)
