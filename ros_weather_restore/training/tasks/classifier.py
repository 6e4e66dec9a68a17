"""Train the classifier on real photos' labels, and on synthetic weather's labels and strengths."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ros_weather_restore.networks.classifier import CROPS, Classifier
from ros_weather_restore.result import KINDS
from ros_weather_restore.training.calibration import platt_scaling, quiet_thresholds, rescale_logit
from ros_weather_restore.training.dataset import Dataset
from ros_weather_restore.training.tasks.base import Task, batch_size, mixed_precision
from ros_weather_restore.training.tasks.labelled import (
    REAL,
    UNKNOWN,
    Labelled,
    misfit,
    real_weather,
    recorded_views,
    synthetic_weather,
    thumbnail_batch,
    with_twins,
)

# One round of a batch has this many clear scenes, some of them under synthetic weather.
SCENES = 10
# Haze shows in a thumbnail alone, which costs a sixth as much to make and to learn from.
THUMBNAILS = 20
# The weight of the squared difference between the logits of a thumbnail and of its twin.
CONSISTENCY = 0.03
# Calibration draws this many rounds for each batch that validation scores.
CALIBRATION_ROUNDS = 10


class ClassifierTask(Task):
    """Cross-entropy on presence, and the error of each strength."""

    module: Classifier
    rate = 1e-3

    def __init__(self) -> None:
        super().__init__("classifier", Classifier())

    def pretrained(self) -> list[nn.Parameter]:
        return list(self.module.encoder.backbone.parameters())

    def begin_training(self) -> None:
        self.train()
        # The later batch norms follow the batch: held still, they let half of the features die.
        backbone = self.module.encoder.backbone
        # On a CPU, the gradients of these few weights would take a third of a step.
        depthwise = [m for m in backbone.modules() if isinstance(m, nn.Conv2d) and m.groups > 1]
        for layer in (backbone.stem, backbone.blocks[0], *depthwise):
            layer.eval().requires_grad_(False)

    def _encode(self, dataset: Dataset, views: Tensor) -> Tensor:
        if dataset.device.type == "cpu":  # Its depthwise gradients are slower in bfloat16.
            return self.module.encoder(views)
        with mixed_precision(dataset):
            return self.module.encoder(views)

    def logits(self, dataset: Dataset, pictures: Tensor) -> Tensor:
        """Return (N, 2, 3) for canvases, as some camera would record them."""
        views = recorded_views(dataset, pictures, CROPS)
        features = self._encode(dataset, views.flatten(0, 1))
        return self.module.judge(features.unflatten(0, views.shape[:2]))

    def _batch(self, dataset: Dataset, rounds: int) -> Labelled:
        parts = [synthetic_weather(dataset, rounds * SCENES)]
        for source, (count, _) in REAL.items():
            if source in dataset.sources:
                parts.append(real_weather(dataset, source, rounds * count))
        return Labelled(*map(torch.cat, zip(*parts, strict=True)))

    def loss(self, dataset: Dataset) -> Tensor:
        rounds = batch_size(dataset, 1, 4)
        batch, hazy = self._batch(dataset, rounds), thumbnail_batch(dataset, rounds * THUMBNAILS)
        views = recorded_views(dataset, batch.pictures, batch_size(dataset, CROPS // 2, CROPS))
        return self.misfit_of(dataset, batch._replace(pictures=views), hazy)

    def misfit_of(self, dataset: Dataset, viewed: Labelled, hazy: Labelled) -> Tensor:
        """Return the loss on frames' views, and on lone thumbnails."""
        views, thumbnails = viewed.pictures, with_twins(dataset, hazy.pictures)
        # One pass, so that the batch norms see the same mix of views at every step.
        features = self._encode(dataset, torch.cat([views.flatten(0, 1), thumbnails]))
        whole, alone = features[: -len(thumbnails)], features[-len(thumbnails) :]
        logits = self.module.judge(whole.unflatten(0, views.shape[:2]))
        loss = misfit(logits[:, 0], logits[:, 1], viewed.present, viewed.strength)
        # The head is shown a lone thumbnail with one crop whose features are all zero.
        with_crop = torch.stack([alone, torch.zeros_like(alone)], 1)
        presence, strength = self.module.judge(with_crop)[:, :, KINDS.index("haze")].T
        labels = hazy.present.repeat(2), hazy.strength.repeat(2)
        unsteadiness = F.mse_loss(*presence.chunk(2))
        return loss + 0.6 * misfit(presence, strength, *labels) + CONSISTENCY * unsteadiness

    def calibrate(self, validation: Dataset, batches: int) -> None:
        """Scale the presence logits to log odds, and set the thresholds: even odds at the least."""
        rounds = CALIBRATION_ROUNDS * batches
        drawn = [self._batch(validation, 1) for _ in range(rounds)]
        logits = torch.cat([self.logits(validation, each.pictures)[:, 0] for each in drawn]).cpu()
        present = torch.cat([each.present for each in drawn]).cpu()
        for column in range(len(KINDS)):
            known = present[:, column] != UNKNOWN
            scale, offset = platt_scaling(logits[known, column], present[known, column] > 0)
            rescale_logit(self.module.head, column, scale, offset)
        self.module.thresholds.copy_(self.quiet_thresholds(validation, rounds).clamp(min=0))

    def quiet_thresholds(self, validation: Dataset, rounds: int) -> Tensor:
        """Return the lowest thresholds that the clear photos allow."""
        clear = (synthetic_weather(validation, SCENES, 0).pictures for _ in range(rounds))
        return quiet_thresholds(torch.cat([self.logits(validation, each)[:, 0] for each in clear]))

    def scores(self, dataset: Dataset) -> dict[str, Tensor]:
        count = batch_size(dataset, 10, 32)
        parts = {
            "synthetic": synthetic_weather(dataset, count, 2),
            "clear": synthetic_weather(dataset, count, 0),
        }
        parts |= {
            name: real_weather(dataset, name, count) for name in REAL if name in dataset.sources
        }
        right = {}
        for name, part in parts.items():
            fired = self.logits(dataset, part.pictures)[:, 0] > self.module.thresholds
            right[name] = ((fired == (part.present > 0)) | (part.present < 0)).all(1).float().mean()
        accuracy = torch.stack(list(right.values())).mean()
        return {"accuracy": accuracy, "false alarms": 1 - right.pop("clear"), **right}
