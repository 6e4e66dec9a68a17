"""Train the dehazer, on synthetic pairs and on real fog."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.imaging.priors import remove_veil
from ros_weather_restore.imaging.tone import tone_curve
from ros_weather_restore.networks.dehazer import VeilEstimator, expose, lift_veil
from ros_weather_restore.networks.veil_maps import VeilMaps
from ros_weather_restore.synthesis import camera
from ros_weather_restore.synthesis.clouds import add_plumes
from ros_weather_restore.synthesis.draws import Draws
from ros_weather_restore.synthesis.haze import Hazy
from ros_weather_restore.synthesis.objects import add_objects, lamp_light
from ros_weather_restore.synthesis.occluders import occlude
from ros_weather_restore.synthesis.veils import add_veils
from ros_weather_restore.training.dataset import SCENE, Dataset
from ros_weather_restore.training.tasks.base import (
    Task,
    as_frames,
    batch_size,
    decibels,
    mixed_precision,
)
from ros_weather_restore.training.tasks.haze_losses import (
    Critic,
    dark_rims,
    paired_loss,
    roughness,
    unpaired_loss,
)

THUMBNAILS_A_SCENE = 4
AERIAL_SHARE = 0.25
REAL_FOG_WEIGHT = 0.04
ADVERSARIAL_WEIGHT = 0.002
RIM_WEIGHT = 2.0
# In choosing weights, one unit of the loss on real fog is worth this much synthetic PSNR.
DECIBELS_A_FOG_LOSS = 5


def clear_scenes(photos: Tensor) -> tuple[Tensor, Tensor]:
    """Vary clear photos, which carry depth; return the scenes and their depth."""
    photo, depth = photos.split(3, 1)
    return add_objects(camera.vary_scene(camera.recolour(photo), 0.6), 0.2)[0], depth


def _hazy_scenes(dataset: Dataset, photos: Tensor) -> Hazy:
    """Put the photos under haze or cloud, with lamps, plumes, dusk and occluders for some."""
    scene, depth = clear_scenes(photos)
    draw, size = Draws(len(scene), scene.device), (scene.shape[2], scene.shape[3])
    scene = torch.where(draw.chance(0.5), add_plumes(scene, 0.12), scene)
    # Cloud goes over the last pictures. Rolling gives it some from the ground too.
    scene, depth = scene.roll(len(scene) // 12, 0), depth.roll(len(scene) // 12, 0)
    shares = {"cloud_share": 0.18, "opaque_share": 0.25, "thin_share": 0.58}
    hazy = add_veils(scene, depth, dataset.skies(len(scene), size), **shares)
    absent = draw.chance(0.04)
    picture, target = (torch.where(absent, scene, each) for each in (hazy.picture, hazy.target))
    # A lamp's glow is not veil: taking it away leaves a dark ring.
    light, dim = lamp_light(scene, 0.12), camera.dusk(draw, 0.05)
    # Dim fog is most of the light there is, so its restoration is brightened.
    picture, target = picture * dim, tone_curve(target * dim, dim.mean(1, keepdim=True) ** -0.6)
    picture, target = picture + light * (1 - picture), target + light * (1 - target)
    # An occluder says nothing of the air behind it, so t there stays the air's.
    picture, overlays = dataset.occluded(picture, 0.4)
    return Hazy(picture, occlude(target, overlays), torch.where(absent, 1, hazy.transmission))


def recorded(hazy: Hazy) -> Hazy:
    """Add noise and JPEG compression to the hazy pictures."""
    noisy = hazy.picture + 0.4 * camera.sensor_noise(hazy.picture, 0.4)
    return hazy._replace(picture=camera.record(noisy, 0.5, 7))


def haze_batch(dataset: Dataset, count: int) -> Hazy:
    """Return whole scenes under haze, as a camera would record them."""
    return recorded(_hazy_scenes(dataset, dataset.clear_scenes(count, SCENE, AERIAL_SHARE)))


class HazeTask(Task):
    """The paper's four losses on synthetic haze, and priors on real fog."""

    rate = 1.5e-3

    def __init__(self, name: str, prior: bool) -> None:
        super().__init__(name, VeilEstimator(prior))
        self.critic = Critic()

    def _maps(self, hazy: Tensor) -> VeilMaps:
        return VeilMaps(self.module(as_frames(F.avg_pool2d(hazy, 2))))

    def loss(self, dataset: Dataset) -> Tensor:
        count = batch_size(dataset, 5, 32)
        batch = haze_batch(dataset, count)
        # Most of the error is in A and t, which a thumbnail teaches at a third of the cost.
        photos = dataset.clear_scenes(THUMBNAILS_A_SCENE * count, SCENE, AERIAL_SHARE)
        small = _hazy_scenes(dataset, F.avg_pool2d(photos, 2))
        real = batch.picture[:0]
        if "haze" in dataset.sources:
            real = camera.vary_scene(dataset.whole("haze", count // 2, SCENE), 0.3)
        thumbnails = torch.cat([F.avg_pool2d(torch.cat([batch.picture, real]), 2), small.picture])
        maps, real_maps, small_maps = map(
            VeilMaps, self.module(as_frames(thumbnails)).split([count, len(real), len(photos)])
        )

        loss, output = _synthetic_loss(batch, lift_veil(batch.picture, maps), maps)
        lifted = remove_veil(small.picture, small_maps.applied, small_maps.airlight)
        loss = loss.lerp(_synthetic_loss(small, lifted, small_maps)[0], 0.65)
        if len(real):
            loss = loss + REAL_FOG_WEIGHT * _fog_loss(real, real_maps)
        with mixed_precision(dataset):
            generator_loss, critic_loss = self.critic.losses(
                output[: count // 2], batch.target[: count // 2]
            )
        return loss + ADVERSARIAL_WEIGHT * generator_loss + 0.02 * critic_loss

    def scores(self, dataset: Dataset) -> dict[str, Tensor]:
        batch = haze_batch(dataset, batch_size(dataset, 24, 96))
        maps = self._maps(batch.picture)
        scores = {"PSNR": decibels(expose(lift_veil(batch.picture, maps), maps), batch.target)}
        if "haze" in dataset.sources:
            real = dataset.whole("haze", len(batch.picture), SCENE)
            scores["fog loss"] = _fog_loss(real, self._maps(real))
        return scores

    def improved(self, before: dict[str, float], after: dict[str, float]) -> bool:
        fog_gain = before.get("fog loss", 0) - after.get("fog loss", 0)
        return after["PSNR"] - before["PSNR"] + DECIBELS_A_FOG_LOSS * fog_gain > 0


def _synthetic_loss(batch: Hazy, lifted: Tensor, maps: VeilMaps) -> tuple[Tensor, Tensor]:
    """Return the loss against the truth, and the restored pictures."""
    output = expose(lifted, maps)
    true = F.avg_pool2d(batch.transmission, lifted.shape[2] // maps.transmission.shape[2])
    loss = paired_loss(output, batch.target)
    loss = loss + 0.05 * F.l1_loss(maps.transmission, true)
    loss = loss + RIM_WEIGHT * dark_rims(output, batch.target, batch.transmission)
    # Clipped pixels give no gradient, so lead them back.
    return loss + 0.2 * (lifted - lifted.clamp(0, 1)).abs().mean(), output


def _fog_loss(real: Tensor, maps: VeilMaps) -> Tensor:
    lifted = lift_veil(real, maps)
    return unpaired_loss(real, lifted, expose(lifted, maps)) + 0.7 * roughness(maps)
