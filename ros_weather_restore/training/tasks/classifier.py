"""Train the classifier on real photos' labels, and on synthetic weather's labels and strengths."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ros_weather_restore.networks.classifier import CROPS, VIEW, Classifier
from ros_weather_restore.result import KINDS
from ros_weather_restore.synthesis import camera
from ros_weather_restore.synthesis.draws import Draws
from ros_weather_restore.synthesis.haze import add_haze
from ros_weather_restore.synthesis.objects import add_objects
from ros_weather_restore.synthesis.particles import add_rain, add_snow, intensity
from ros_weather_restore.training.material import CANVAS, Material
from ros_weather_restore.training.tasks.base import Task, as_frames, batch_size, mixed_precision

# How many of each source go into one round of a batch. The first two get synthetic weather.
SOURCES = {"scenes": 7, "clear": 3, "haze": 3, "rain": 2, "snow": 1}
# Synthetic weather is absent below the first strength and present above the second. Clear
# photos have some veil of their own, so thin haze can be told from them only by rote.
DOUBTFUL = {"haze": (0.14, 0.28), "rain": (0.01, 0.1), "snow": (0.01, 0.12)}
# The shares of a synthetic batch that get each kind. No picture gets both rain and snow.
SHARES = {"haze": 0.4, "rain": 0.2, "snow": 0.2}
UNKNOWN = -1.0


@dataclass(frozen=True)
class Labelled:
    """Pictures (N, 3, *CANVAS), with presence and strength (N, 3); UNKNOWN where not known."""

    pictures: Tensor
    present: Tensor
    strength: Tensor


def _photos(material: Material, source: str, count: int) -> Tensor:
    return camera.reframe(material.canvases[source].crops(count, CANVAS), 0.4)


def _presence(strength: Tensor, kind: str) -> Tensor:
    absent, present = DOUBTFUL[kind]
    return torch.where(strength > present, 1, (strength > absent) * UNKNOWN)


def _with_particles(pictures: Tensor, material: Material, scale: float) -> tuple[Tensor, Tensor]:
    """Add rain to some pictures and snow to others; return them and the intensities (N, 2)."""
    count, device = len(pictures), pictures.device
    free, strength = Draws(count, device).some(1), torch.zeros(2, count, device=device)
    for row, (kind, add, atlas) in enumerate(
        [("rain", add_rain, material.streaks), ("snow", add_snow, material.flakes)]
    ):
        # Only whole pictures can be chosen, so chance makes up the share.
        expected = scale * SHARES[kind] * count
        chosen, free = free[: math.ceil(expected)], free[math.ceil(expected) :]
        if len(chosen):
            present = Draws(len(chosen), device).chance(expected / len(chosen))
            spoiled, layer = add(pictures[chosen], atlas, present)
            pictures = pictures.index_copy(0, chosen, spoiled)
            strength[row].index_copy_(0, chosen, intensity(layer, kind))
    return pictures, strength.T


def _synthetic(material: Material, photos: Tensor, scale: float = 1) -> Labelled:
    """Put weather over `scale` times its usual share of the clear photos, which carry depth."""
    photo, depth = photos.split(3, 1)
    pictures, _ = add_objects(camera.vary_scene(photo), 0.15)
    density = torch.zeros(len(photos), device=material.device)
    if scale:
        chosen = Draws(len(photos), material.device).some(scale * SHARES["haze"])
        everywhere = Draws(len(chosen), material.device).chance(1)
        hazy = add_haze(camera.recolour(pictures[chosen]), depth[chosen], everywhere, 0.65)
        pictures = pictures.index_copy(0, chosen, hazy.picture)
        density.index_copy_(0, chosen, 1 - hazy.transmission.mean((1, 2, 3)))
    pictures, intensities = _with_particles(pictures, material, scale)
    strength = torch.cat([density[:, None], intensities], 1)
    present = [_presence(*each) for each in zip(strength.T, KINDS, strict=True)]
    return Labelled(pictures, torch.stack(present, 1), strength)


def _real(material: Material, label: str, count: int) -> Labelled:
    """Real weather has no known strength, and real rain and snow may or may not bring a veil."""
    photos = camera.vary_scene(_photos(material, label, count), 0.8)
    present = torch.zeros(count, len(KINDS), device=material.device)
    present[:, 0].fill_(UNKNOWN)
    present[:, KINDS.index(label)].fill_(1)
    strength = torch.where(present == 0, 0, UNKNOWN)
    if label == "haze":
        # Synthetic particles over real fog teach what a veil does not change.
        photos, strength[:, 1:] = _with_particles(photos, material, 0.6)
        for column, kind in enumerate(KINDS[1:], 1):
            present[:, column] = _presence(strength[:, column] / 2, kind)
    return Labelled(photos, present, strength)


def _views(pictures: Tensor, crops: int) -> Tensor:
    """Record the canvases as cameras of all qualities would, and cut the classifier's views."""
    count, device = len(pictures), pictures.device
    pictures = camera.refocus(pictures, 0.5, 0, 1)
    pictures = camera.record(pictures + camera.sensor_noise(pictures, 0.25), 0.5, 20)
    thumbnails = F.avg_pool2d(pictures, CANVAS[0] // VIEW).unsqueeze(1)
    tiles = pictures.unfold(2, VIEW, VIEW).unfold(3, VIEW, VIEW).flatten(2, 3).transpose(1, 2)
    chosen = torch.rand(tiles.shape[:2], device=device).argsort(1)[:, :crops]
    views = torch.cat([thumbnails, tiles[torch.arange(count, device=device)[:, None], chosen]], 1)
    return as_frames(views.flatten(0, 1)).unflatten(0, (count, -1))


class ClassifierTask(Task):
    """Cross-entropy on presence, and the error of each strength."""

    rate = 1.5e-3

    def __init__(self) -> None:
        super().__init__("classifier", Classifier())

    def pretrained(self) -> list[nn.Parameter]:
        return list(self.module.get_submodule("encoder.backbone").parameters())

    def begin_training(self) -> None:
        self.train()
        self.module.get_submodule("encoder.backbone").eval()  # It keeps ImageNet's statistics.

    def _logits(self, parts: list[Labelled], material: Material, crops: int = CROPS) -> Tensor:
        views = _views(torch.cat([part.pictures for part in parts]), crops)
        if material.device.type == "cpu":  # Its depthwise gradients are slower in bfloat16.
            return self.module(views)
        with mixed_precision(material):
            return self.module(views).float()

    def loss(self, material: Material) -> Tensor:
        rounds = batch_size(material, 1, 3)
        counts = {name: rounds * SOURCES[name] for name in material.canvases}
        clear = [_photos(material, name, counts[name]) for name in counts if name not in KINDS]
        parts = [_synthetic(material, torch.cat(clear))]
        parts += [_real(material, name, counts[name]) for name in counts if name in KINDS]
        logits = self._logits(parts, material, batch_size(material, CROPS // 2, CROPS))
        present = torch.cat([part.present for part in parts])
        strength = torch.cat([part.strength for part in parts])
        smoothed = present.clamp(0.004, 0.985)
        wrong = F.binary_cross_entropy_with_logits(logits[:, 0], smoothed, reduction="none")
        off = F.smooth_l1_loss(logits[:, 1].sigmoid(), strength, reduction="none", beta=0.03)
        return (wrong * (present >= 0) + 4 * off * (strength >= 0)).mean()

    def scores(self, material: Material) -> dict[str, Tensor]:
        count = batch_size(material, 8, 32)
        parts = {
            "synthetic": _synthetic(material, _photos(material, "scenes", count), 2),
            "clear": _synthetic(material, _photos(material, "scenes", count), 0),
        }
        if "clear" in material.canvases:
            parts["look-alike"] = _synthetic(material, _photos(material, "clear", count), 0)
        parts |= {kind: _real(material, kind, count) for kind in KINDS if kind in material.canvases}
        right = {}
        for name, part in parts.items():
            fired = self._logits([part], material)[:, 0] > 0
            right[name] = ((fired == (part.present > 0)) | (part.present < 0)).all(1).float().mean()
        accuracy = torch.stack(list(right.values())).mean()
        return {"accuracy": accuracy, "false alarms": 1 - right.pop("clear"), **right}
