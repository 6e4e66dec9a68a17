"""Train the visibility estimator on veils whose t is known, darkness, and lenses that fail."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.imaging.priors import luminance
from ros_weather_restore.networks.visibility import (
    TRACE_TRANSMISSION,
    VISIBLE_TRANSMISSION,
    VisibilityEstimator,
    VisibilityMaps,
    scene_means,
)
from ros_weather_restore.synthesis import camera
from ros_weather_restore.synthesis.curves import encode_flat
from ros_weather_restore.synthesis.draws import Draws
from ros_weather_restore.synthesis.haze import add_even_veil
from ros_weather_restore.synthesis.particles import add_rain, add_snow
from ros_weather_restore.synthesis.veils import add_veils
from ros_weather_restore.training.dataset import SCENE, Dataset
from ros_weather_restore.training.tasks.base import Task, as_frames, batch_size

# SCENE pixels to one of the maps'.
CELL = 8
# Nothing can be made out in a region whose brightest part is darker than this.
DARKEST = 18 / 255
# The blur's deviation in SCENE pixels: a soft lens, and one that is out of focus.
SOFT, DEFOCUSED = (0.3, 0.75), (1.25, 5.0)
# A photo of real fog shows at least this share of its scene, and has at least this veil.
LEAST_SHOWN_IN_FOG, LEAST_VEIL_IN_FOG = 0.3, 0.3
TOLERANCE = 0.15


@dataclass(frozen=True)
class Obscured:
    """Pictures (N, 3, *SCENE), and the probabilities that the estimator should give for them."""

    pictures: Tensor
    truth: VisibilityMaps


def _veiled(dataset: Dataset, count: int) -> tuple[Tensor, Tensor]:
    """Return clear, hazy and cloudy scenes, and their t."""
    photo, depth = dataset.clear_scenes(count, SCENE, aerial_share=0.6).split(3, 1)
    pictures = camera.vary_scene(camera.refocus(photo, 0.3, -1.2, 0))
    transmission, order = torch.ones_like(depth), Draws(count, dataset.device).some(1)
    # In their order, so that it is the views from the air that get the cloud.
    even, uneven = order[: count // 5], order[count // 5 : count * 11 // 16].sort().values
    skies = dataset.skies(len(uneven), SCENE)
    shares = {"cloud_share": 0.75, "opaque_share": 0.85, "thin_share": 0.25}
    for chosen, hazy in (
        (even, add_even_veil(pictures[even])),
        (uneven, add_veils(pictures[uneven], depth[uneven], skies, **shares)),
    ):
        pictures.index_copy_(0, chosen, hazy.picture)
        transmission.index_copy_(0, chosen, hazy.transmission)
    for add, atlas in ((add_rain, dataset.streaks), (add_snow, dataset.flakes)):
        chosen = Draws(count, dataset.device).some(0.03)
        present = Draws(len(chosen), dataset.device).uniform(0, 0.7)
        pictures.index_copy_(0, chosen, add(pictures[chosen], atlas, present)[0])
    return pictures, transmission


def _recorded(dataset: Dataset, pictures: Tensor) -> tuple[Tensor, Tensor]:
    """Add occluders, noise and compression; return the pictures and the occluders' opacity."""
    pictures, overlays = dataset.occluded(pictures, 0.3)
    noisy = pictures + 0.4 * camera.sensor_noise(pictures, 0.35)
    return camera.record(noisy, 0.25, 5), overlays[:, 3:]


def obscured_batch(dataset: Dataset, count: int) -> Obscured:
    """Return scenes that are hidden in part, in full or not at all."""
    pictures, transmission = _veiled(dataset, count)
    draw = Draws(count, dataset.device)
    pictures = camera.defocus(pictures, draw.some(0.12), *SOFT)
    blind = draw.some(0.16)
    pictures = camera.defocus(pictures, blind, *DEFOCUSED)
    # Condensation on the lens blurs and also veils. It must not pass for fog in the air.
    misted = blind[: len(blind) // 2]
    mist = torch.lerp(draw.uniform(0.6, 0.95), pictures, draw.uniform(0.25, 0.8))
    pictures.index_copy_(0, misted, mist[misted])
    pictures = encode_flat(pictures, 0.06)
    pictures = pictures * torch.where(draw.chance(0.14), draw.log_uniform(0.012, 0.7), 1)

    brightest = F.max_pool2d(F.avg_pool2d(luminance(pictures), CELL), 7, 1, 3)
    seen = (brightest > DARKEST).float().index_fill_(0, blind, 0)
    pictures, opacity = _recorded(dataset, pictures)
    visible, trace, fixed, veil = (
        F.avg_pool2d(each.float(), CELL)
        for each in (
            transmission > VISIBLE_TRANSMISSION,
            transmission > TRACE_TRANSMISSION,
            opacity > 0.5,
            1 - transmission,
        )
    )
    return Obscured(pictures, VisibilityMaps(seen * visible, seen * trace, fixed, veil))


def _true_means(truth: VisibilityMaps) -> Tensor:
    return scene_means(VisibilityMaps(*(each.logit(1e-4) for each in truth)))


class VisibilityTask(Task):
    """Cross-entropy on each map, and the error of their means."""

    module: VisibilityEstimator
    rate = 2e-3

    def __init__(self) -> None:
        super().__init__("visibility", VisibilityEstimator())

    def loss(self, dataset: Dataset) -> Tensor:
        count = batch_size(dataset, 32, 128)
        batch = obscured_batch(dataset, count)
        pictures = batch.pictures
        if "haze" in dataset.sources:
            fog = camera.vary_scene(dataset.whole("haze", count // 10, SCENE), 0.6)
            pictures = torch.cat([pictures, _recorded(dataset, fog)[0]])
        found = self.module.maps(as_frames(pictures))
        maps, means, truth = [each[:count] for each in found], scene_means(found), batch.truth

        # What lies behind an occluder is not known, and does not count.
        scene = 1 - truth.fixed
        weights = VisibilityMaps(scene, scene, torch.ones_like(scene), scene)
        parts = map(F.binary_cross_entropy_with_logits, maps, truth, weights)
        loss = torch.stack(list(parts)).sum()
        loss = loss + F.smooth_l1_loss(means[:count], _true_means(truth), beta=0.05)
        if len(pictures) > count:
            _, trace, veil = means[count:].unbind(1)
            missed = (LEAST_SHOWN_IN_FOG - trace).relu() + (LEAST_VEIL_IN_FOG - veil).relu()
            loss = loss + 0.3 * missed.mean()
        return loss

    def scores(self, dataset: Dataset) -> dict[str, Tensor]:
        batch = obscured_batch(dataset, batch_size(dataset, 48, 128))
        found = scene_means(self.module.maps(as_frames(batch.pictures)))
        error = (found - _true_means(batch.truth)).abs()
        return {
            f"within {TOLERANCE}": (error[:, 0] < TOLERANCE).float().mean(),
            "error": error[:, 0].mean(),
            "veil's error": error[:, 2].mean(),
        }
