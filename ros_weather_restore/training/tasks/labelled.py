"""The classifier's examples: clear, real and synthetic weather, as cameras would film it."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.networks.classifier import VIEW
from ros_weather_restore.result import KINDS, PARTICLES
from ros_weather_restore.synthesis import camera
from ros_weather_restore.synthesis.curves import encode_flat
from ros_weather_restore.synthesis.draws import Draws
from ros_weather_restore.synthesis.objects import add_objects
from ros_weather_restore.synthesis.particles import add_rain, add_snow, intensity
from ros_weather_restore.synthesis.veils import add_veils
from ros_weather_restore.training.dataset import CANVAS, SCENE, Dataset
from ros_weather_restore.training.tasks.base import as_frames

AERIAL_SHARE = 0.4
# The label of each source of real weather, and how many of its photos go into one round.
REAL = {"haze": (1, "haze"), "rain": (2, "rain"), "snow": (1, "snow")}
# The shares of a batch of thumbnails that are real fog and real dust.
REAL_THUMBNAILS = {"haze": 0.16, "sand": 0.03}
# Synthetic weather is absent below the first strength and present above the second. Clear
# photos have some veil of their own, so thin haze can be told from them only by rote.
DOUBTFUL = {"haze": (0.12, 0.26), "rain": (0.01, 0.1), "snow": (0.01, 0.12)}
# The shares of the scenes that get each kind. No picture gets both rain and snow.
SHARES = {"haze": 0.3, "rain": 0.2, "snow": 0.18}
# With a quarter of the pictures on their side, sideways rain was found half as often as upright.
TURNED_SHARE = 0.45
UNKNOWN = -1.0


class Labelled(NamedTuple):
    """Pictures, with the presence and strength of each kind of weather; UNKNOWN where not known."""

    pictures: Tensor
    present: Tensor
    strength: Tensor


def misfit(presence: Tensor, strength: Tensor, present: Tensor, true_strength: Tensor) -> Tensor:
    """Return the loss of the logits of presence and strength, wherever the truth is known."""
    smoothed = present.clamp(0.003, 0.99)
    wrong = F.binary_cross_entropy_with_logits(presence, smoothed, reduction="none")
    # This seeks the mean. An absolute error seeks the median, which for faint weather is 0.
    off = F.binary_cross_entropy_with_logits(strength, true_strength.relu(), reduction="none")
    return (wrong * (present != UNKNOWN) + 3 * off * (true_strength != UNKNOWN)).mean()


def _presence(strength: Tensor, kind: str) -> Tensor:
    absent, present = DOUBTFUL[kind]
    return torch.where(strength > present, 1, torch.where(strength > absent, UNKNOWN, 0))


def _with_particles(pictures: Tensor, dataset: Dataset, scale: float) -> tuple[Tensor, Tensor]:
    """Add rain to some pictures and snow to others; return them and the intensities (N, 2)."""
    count, device = len(pictures), pictures.device
    free, strength = Draws(count, device).some(1), torch.zeros(2, count, device=device)
    for row, kind in enumerate(PARTICLES):
        # Only whole pictures can be chosen, so chance makes up the share.
        expected = scale * SHARES[kind] * count
        chosen, free = free[: math.ceil(expected)], free[math.ceil(expected) :]
        if len(chosen):
            draw = Draws(len(chosen), device)
            fading = torch.where(draw.chance(0.3), draw.uniform(0.2, 0.8), 1)
            present = fading * draw.chance(expected / len(chosen))
            if kind == "rain":
                spoiled, layer = add_rain(pictures[chosen], dataset.streaks, present, 0.2)
            else:
                spoiled, layer = add_snow(pictures[chosen], dataset.flakes, present)
            pictures.index_copy_(0, chosen, spoiled)
            strength[row].index_copy_(0, chosen, intensity(layer, kind))
    return pictures, strength.T


def _with_haze(
    photos: Tensor, depth: Tensor, dataset: Dataset, share: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Vary the scenes and veil a `share`; return them, and each veil's mean and RMS (N,).

    The RMS says whether there is haze: one thick patch is plain to see, though its mean is small.
    """
    draw, size = Draws(len(photos), photos.device), (photos.shape[2], photos.shape[3])
    pictures, recoloured, marked = camera.vary_scene(photos), draw.some(0.3), draw.some(0.1)
    pictures.index_copy_(0, recoloured, camera.recolour(pictures[recoloured]))
    pictures.index_copy_(0, marked, add_objects(pictures[marked], 1)[0])
    mean, rms = torch.zeros(2, len(photos), device=photos.device)
    if share:
        # Nearly in their order, so that it is mostly views from the air that get the cloud.
        chosen = draw.some(share)
        chosen = chosen[(chosen + len(photos) * torch.rand_like(mean)[chosen]).argsort()]
        shares = {"cloud_share": 0.33, "opaque_share": 0.35, "thin_share": 0.65}
        hazy = add_veils(
            pictures[chosen], depth[chosen], dataset.skies(len(chosen), size), **shares
        )
        pictures.index_copy_(0, chosen, hazy.picture)
        veil = 1 - hazy.transmission
        mean.index_copy_(0, chosen, veil.mean((1, 2, 3)))
        rms.index_copy_(0, chosen, veil.square().mean((1, 2, 3)).sqrt())
    return pictures, mean, rms


