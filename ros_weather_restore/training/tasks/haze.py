"""Train the dehazer, on synthetic pairs and on real fog."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.imaging.priors import remove_veil
from ros_weather_restore.networks import dehazer
from ros_weather_restore.networks.dehazer import VeilEstimator, expose, lift_veil
from ros_weather_restore.synthesis import camera
from ros_weather_restore.synthesis.draws import Draws
from ros_weather_restore.synthesis.haze import Hazy, add_haze
from ros_weather_restore.synthesis.objects import add_objects, lamp_light
from ros_weather_restore.training.material import SCENE, Material
from ros_weather_restore.training.tasks.base import (
    Task,
    as_frames,
    batch_size,
    decibels,
    mixed_precision,
)
from ros_weather_restore.training.tasks.haze_losses import (
    Critic,
    paired_loss,
    roughness,
    unpaired_loss,
)

HAZY_SHARE = 0.93
THUMBNAILS_A_SCENE = 4
REAL_FOG_WEIGHT = 0.04
ADVERSARIAL_WEIGHT = 0.002
# In choosing weights, one unit of the loss on real fog is worth this much synthetic PSNR.
DECIBELS_A_FOG_LOSS = 5


def _hazy_scenes(photos: Tensor, hazy_share: float, thin_share: float = 0.5) -> Hazy:
    """Vary clear photos, which carry depth, and put haze over them."""
    photo, depth = camera.reframe(photos, 0.8).split(3, 1)
    scene, _ = add_objects(camera.vary_scene(camera.recolour(photo), 0.6), 0.2)
    hazy = add_haze(scene, depth, Draws(len(photos), photos.device).chance(hazy_share), thin_share)
    # A lamp's glow is not veil: taking it away leaves a dark ring.
    light = lamp_light(scene, 0.12)
    picture, target = (each + light * (1 - each) for each in (hazy.picture, hazy.target))
    return Hazy(picture, target, hazy.transmission)


def haze_batch(
    material: Material, count: int, hazy_share: float = HAZY_SHARE, thin_share: float = 0.5
) -> Hazy:
    """Return whole scenes under haze, as a camera would record them."""
    hazy = _hazy_scenes(material.scenes.crops(count, SCENE), hazy_share, thin_share)
    recorded = camera.record(hazy.picture + 0.4 * camera.sensor_noise(hazy.picture, 0.4), 0.5, 7)
    return Hazy(recorded, hazy.target, hazy.transmission)


class HazeTask(Task):
    """The paper's four losses on synthetic haze, and priors on real fog."""

    rate = 1.5e-3

    def __init__(self, name: str, prior: bool) -> None:
        super().__init__(name, VeilEstimator(prior))
        self.critic = Critic()

    def _maps(self, hazy: Tensor) -> Tensor:
        return self.module(as_frames(F.avg_pool2d(hazy, 2)))

    def loss(self, material: Material) -> Tensor:
        count = batch_size(material, 4, 32)
        batch = haze_batch(material, count)
        # Most of the error is in A and t, which a thumbnail teaches at a third of the cost.
        photos = F.avg_pool2d(material.scenes.crops(THUMBNAILS_A_SCENE * count, SCENE), 2)
        small = _hazy_scenes(photos, HAZY_SHARE)
        real = batch.picture[:0]
        if material.real_fog is not None:
            real = camera.vary_scene(material.real_fog.crops(count // 2, SCENE), 0.3)
        thumbnails = torch.cat([F.avg_pool2d(torch.cat([batch.picture, real]), 2), small.picture])
        maps, real_maps, small_maps = self.module(as_frames(thumbnails)).split(
            [count, len(real), len(photos)]
        )

        loss, output = _synthetic_loss(batch, lift_veil(batch.picture, maps), maps)
        applied = small_maps[:, dehazer.APPLIED : dehazer.APPLIED + 1]
        lifted = remove_veil(small.picture, applied, small_maps[:, dehazer.AIRLIGHT : dehazer.TONE])
        loss = loss.lerp(_synthetic_loss(small, lifted, small_maps)[0], 0.65)
        if len(real):
            loss = loss + REAL_FOG_WEIGHT * _fog_loss(real, real_maps)
        with mixed_precision(material):
            fooling, judging = self.critic.losses(output[: count // 2], batch.target[: count // 2])
        return loss + ADVERSARIAL_WEIGHT * fooling + 0.02 * judging

    def scores(self, material: Material) -> dict[str, Tensor]:
        batch = haze_batch(material, batch_size(material, 12, 96), hazy_share=1)
        maps = self._maps(batch.picture)
        scores = {"PSNR": decibels(expose(lift_veil(batch.picture, maps), maps), batch.target)}
        if material.real_fog is not None:
            real = material.real_fog.crops(len(maps), SCENE)
            scores["fog loss"] = _fog_loss(real, self._maps(real))
        return scores

    def improved(self, before: dict[str, float], after: dict[str, float]) -> bool:
        fog_gain = before.get("fog loss", 0) - after.get("fog loss", 0)
        return after["PSNR"] - before["PSNR"] + DECIBELS_A_FOG_LOSS * fog_gain > 0


def _synthetic_loss(batch: Hazy, lifted: Tensor, maps: Tensor) -> tuple[Tensor, Tensor]:
    """Return the loss against the truth, and the restored pictures."""
    output = expose(lifted, maps)
    true = F.avg_pool2d(batch.transmission, lifted.shape[2] // maps.shape[2])
    loss = paired_loss(output, batch.target)
    loss = loss + 0.05 * F.l1_loss(maps[:, dehazer.TRANSMISSION :], true)
    # Clipped pixels give no gradient, so lead them back.
    return loss + 0.2 * (lifted - lifted.clamp(0, 1)).abs().mean(), output


def _fog_loss(real: Tensor, maps: Tensor) -> Tensor:
    lifted = lift_veil(real, maps)
    return unpaired_loss(real, lifted, expose(lifted, maps)) + 0.7 * roughness(maps)
