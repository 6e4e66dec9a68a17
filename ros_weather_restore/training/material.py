"""The banks and layers that tasks draw from, each built when first needed and then shared."""

from collections.abc import Callable, Sequence
from functools import cached_property

import cv2
import numpy as np
import torch

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.networks.classifier import CROP_SHARE, VIEW
from ros_weather_restore.synthesis.depth import plausible_depth
from ros_weather_restore.synthesis.layers import TILE, Layer, flake_layer, streak_layer
from ros_weather_restore.synthesis.particles import Atlas
from ros_weather_restore.training.bank import Bank
from ros_weather_restore.training.data import Photos, in_parallel, resized, scaled

# Whole scenes for the dehazer, and for the classifier at the scale at which it takes its crops.
SCENE = (192, 256)
CANVAS = (round(VIEW / CROP_SHARE),) * 2
# Where streak renderings are supplied, they are this share of the rain layers.
RENDERED_SHARE = 0.6
LAYERS = {"cuda": 784, "cpu": 196, "validation": 100}


class Material:
    """One side of the split, on a device. Banks of clear photos carry depth as a fourth channel."""

    def __init__(self, photos: Photos, device: torch.device, layers: int, seed: int) -> None:
        self.photos, self.device, self._layers, self._seed = photos, device, layers, seed

    @cached_property
    def _clear(self) -> list[Pixels]:
        photos = self.photos.clear + self.photos.real.get("clear", [])
        return in_parallel(lambda rgb: np.dstack([rgb, plausible_depth(rgb)]), photos)

    @cached_property
    def details(self) -> Bank:
        """Clear photos at their own resolution, and smaller, which makes them sharper."""
        return Bank(self._clear + in_parallel(lambda p: scaled(p, 0.65), self._clear), self.device)

    @cached_property
    def scenes(self) -> Bank:
        """Clear photos of which a SCENE crop shows all or most."""
        return self._framed(self._clear, SCENE, (1.1, 1.5))

    @cached_property
    def real_fog(self) -> Bank | None:
        """Real fog, framed like `scenes`."""
        fog = self.photos.real.get("haze")
        return self._framed(fog, SCENE, (1.1, 1.5)) if fog else None

    @cached_property
    def canvases(self) -> dict[str, Bank]:
        """For CANVAS crops: the clear photos as `scenes`, and the real ones by their label."""
        sources = {"scenes": self._clear[: len(self.photos.clear)], **self.photos.real}
        if "clear" in sources:
            sources["clear"] = self._clear[len(self.photos.clear) :]
        return {name: self._framed(photos, CANVAS, (1.08,)) for name, photos in sources.items()}

    @cached_property
    def streaks(self) -> Atlas:
        """Rain layers, drawn here or cut from the supplied renderings."""

        def layer(rng: np.random.Generator) -> Layer:
            if not self.photos.streaks or rng.random() > RENDERED_SHARE:
                return streak_layer(rng)
            rendered = self.photos.streaks[rng.integers(len(self.photos.streaks))]
            grey = cv2.cvtColor(rendered, cv2.COLOR_RGB2GRAY).astype(np.float32) / 255
            return np.asarray(np.pad(grey, (0, TILE), "wrap")[:TILE, :TILE], np.float32)

        return self._atlas(layer)

    @cached_property
    def flakes(self) -> Atlas:
        """Snow layers."""
        return self._atlas(flake_layer)

    def _atlas(self, layer: Callable[[np.random.Generator], Layer]) -> Atlas:
        generators = np.random.default_rng(self._seed).spawn(self._layers)
        return Atlas(in_parallel(layer, generators), self.device)

    def _framed(
        self, photos: Sequence[Pixels], size: tuple[int, int], zooms: Sequence[float]
    ) -> Bank:
        """Bank each photo squeezed to `size`, as a thumbnail is, and covering it at each zoom."""

        def copies(photo: Pixels) -> list[Pixels]:
            cover = max(size[0] / photo.shape[0], size[1] / photo.shape[1])
            return [resized(photo, *size), *(scaled(photo, cover * zoom) for zoom in zooms)]

        return Bank([copy for made in in_parallel(copies, photos) for copy in made], self.device)


def materials(
    training: Photos, validation: Photos, device: torch.device, seed: int
) -> tuple[Material, Material]:
    """Put both sides of a split on the device. Validation has the same layers under any seed."""
    return (
        Material(training, device, LAYERS[device.type], seed + 1),
        Material(validation, device, LAYERS["validation"], 0),
    )