def synthetic_weather(dataset: Dataset, count: int, scale: float = 1) -> Labelled:
    """Draw clear canvases, and put weather over `scale` times its usual share of them."""
    photo, depth = dataset.clear_scenes(count, CANVAS, AERIAL_SHARE).split(3, 1)
    pictures, density, seen_veil = _with_haze(photo, depth, dataset, scale * SHARES["haze"])
    pictures, intensities = _with_particles(pictures, dataset, scale)
    present = map(_presence, (seen_veil, *intensities.T), KINDS)
    strength = torch.cat([density[:, None], intensities], 1)
    return Labelled(pictures, torch.stack(list(present), 1), strength)


def real_weather(dataset: Dataset, source: str, count: int) -> Labelled:
    """Real weather has no known strength, and real rain and snow may or may not bring a veil."""
    photos = camera.reframe(dataset.whole(source, count, CANVAS), 0.5, rolled_share=0.3)
    photos, label = camera.vary_scene(photos, 0.9), REAL[source][1]
    present = torch.zeros(count, len(KINDS), device=dataset.device)
    present[:, 0].fill_(UNKNOWN)
    present[:, KINDS.index(label)].fill_(1)
    strength = torch.where(present == 0, 0, UNKNOWN)
    if label == "haze":
        # Synthetic particles over real fog teach what a veil does not change.
        photos, strength[:, 1:] = _with_particles(photos, dataset, 0.6)
        for column, kind in enumerate(KINDS[1:], 1):
            present[:, column] = _presence(strength[:, column] / 2, kind)
    return Labelled(photos, present, strength)


def thumbnail_batch(dataset: Dataset, count: int) -> Labelled:
    """Return thumbnails (N, 3, VIEW, VIEW) in [0, 1], with the labels of haze alone, (N,)."""

    def squeezed(photos: Tensor) -> Tensor:
        return F.avg_pool2d(F.interpolate(photos, (2 * VIEW, 2 * VIEW), mode="bilinear"), 2)

    real = [
        squeezed(camera.reframe(dataset.whole(name, math.ceil(share * count), SCENE), 0.7, 0.3))
        for name, share in REAL_THUMBNAILS.items()
        if name in dataset.sources
    ]
    fogs = sum(map(len, real))
    photo, depth = squeezed(dataset.clear_scenes(count - fogs, SCENE, AERIAL_SHARE)).split(3, 1)
    scenes, density, seen_veil = _with_haze(photo, depth, dataset, 0.46)
    pictures = _graded(torch.cat([scenes, *map(camera.vary_scene, real)]))
    pictures = camera.refocus(pictures, 0.3, -1, 0.5)
    present = F.pad(_presence(seen_veil, "haze"), (0, fogs), value=1)
    return Labelled(pictures, present, F.pad(density, (0, fogs), value=UNKNOWN))


def with_twins(dataset: Dataset, thumbnails: Tensor) -> Tensor:
    """Return the thumbnails in 0..255, and then each again, most of them turned or occluded."""
    twins = dataset.occluded(camera.quarter_turn(thumbnails.flip(3), 0.5), 0.75)[0]
    return as_frames(torch.cat([thumbnails, twins]).clamp(0, 1)).round()


def _graded(pictures: Tensor) -> Tensor:
    """Dim some of the pictures, and flatten some.

    Real and synthetic weather pass through the same steps, so none of them gives a label away.
    """
    return encode_flat(pictures * camera.dusk(Draws(len(pictures), pictures.device), 0.1), 0.14)


def recorded_views(dataset: Dataset, pictures: Tensor, crops: int) -> Tensor:
    """Add blur, noise and JPEG compression to some canvases, and cut the classifier's views."""
    count, device = len(pictures), pictures.device
    pictures = _graded(camera.quarter_turn(pictures, TURNED_SHARE))
    pictures = dataset.occluded(pictures, 0.3)[0].clamp(0, 1)
    pictures = camera.refocus(pictures, 0.5, -1, 1)
    pictures = camera.record(pictures + camera.sensor_noise(pictures, 0.2), 0.35, 20)
    thumbnails = F.avg_pool2d(pictures, CANVAS[0] // VIEW).unsqueeze(1)
    tiles = pictures.unfold(2, VIEW, VIEW).unfold(3, VIEW, VIEW)
    across = tiles.shape[3]
    chosen = torch.rand(count, across**2, device=device).argsort(1)[:, :crops]
    cut = tiles[torch.arange(count, device=device)[:, None], :, chosen // across, chosen % across]
    return as_frames(torch.cat([thumbnails, cut], 1).flatten(0, 1)).unflatten(0, (count, -1))
