"""Fine-tuning on one camera's clear footage."""

from collections.abc import Iterable

import torch
from torch import Tensor

from ros_weather_restore.errors import DataError
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.networks import weights
from ros_weather_restore.training.data import bounded
from ros_weather_restore.training.material import Material
from ros_weather_restore.training.tasks import make_task
from ros_weather_restore.training.tasks.base import Task
from ros_weather_restore.training.tasks.classifier import ClassifierTask

MOST_FRAMES = 300
FEWEST_FRAMES = 10
# The last fifth is set aside, after a gap, since neighbouring frames are all but the same.
TRAINED_SHARE, ASIDE_SHARE = 0.72, 0.2
ANCHOR = 0.3


def stretches(frames: Iterable[Pixels], most: int, name: str) -> tuple[list[Pixels], list[Pixels]]:
    """Thin a recording evenly as it streams; return the part to train on and the part aside."""
    kept: list[Pixels] = []
    stride = 1
    for index, frame in enumerate(frames):
        if index % stride == 0:
            kept.append(bounded(frame))
        if len(kept) > most:
            kept, stride = kept[::2], 2 * stride
    if len(kept) < FEWEST_FRAMES:
        raise DataError(f"{name} has {len(kept)} frames, and adapting needs {FEWEST_FRAMES}.")
    return kept[: int(TRAINED_SHARE * len(kept))], kept[-int(ASIDE_SHARE * len(kept)) :]


class HeadTask(ClassifierTask):
    """Moves only the classifier's head, and not far: the footage shows it no real weather."""

    rate = 2e-3
    from_scratch = False

    def __init__(self, models: str, device: torch.device) -> None:
        super().__init__()
        weights.load(self.module, self.name, models).to(device)
        self._head = list(self.module.get_submodule("head").requires_grad_(True).parameters())
        self._start = [each.detach().clone() for each in self._head]

    def begin_training(self) -> None:
        self.eval()

    def loss(self, material: Material) -> Tensor:
        drift = [
            (now - then).square().sum() for now, then in zip(self._head, self._start, strict=True)
        ]
        return super().loss(material) + ANCHOR * torch.stack(drift).sum()

    def improved(self, before: dict[str, float], after: dict[str, float]) -> bool:
        return super().improved(before, after) and after["false alarms"] <= before["false alarms"]


def adaptation_tasks(names: Iterable[str], material: Material, models: str) -> list[Task]:
    """Return tasks that start from the weights in use."""
    return [
        HeadTask(models, material.device)
        if name == "classifier"
        else make_task(name, material, weights.locate(name, models).parent)
        for name in names
    ]
