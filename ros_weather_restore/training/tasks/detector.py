"""Tune the dehazer until a detector sees in the restored scene what it sees in the clear one."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ros_weather_restore.errors import DataError
from ros_weather_restore.networks import weights
from ros_weather_restore.networks.dehazer import expose, lift_veil
from ros_weather_restore.networks.local_tone import LocalTone, apply_curves
from ros_weather_restore.networks.veil_maps import THUMBNAIL, VeilMaps
from ros_weather_restore.settings import Settings
from ros_weather_restore.synthesis.draws import Draws
from ros_weather_restore.synthesis.haze import add_haze
from ros_weather_restore.training.dataset import SCENE, Dataset
from ros_weather_restore.training.tasks.base import as_frames, batch_size
from ros_weather_restore.training.tasks.haze import HazeTask, recorded

# Twice the dehazer's own scenes, so that objects are about as large as a detector gets them.
VIEW = (2 * SCENE[0], 2 * SCENE[1])
# Thin haze costs a detector little, so most of this is fog.
THIN_SHARE = 0.25


class FrozenDetector:
    """A copy of a network that takes (N, 3, H, W) RGB in [0, 1]. What it returns is not used."""

    def __init__(self, network: nn.Module, device: torch.device) -> None:
        self._network = copy.deepcopy(network).float().to(device).eval().requires_grad_(False)
        self._outputs: list[Tensor] = []
        for layer in self._network.modules():
            if isinstance(layer, nn.Conv2d):
                layer.register_forward_hook(lambda _, __, output: self._outputs.append(output))
        try:
            trial = self._features(torch.rand(1, 3, *VIEW, device=device, requires_grad=True))
        except Exception as error:
            raise DataError(
                f"the detector's network fails on (1, 3, {VIEW[0]}, {VIEW[1]}) RGB: {error}"
            ) from error
        if not any(each.requires_grad for each in trial):
            raise DataError(
                "no gradient passes from a convolution of the detector's network to its input. "
                "Give a network with torch.nn.Conv2d layers, and without no_grad in its forward."
            )

    def distance(self, picture: Tensor, clear: Tensor) -> Tensor:
        """Return the features' squared error, as a share of their variance, over the layers."""
        with torch.no_grad():
            wanted = self._features(clear)
        errors = [
            F.mse_loss(found, true) / ((true - true.mean((0, 2, 3), True)).square().mean() + 1e-6)
            for found, true in zip(self._features(picture), wanted, strict=True)
        ]
        return torch.stack(errors).mean()

    def _features(self, picture: Tensor) -> list[Tensor]:
        """Return the later half of the convolutions' outputs, which tell of objects."""
        self._outputs = []
        self._network(picture)
        return self._outputs[len(self._outputs) // 2 :]


class DetectorTask(HazeTask):
    """Adds the detector's loss to the dehazer's own, which keep the picture natural."""

    capturable = False

    def __init__(self, models: str, detector: FrozenDetector) -> None:
        super().__init__("haze", prior=True)
        weights.load(self.module, self.name, models).requires_grad_(True)
        self._detector, self._local_tone = detector, LocalTone()

    def loss(self, dataset: Dataset) -> Tensor:
        return super().loss(dataset) + self._feature_error(dataset)

    def scores(self, dataset: Dataset) -> dict[str, Tensor]:
        return {"feature error": self._feature_error(dataset), **super().scores(dataset)}

    def improved(self, before: dict[str, float], after: dict[str, float]) -> bool:
        return True  # The caller judges the written weights, by the detector's AP.

    def _feature_error(self, dataset: Dataset) -> Tensor:
        clear, depth = dataset.details.crops(batch_size(dataset, 2, 8), VIEW).split(3, 1)
        present = Draws(len(clear), clear.device).chance(1)
        hazy = recorded(add_haze(clear, depth, present, THIN_SHARE)).picture
        maps = self.module(as_frames(F.adaptive_avg_pool2d(hazy, THUMBNAIL)))
        curves = self._local_tone(maps, hazy.new_full((1,), Settings.contrast))
        veil = VeilMaps(maps)
        restored = apply_curves(expose(lift_veil(hazy, veil), veil), curves)
        return self._detector.distance(restored, clear)
