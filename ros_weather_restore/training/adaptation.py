"""Fine-tuning on one camera's footage."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from ros_weather_restore.errors import DataError
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.networks import weights
from ros_weather_restore.recordings.thinning import thin
from ros_weather_restore.result import KINDS
from ros_weather_restore.training.dataset import Dataset
from ros_weather_restore.training.photos import Item, Photos, bounded
from ros_weather_restore.training.tasks import make_task
from ros_weather_restore.training.tasks.base import Task
from ros_weather_restore.training.tasks.classifier import CALIBRATION_ROUNDS, ClassifierTask
from ros_weather_restore.training.tasks.precipitation import PrecipitationTask
from ros_weather_restore.weather.views import TileHistory

MOST_FRAMES = 300
FEWEST_FRAMES = 10
# The last fifth is set aside, after a gap, since neighbouring frames are all but the same.
TRAINED_SHARE, ASIDE_SHARE = 0.72, 0.2
# How hard the head is held to where it started: less so when there is real weather to learn.
ANCHOR, ANCHOR_WITH_WEATHER = 0.3, 0.02
# False alarms are no reason to refuse a head while they stay below this share.
FEW_FALSE_ALARMS = 0.05
# In logits. Beyond this, quiet on one camera would cost weather that no footage showed.
MOST_RISE = 1.0


class FilmedFrame(NamedTuple):
    """One frame of footage, and its tiles with those of the two frames before, as nine channels."""

    photo: Pixels
    triples: list[Pixels]


def footage_of(frames: Iterable[Pixels]) -> Iterator[FilmedFrame]:
    """Yield what training keeps of each frame."""
    history = TileHistory()
    for rgb in frames:
        history.add(torch.tensor(rgb))
        triples = list(torch.cat(list(history.frames), 3).numpy()) if history.full else []
        yield FilmedFrame(bounded(rgb), triples)


def stretches(frames: Iterable[Item], most: int, name: str) -> tuple[list[Item], list[Item]]:
    """Thin a recording evenly as it streams; return the part to train on and the part aside."""
    kept = thin(frames, most)
    if len(kept) < FEWEST_FRAMES:
        raise DataError(f"{name} has {len(kept)} frames, and adapting needs {FEWEST_FRAMES}.")
    return kept[: int(TRAINED_SHARE * len(kept))], kept[-int(ASIDE_SHARE * len(kept)) :]


def as_photos(footage: Mapping[str, list[FilmedFrame]]) -> Photos:
    """Return footage by its label as a training folder's photos."""
    photos = {label: [each.photo for each in group] for label, group in footage.items()}
    triples = {
        label: [t for each in group for t in each.triples] for label, group in footage.items()
    }
    return Photos(
        photos["clear"],
        real={kind: photos[kind] for kind in KINDS if kind in photos},
        triples={label: found for label, found in triples.items() if found},
    )


class HeadTask(ClassifierTask):
    """Moves only the classifier's head, and not far, so that it keeps the weather that it knows."""

    rate = 1e-2
    from_scratch = False

    def __init__(self, models: str, device: torch.device) -> None:
        super().__init__()
        weights.load(self.module, self.name, models).to(device)
        self._head = list(self.module.head.requires_grad_(True).parameters())
        self._start = [each.detach().clone() for each in self._head]

    def begin_training(self) -> None:
        self.eval()

    def loss(self, dataset: Dataset) -> Tensor:
        drift = [
            (now - then).square().sum() for now, then in zip(self._head, self._start, strict=True)
        ]
        anchor = ANCHOR_WITH_WEATHER if dataset.photos.real else ANCHOR
        return super().loss(dataset) + anchor * torch.stack(drift).sum()

    def calibrate(self, validation: Dataset, batches: int) -> None:
        """Keep the scale, which one camera's few scenes cannot judge. Thresholds only rise."""
        quiet = self.quiet_thresholds(validation, CALIBRATION_ROUNDS * batches // 4)
        before = self.module.thresholds
        before.copy_(quiet.clamp(before, before + MOST_RISE))

    def improved(self, before: dict[str, float], after: dict[str, float]) -> bool:
        allowed = max(before["false alarms"], FEW_FALSE_ALARMS)
        return super().improved(before, after) and after["false alarms"] <= allowed


class OwnPrecipitationTask(PrecipitationTask):
    """Teaches the detector this camera's footage, beside the synthetic clips that it knows."""

    rate = 5e-3
    from_scratch = False

    def __init__(self, models: str) -> None:
        super().__init__()
        weights.load(self.module, self.name, models).requires_grad_(True)

    def calibrate(self, validation: Dataset, batches: int) -> None:
        """Keep the scale, which one camera's few scenes cannot judge."""


def adaptation_task(name: str, dataset: Dataset, models: str) -> Task:
    """Return a task that starts from the weights in use."""
    if name == "classifier":
        return HeadTask(models, dataset.device)
    if name == "precipitation":
        return OwnPrecipitationTask(models)
    return make_task(name, dataset, weights.locate(name, models).parent)
