"""Train the derainer and the desnower."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.imaging.priors import luminance
from ros_weather_restore.networks.particles import SIZE_MULTIPLE, ParticleRemover
from ros_weather_restore.synthesis import camera
from ros_weather_restore.synthesis.draws import Draws
from ros_weather_restore.synthesis.haze import add_haze
from ros_weather_restore.synthesis.objects import add_objects
from ros_weather_restore.synthesis.particles import add_rain, add_snow
from ros_weather_restore.training.bank import Bank
from ros_weather_restore.training.dataset import Dataset
from ros_weather_restore.training.tasks.base import (
    Task,
    as_frames,
    batch_size,
    decibels,
    mixed_precision,
    squared_error,
)

CROP = (128, 128)
# Errors below this (42 dB) matter less and less, or easy crops would take all the gradient.
GOOD_ENOUGH = 6e-5
OBJECT_WEIGHT = 3.0
PAIRED_EVERY = 12


def particle_batch(dataset: Dataset, kind: str, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return inputs, targets and the masks of objects to keep. A target keeps its veil."""
    draw = Draws(count, dataset.device)
    photo, depth = dataset.details.crops(count, CROP).split(3, 1)
    # Many cameras sharpen, and their foliage then looks like streaks or flakes.
    scene, veiled = camera.vary_scene(camera.refocus(photo, 0.25, -1.5, 0), 0.7), draw.some(0.15)
    scene[veiled] = add_haze(scene[veiled], depth[veiled], draw.chance(1)[veiled]).picture
    scene, objects = add_objects(scene, 0.3)
    present = draw.chance(0.93)
    if kind == "rain":
        spoiled, _ = add_rain(scene, dataset.streaks, present)
    else:
        spoiled, _ = add_snow(scene, dataset.flakes, present)
    noise = camera.sensor_noise(scene, 0.15)
    return camera.record(spoiled + noise, 0.25, 10), (scene + noise).clamp(0, 1), objects


class ParticleTask(Task):
    """Maximises PSNR on synthetic weather, supplied pairs, and a teacher's real photos."""

    def __init__(self, kind: str, tier: str) -> None:
        super().__init__(f"{kind}_{tier}", ParticleRemover(tier))
        self._kind, self._tier = kind, tier
        self._pairs: Bank | None = None

    def add_pairs(self, dataset: Dataset, teacher: nn.Module | None) -> None:
        """Mix in the supplied rain pairs, and the teacher's restorations of real photos."""
        supplied = dataset.photos.rain_pairs if self._kind == "rain" else []
        pairs = [np.dstack([rainy, _with_veil(clear, rainy)]) for rainy, clear in supplied]
        if teacher is not None:
            teacher = teacher.to(dataset.device)
            real = dataset.photos.real.get(self._kind, [])
            pairs += [_taught(photo, teacher, dataset.device) for photo in real]
        self._pairs = Bank(pairs, dataset.device) if pairs else None

    def _restored(self, spoiled: Tensor, dataset: Dataset) -> Tensor:
        with mixed_precision(dataset):
            frames = self.module(as_frames(spoiled), torch.ones(1, device=dataset.device))
        return frames.permute(0, 3, 1, 2) / 255

    def loss(self, dataset: Dataset) -> Tensor:
        count = batch_size(dataset, 12, 64 if self._tier == "fast" else 48)
        spoiled, target, objects = particle_batch(dataset, self._kind, count)
        if self._pairs is not None:
            paired = count // PAIRED_EVERY
            spoiled[:paired], target[:paired] = self._pairs.crops(paired, CROP).split(3, 1)
            objects[:paired] = 0
        error = self._restored(spoiled, dataset) - target
        weighed = (error.square() + luminance(error).square()) * (1 + OBJECT_WEIGHT * objects)
        return (weighed.mean((1, 2, 3)) / 2 + GOOD_ENOUGH).log().mean()

    def scores(self, dataset: Dataset) -> dict[str, Tensor]:
        spoiled, target, _ = particle_batch(dataset, self._kind, batch_size(dataset, 16, 96))
        spoiled_enough = squared_error(spoiled, target) > GOOD_ENOUGH
        restored = self._restored(spoiled, dataset)
        return {"PSNR": decibels(restored[spoiled_enough], target[spoiled_enough])}


def _with_veil(clear: Pixels, rainy: Pixels) -> Pixels:
    """Add to the truth whatever lightens the whole input, since a veil is the dehazer's work."""
    veil = max(0, round(np.quantile(rainy.mean(2) - clear.mean(2), 0.15)))
    return np.clip(clear.astype(np.int16) + veil, 0, 255).astype(np.uint8)


def _taught(photo: Pixels, teacher: nn.Module, device: torch.device) -> Pixels:
    """Return the photo beside the teacher's mean restoration of it and its mirror image."""
    height, width = photo.shape[:2]
    picture = torch.from_numpy(photo).to(device).permute(2, 0, 1).float()
    padded = F.pad(picture, (0, -width % SIZE_MULTIPLE, 0, -height % SIZE_MULTIPLE), "replicate")
    frames = torch.stack([padded, padded.flip(2)]).permute(0, 2, 3, 1)
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=False):  # no tuning for each size
        straight, mirrored = teacher(frames, torch.ones(1, device=device))
    restored = ((straight + mirrored.flip(1)) / 2)[:height, :width].clamp(0, 255).round()
    return np.dstack([photo, restored.byte().cpu().numpy()])
