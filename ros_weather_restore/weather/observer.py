"""Look at a frame with the classifier and the visibility estimator.

On a stream, each frame renews only some of the views.
"""

import contextvars
import math
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ros_weather_restore.backends.base import Backend, Box
from ros_weather_restore.backends.reference import require_finite
from ros_weather_restore.networks.classifier import CROP_SHARE, CROPS, FEATURES, VIEW, Classifier
from ros_weather_restore.networks.visibility import OVERVIEW, VisibilityEstimator
from ros_weather_restore.result import KINDS
from ros_weather_restore.weather.sight import Sight
from ros_weather_restore.weather.tracker import Observation

# The classifier's thumbnail and crops come first, and the overview for visibility last.
OVERVIEW_INDEX = 1 + CROPS
VIEWS = OVERVIEW_INDEX + 1
# No view is older than this. At 30 Hz that is one view a frame, so every frame costs the same.
REFRESH_SECONDS = 0.4
# A frame that is enlarged further than this would look out of focus.
MOST_ENLARGEMENT = 1.3
SMALLEST_TILE = 16


@dataclass
class ViewReadings:
    """The newest reading of each view of a stream."""

    features: Tensor = field(default_factory=lambda: torch.zeros(1, 1 + CROPS, 2, FEATURES))
    sight: Sight = field(default_factory=lambda: Sight(0, 0, 0, 0))
    turn: int = 0
    awaited: tuple[int, "Future[Tensor]"] | None = None

    def store(self, index: int, output: Tensor) -> None:
        """Keep a network's output for one view."""
        if index == OVERVIEW_INDEX:
            self.sight = Sight(*output[0].tolist())
        else:
            self.features[0, index] = output[0]


def view_box(index: int, height: int, width: int) -> Box:
    """Return the whole frame for view 0, then the cells of a 3 by 2 grid along the long side."""
    if index == 0:
        return 0, 0, height, width
    side = max(1, round(min(height, width) * CROP_SHARE))
    row, column = divmod(index - 1, 3)
    across, along = (0.2, 0.8)[row], (0.1, 0.5, 0.9)[column]
    down, right = (across, along) if width >= height else (along, across)
    return round(down * (height - side)), round(right * (width - side)), side, side


class Observer:
    """Runs the networks on the backend, and the classifier's small head on the host."""

    def __init__(
        self, classifier: Classifier, visibility: VisibilityEstimator, backend: Backend
    ) -> None:
        self._classifier, self._backend = classifier, backend
        self._thresholds = dict(zip(KINDS, classifier.thresholds.tolist(), strict=True))
        self._encode, self._measure = backend.load(classifier.encoder), backend.load(visibility)
        self._aside = ThreadPoolExecutor(thread_name_prefix="classifier")

    def observe(self, frame: Tensor, readings: ViewReadings, elapsed: float) -> Observation:
        """Renew as many views as `elapsed` seconds call for; infinity renews all.

        A single view is read on a spare core while the frame is restored, and counts from the
        next frame on.
        """
        due = math.ceil(VIEWS * min(1, elapsed / REFRESH_SECONDS))
        indices = [(readings.turn + step) % VIEWS for step in range(due)]
        views = {index: self._view(frame, index) for index in indices}
        readings.turn = (readings.turn + due) % VIEWS
        if readings.awaited is not None:
            (index, running), readings.awaited = readings.awaited, None
            readings.store(index, running.result())
        for index, view in views.items():
            network = self._measure if index == OVERVIEW_INDEX else self._encode
            if due == 1 and self._backend.has_spare_core:
                in_this_session = contextvars.copy_context().run
                readings.awaited = index, self._aside.submit(in_this_session, network, view)
            else:
                readings.store(index, network(view))

        logits = self._classifier.judge(readings.features)[0]
        presence, strengths = logits[0].tolist(), logits[1].sigmoid().tolist()
        require_finite(math.isfinite(sum(presence) + sum(strengths) + sum(readings.sight)))
        return Observation(
            logits=dict(zip(KINDS, presence, strict=True)),
            strengths=dict(zip(KINDS, strengths, strict=True)),
            thresholds=self._thresholds,
            sight=readings.sight,
        )

    def _view(self, frame: Tensor, index: int) -> Tensor:
        if index == OVERVIEW_INDEX:
            return self._overview(frame, OVERVIEW)[None]
        box = view_box(index, frame.shape[0], frame.shape[1])
        return self._backend.view(frame, box, (VIEW, VIEW))[None]

    def _overview(self, frame: Tensor, size: tuple[int, int]) -> Tensor:
        """Return the whole frame at `size`. One that is too small is set beside its mirrors."""
        height, width = frame.shape[:2]
        if size[1] <= max(MOST_ENLARGEMENT * max(height, width), SMALLEST_TILE):
            return self._backend.view(frame, (0, 0, height, width), size)
        quarter = self._overview(frame, (size[0] // 2, size[1] // 2))
        half = torch.cat([quarter, quarter.flip(1)], 1)
        return torch.cat([half, half.flip(0)], 0)
