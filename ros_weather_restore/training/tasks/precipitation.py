"""Train the detector of rain and snow on a stream, on synthetic clips and on a user's own."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.networks.precipitation import (
    FRAMES,
    PRESENCE,
    READABLE,
    STRENGTH,
    TILES,
    PrecipitationDetector,
)
from ros_weather_restore.result import PARTICLES
from ros_weather_restore.synthesis.draws import Draws
from ros_weather_restore.synthesis.particles import intensity
from ros_weather_restore.training.calibration import platt_scaling, rescale_logit
from ros_weather_restore.training.clips import SIZE, clips
from ros_weather_restore.training.dataset import Dataset
from ros_weather_restore.training.tasks.base import Task, batch_size, mixed_precision
from ros_weather_restore.training.tasks.labelled import UNKNOWN, misfit

# Particles count as present from this RMS in a tile, and from this share of the sensor's noise.
FAINTEST, FAINTEST_IN_NOISE = 0.5 / 255, 0.3
# In pixels a frame: tiles are readable below the first speed, and not above the second.
TRACKABLE, TOO_FAST = 14, 32
# Synthetic clips are cleaner than real ones, so weather needs these odds, about 3 to 1.
THRESHOLD = 1.0


class Tiles(NamedTuple):
    """Tiles (N, TILES, FRAMES, *SIZE, 3), their labels (N, TILES, 2), and `readable` (N,)."""

    frames: Tensor
    present: Tensor
    strength: Tensor
    readable: Tensor


def synthetic_tiles(dataset: Dataset, count: int) -> Tiles:
    """Draw `count` frames' tiles. One frame's tiles differ in all but their speed and weather."""

    def alike(values: Tensor) -> Tensor:
        return values.repeat_interleave(TILES, 0)

    draw, each = Draws(count, dataset.device), Draws(count * TILES, dataset.device)
    speed = draw.log_uniform(0.1, TRACKABLE) * draw.chance(0.65)
    speed = torch.where(draw.chance(0.07), draw.log_uniform(TRACKABLE, 100), speed)
    amount = draw.log_uniform(0.07, 2).clamp(max=1) * draw.chance(0.55)
    # Against the sky, or in the lee of something, a tile shows no particles.
    rainy = count // 2 * TILES
    amounts = alike(amount) * each.chance(0.75)
    lone = alike(draw.chance(0.15))
    first_tile = (torch.arange(each.count, device=dataset.device) % TILES == 0).view(-1, 1, 1, 1)
    amounts = amounts * (first_tile | ~lone)
    # From a car or low in the air, near ground rushes by while the rest moves slowly.
    rushing = alike(draw.chance(0.3) & (speed > 0)) & each.chance(0.4)
    speeds = torch.where(rushing, each.log_uniform(6, 50), alike(speed))
    batch = clips(dataset, FRAMES, speeds, alike(draw.chance(0.6)), amounts, rainy)

    # A video codec, or rough ground that rushes by, makes blotches that come and go.
    rough = each.log_uniform(0.4 / 255, 4 / 255) * each.chance(0.45)
    fine = each.uniform(0, 1)
    first, middle, last = (
        (frame + rough * torch.lerp(each.field(SIZE, 16), each.field(SIZE, 40), fine)).clamp(0, 1)
        for frame in batch.inputs
    )
    frozen, stutter = draw.chance(0.05), draw.uniform(0, 1)
    first = torch.where(alike(frozen | (stutter < 0.04)), middle, first)
    last = torch.where(alike(frozen | (stutter > 0.96)), middle, last)
    frames = (255 * torch.stack([first, middle, last], 1)).round().permute(0, 1, 3, 4, 2)

    # A particle shows as far as it is brighter than the scene.
    seen = (batch.layers[1] * (1 - batch.targets[1])).square().mean((1, 2, 3)).sqrt()
    plain = seen > (FAINTEST_IN_NOISE * (batch.noise + rough).flatten()).clamp(min=FAINTEST)
    is_rain = torch.arange(each.count, device=dataset.device) < rainy
    kind = torch.stack([is_rain, ~is_rain], 1)
    strength = kind * torch.stack([intensity(batch.layers[1], name) for name in PARTICLES], 1)
    present = torch.where(strength == 0, 0, torch.where(plain[:, None], 1, UNKNOWN))
    readable = torch.where(frozen | (speed > TOO_FAST), 0, torch.where(speed > TRACKABLE, -1, 1))
    frames, present, strength = (
        v.unflatten(0, (count, TILES)) for v in (frames, present, strength)
    )
    return Tiles(frames, present, strength, readable.flatten().float())


def real_tiles(dataset: Dataset, label: str, count: int) -> Tensor:
    """Draw tiles from the user's footage with this label."""
    crops = dataset.triples[label].crops(count * TILES, SIZE)
    return (255 * crops).unflatten(1, (FRAMES, 3)).movedim(2, -1).unflatten(0, (count, TILES))


