"""Look at a frame with the classifier. On a stream, each frame renews only some of the views."""

import contextvars
import math
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import cv2
import numpy as np
import torch
from torch import Tensor

from ros_weather_restore.backends.base import Backend, Box
from ros_weather_restore.backends.reference import require_finite
from ros_weather_restore.networks.classifier import CROP_SHARE, CROPS, FEATURES, VIEW, Classifier
from ros_weather_restore.weather.tracker import Observation

VIEWS = 1 + CROPS
# No view is older than this. At 30 Hz that is one view a frame, so every frame costs the same.
REFRESH_SECONDS = 0.4
# Sparse lights or objects count once they cover this share of the thumbnail.
NOTICEABLE = 0.003


@dataclass
class Sightings:
    """The newest reading of each view of a stream."""

    features: Tensor = field(default_factory=lambda: torch.zeros(1, VIEWS, 2, FEATURES))
    turn: int = 0
    awaited: tuple[int, "Future[Tensor]"] | None = None
    brightness: float = 0.0
    detail: float = 0.0


def view_box(index: int, height: int, width: int) -> Box:
    """Return the whole frame for view 0, then the cells of a 3 by 2 grid along the long side."""
    if index == 0:
        return 0, 0, height, width
    side = max(1, round(min(height, width) * CROP_SHARE))
    across, along = divmod(index - 1, 3)
    shares = ((0.2, 0.8)[across], (0.1, 0.5, 0.9)[along])
    down, right = shares if width >= height else shares[::-1]
    return round(down * (height - side)), round(right * (width - side)), side, side


class Observer:
    """Runs the encoder on the backend, and the small head on the host."""

    def __init__(self, classifier: Classifier, backend: Backend) -> None:
        self._classifier, self._backend = classifier, backend
        self._encode = backend.load(classifier.encoder)
        self._aside = ThreadPoolExecutor(thread_name_prefix="classifier")

    def observe(self, frame: Tensor, sightings: Sightings, elapsed: float) -> Observation:
        """Renew as many views as `elapsed` seconds call for; infinity renews all.

        A single view is encoded on a spare core while the frame is restored, and counts from the
        next frame on.
        """
        due = math.ceil(VIEWS * min(1, elapsed / REFRESH_SECONDS))
        views = [self._next_view(frame, sightings) for _ in range(due)]
        awaited, sightings.awaited = sightings.awaited, None
        if awaited is not None:
            sightings.features[0, awaited[0]] = awaited[1].result()[0]
        if due == 1 and self._backend.has_spare_core:
            index, view = views.pop()
            in_this_session = contextvars.copy_context().run
            sightings.awaited = index, self._aside.submit(in_this_session, self._encode, view)
        for index, view in views:
            sightings.features[0, index] = self._encode(view)[0]
        logits = self._classifier.judge(sightings.features)[0]
        presence, strengths = logits[0].tolist(), logits[1].sigmoid().tolist()
        require_finite(math.isfinite(sum(presence) + sum(strengths)))
        return Observation(presence, strengths, sightings.brightness, sightings.detail)

    def _next_view(self, frame: Tensor, sightings: Sightings) -> tuple[int, Tensor]:
        index, sightings.turn = sightings.turn, (sightings.turn + 1) % VIEWS
        box = view_box(index, frame.shape[0], frame.shape[1])
        view = self._backend.view(frame, box, (VIEW, VIEW))
        if index == 0:
            sightings.brightness, sightings.detail = _visibility(view)
        return index, view[None]


def _visibility(thumbnail: Tensor) -> tuple[float, float]:
    """Return the level of the brightest part and of the strongest edges, in grey levels."""
    grey = cv2.cvtColor(thumbnail.cpu().numpy(), cv2.COLOR_RGB2GRAY).astype(np.float32)
    smooth = cv2.blur(grey, (2, 2))
    edges = cv2.absdiff(smooth, cv2.blur(smooth, (7, 7)))
    rank = -round(NOTICEABLE * grey.size)
    return float(np.partition(grey, rank, None)[rank]), float(np.partition(edges, rank, None)[rank])
