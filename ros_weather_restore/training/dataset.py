"""One side of the split as banks on the training device, each built when a task first needs it."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.networks.classifier import CROP_SHARE, VIEW
from ros_weather_restore.synthesis import camera
from ros_weather_restore.synthesis.depth import plausible_depth, seen_from_above
from ros_weather_restore.synthesis.draws import Draws
from ros_weather_restore.synthesis.layers import TILE, Layer, flake_layer, streak_layer
from ros_weather_restore.synthesis.occluders import occlude, overlay_layer
from ros_weather_restore.synthesis.particles import Atlas
from ros_weather_restore.training.bank import Bank
from ros_weather_restore.training.photos import Photos, in_parallel, resized, scaled

Size = tuple[int, int]
# Whole scenes for the dehazer, and for the classifier at the scale at which it takes its crops.
SCENE = (192, 256)
CANVAS = (round(VIEW / CROP_SHARE), round(VIEW / CROP_SHARE))
# The size at which each is banked: a little larger, so that crops differ.
BANKED = {SCENE: (208, 280), CANVAS: (392, 424)}
# These sources are clear air. They carry depth as a fourth channel.
CLEAR_SOURCES = ("ground", "clear", "aerial")
# Where streak renderings are supplied, they are this share of the rain layers.
RENDERED_SHARE = 0.6
LAYERS = {"cuda": 784, "cpu": 196, "validation": 100}
OVERLAYS_A_LAYER = 2
# At their own resolution, this many photos take about 3 GB.
MOST_DETAILED = 1500


def _with_depth(rgb: Pixels) -> Pixels:
    return np.dstack([rgb, plausible_depth(rgb)])


class Dataset:
    """Photos by source: `ground` and `aerial` for clear/, and the names of the real/ folders."""

    def __init__(self, photos: Photos, device: torch.device, layers: int, seed: int) -> None:
        self.photos, self.device, self._layers, self._seed = photos, device, layers, seed
        sources = {"ground": photos.clear, "aerial": photos.aerial, **photos.real}
        self.sources = {name: found for name, found in sources.items() if len(found)}
        self._framed: dict[tuple[str, Size], Bank] = {}
        self._overlays: dict[Size, Bank] = {}

    def whole(self, source: str, count: int, size: Size) -> Tensor:
        """Draw most of some photos, squeezed to SCENE or CANVAS as a thumbnail is."""
        if (source, size) not in self._framed:

            def framed(photo: Pixels) -> Pixels:
                channels = _with_depth(photo) if source in CLEAR_SOURCES else photo
                return resized(channels, *BANKED[size])

            self._framed[source, size] = Bank(
                in_parallel(framed, self.sources[source]), self.device
            )
        return self._framed[source, size].crops(count, size)

    def clear_scenes(self, count: int, size: Size, aerial_share: float) -> Tensor:
        """Draw clear photos with their depth, at any roll. Those from the air come last."""
        aerial = round(aerial_share * count) if "aerial" in self.sources else 0
        look_alikes = round(0.2 * (count - aerial)) if "clear" in self.sources else 0
        counts = {"ground": count - aerial - look_alikes, "clear": look_alikes}
        ground = torch.cat([self.whole(name, n, size) for name, n in counts.items() if n])
        parts = [camera.reframe(ground, 0.6, rolled_share=0.25)]
        if aerial:
            # Zooming out gives the fine texture of a town or a wood from high above.
            above = seen_from_above(self.whole("aerial", aerial, size))
            parts.append(camera.reframe(above, 0.6, rolled_share=0.4, zooms=(0.55, 1.8)))
        return torch.cat(parts)

    def occluded(self, pictures: Tensor, share: float) -> tuple[Tensor, Tensor]:
        """Put occluders over a `share` of the pictures; return the overlays too."""
        count, size = len(pictures), (pictures.shape[2], pictures.shape[3])
        chosen = Draws(count, self.device).some(share)
        overlays = pictures.new_zeros(count, 4, *size)
        overlays.index_copy_(0, chosen, self.overlays(size).crops(len(chosen), size))
        return occlude(pictures, overlays), overlays

    def overlays(self, size: Size) -> Bank:
        """Return things that are fixed to the camera, for whole frames of this size."""
        if size not in self._overlays:
            generators = np.random.default_rng(self._seed).spawn(OVERLAYS_A_LAYER * self._layers)
            layers = in_parallel(lambda rng: resized(overlay_layer(rng), *size), generators)
            self._overlays[size] = Bank(layers, self.device)
        return self._overlays[size]

    def skies(self, count: int, size: Size) -> Tensor | None:
        """Draw photos of clouds, if there are any."""
        if self._skies is None:
            return None
        return F.interpolate(self._skies.crops(count, (64, 96)), size, mode="bilinear")

    @cached_property
    def _skies(self) -> Bank | None:
        """The upper parts of the look-alikes that have the least detail there."""
        photos = self.sources.get("clear", ())
        tops = in_parallel(lambda photo: resized(photo[: len(photo) * 2 // 3 + 1], 72, 128), photos)
        tops.sort(key=lambda top: float(np.abs(cv2.Laplacian(top, cv2.CV_32F)).mean()))
        return Bank(tops[: len(tops) // 3 + 1], self.device) if tops else None

    @cached_property
    def details(self) -> Bank:
        """Clear photos with depth at their own resolution, and smaller, which is sharper."""
        sources = [self.sources[name] for name in CLEAR_SOURCES if name in self.sources]
        step = math.ceil(sum(map(len, sources)) / MOST_DETAILED)
        photos = [each for source in sources for each in in_parallel(_with_depth, source[::step])]
        return Bank(photos + in_parallel(lambda photo: scaled(photo, 0.65), photos), self.device)

    @cached_property
    def triples(self) -> dict[str, Bank]:
        """Real footage by its label."""
        return {label: Bank(found, self.device) for label, found in self.photos.triples.items()}

    @cached_property
    def streaks(self) -> Atlas:
        """Rain layers, drawn here or cut from the supplied renderings."""

        def layer(rng: np.random.Generator) -> Layer:
            if not self.photos.streaks or rng.random() > RENDERED_SHARE:
                return streak_layer(rng)
            rendered = self.photos.streaks[int(rng.integers(len(self.photos.streaks)))]
            grey = cv2.cvtColor(rendered, cv2.COLOR_RGB2GRAY).astype(np.float32) / 255
            return np.asarray(np.pad(grey, (0, TILE), "wrap")[:TILE, :TILE], np.float32)

        return self._atlas(layer)

    @cached_property
    def flakes(self) -> Atlas:
        """Snow layers."""
        return self._atlas(flake_layer)

    def _atlas(self, layer: Callable[[np.random.Generator], Layer]) -> Atlas:
        generators: Sequence[np.random.Generator]
        generators = np.random.default_rng(self._seed).spawn(self._layers)
        return Atlas(in_parallel(layer, generators), self.device)


def datasets(
    training: Photos, validation: Photos, device: torch.device, seed: int
) -> tuple[Dataset, Dataset]:
    """Put both sides of a split on the device. Validation has the same layers under any seed."""
    return (
        Dataset(training, device, LAYERS[device.type], seed + 1),
        Dataset(validation, device, LAYERS["validation"], 0),
    )