class PrecipitationTask(Task):
    """Cross-entropy on presence and the error of each strength, for frames and for lone tiles."""

    module: PrecipitationDetector

    def __init__(self) -> None:
        super().__init__("precipitation", PrecipitationDetector())

    def _encode(self, dataset: Dataset, tiles: Tensor) -> Tensor:
        cues = self.module.encoder.cues(tiles.flatten(0, 1))  # Alignment needs all its bits.
        with mixed_precision(dataset):
            return self.module.encoder.encode(cues).unflatten(0, tiles.shape[:2])

    def _logits(self, dataset: Dataset, tiles: Tensor) -> Tensor:
        return self.module.judge(self._encode(dataset, tiles))

    def loss(self, dataset: Dataset) -> Tensor:
        count = batch_size(dataset, 8, 48)
        batch = synthetic_tiles(dataset, count)
        features = self._encode(dataset, batch.frames)
        whole, alone = (
            self.module.judge(features),
            self.module.judge(features.flatten(0, 1)[:, None]),
        )
        present, strength = batch.present.flatten(0, 1), batch.strength.flatten(0, 1)
        loss = misfit(whole[:, PRESENCE], whole[:, STRENGTH], *_of_frames(batch))
        loss = loss + misfit(alone[:, PRESENCE], alone[:, STRENGTH], present, strength)
        known = (batch.readable != UNKNOWN).float()
        readable = F.binary_cross_entropy_with_logits(whole[:, READABLE], batch.readable, known)
        loss = loss + 0.3 * readable
        for label in dataset.triples:
            logits = self._logits(dataset, real_tiles(dataset, label, count // 4))[:, PRESENCE]
            loss = loss + 0.5 * F.binary_cross_entropy_with_logits(logits, _truth(label, logits))
        return loss

    def calibrate(self, validation: Dataset, batches: int) -> None:
        """Scale the presence logits to log odds."""
        drawn = (
            synthetic_tiles(validation, batch_size(validation, 8, 32)) for _ in range(4 * batches)
        )
        pairs = [(self._logits(validation, each.frames), _of_frames(each)[0]) for each in drawn]
        logits, present = (torch.cat(part).cpu() for part in zip(*pairs, strict=True))
        for column in range(len(PARTICLES)):
            known = present[:, column] != UNKNOWN
            fit = platt_scaling(logits[known, column], present[known, column] > 0)
            rescale_logit(self.module.head, column, *fit)
        self.module.thresholds.fill_(THRESHOLD)

    def scores(self, dataset: Dataset) -> dict[str, Tensor]:
        count = batch_size(dataset, 12, 96)
        batch = synthetic_tiles(dataset, count)
        fired = self._logits(dataset, batch.frames)[:, PRESENCE] > self.module.thresholds
        present = _of_frames(batch)[0]
        right = {"synthetic": ((fired == (present > 0)) | (present < 0)).all(1).float().mean()}
        for label in dataset.triples:
            logits = self._logits(dataset, real_tiles(dataset, label, count))[:, PRESENCE]
            agreed = (logits > self.module.thresholds) == (_truth(label, logits) > 0)
            right[label] = agreed.all(1).float().mean()
        false_alarms = fired[(present == 0).all(1)].any(1).float().mean()
        accuracy = torch.stack(list(right.values())).mean()
        return {"accuracy": accuracy, "false alarms": false_alarms, **right}


def _of_frames(batch: Tiles) -> tuple[Tensor, Tensor]:
    """Return each frame's presence and strength: it has the weather that any of its tiles shows.

    But specks in one tile alone are no snow. Road studs, insects and glints on water look the same.
    """
    rain, snow = torch.where(batch.present.amax(1) > 0, 1, batch.present.amin(1)).unbind(1)
    with_flakes = (batch.present[:, :, 1] != 0).sum(1)
    present = torch.stack([rain, snow * (with_flakes > 1)], 1)
    return present, batch.strength.mean(1) * (present != 0)


def _truth(label: str, like: Tensor) -> Tensor:
    return torch.stack([torch.full_like(like[:, 0], kind == label) for kind in PARTICLES], 1)
