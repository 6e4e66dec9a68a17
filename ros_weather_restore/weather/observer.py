"""Look at a frame with the classifier, the visibility estimator and the precipitation detector.

On a stream, each frame renews only some of the views.
"""

import math
from concurrent.futures import Future
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ros_weather_restore.backends.base import Backend, Runner
from ros_weather_restore.backends.reference import require_finite
from ros_weather_restore.networks import precipitation
from ros_weather_restore.networks.classifier import CROPS, FEATURES, VIEW, Classifier
from ros_weather_restore.networks.precipitation import TILE_FEATURES, TILES
from ros_weather_restore.networks.visibility import OVERVIEW, VisibilityEstimator
from ros_weather_restore.result import KINDS
from ros_weather_restore.weather.sight import Sight
from ros_weather_restore.weather.tracker import LOGIT_LIMIT, Observation
from ros_weather_restore.weather.views import TileHistory, overview, view_box

View = tuple[str, int]
"""Its network, and which of that network's views it is."""

STILL_VIEWS: list[View] = [*(("classifier", k) for k in range(1 + CROPS)), ("visibility", 0)]
TILE_VIEWS: list[View] = [("precipitation", k) for k in range(TILES)]
# The order of their turns, with the tiles spread among the others.
TURNS = [view for k in range(TILES) for view in (*STILL_VIEWS[2 * k : 2 * k + 2], TILE_VIEWS[k])]
# No view is older than this. At 30 Hz that is one view a frame, so every frame costs the same.
REFRESH_SECONDS = 0.42
# Up to this many views are read while the frame is restored, and count from the next frame on.
MOST_ASIDE = 2
# Cloud over this share of the scene is haze, however clear its gaps. Of the clear validation
# photos, 1% seem to have more. Each further tenth counts for 3 logits.
CLOUD, CLOUD_SLOPE = 0.3, 30.0


@dataclass
class ViewReadings:
    """The newest reading of each view of a stream."""

    features: Tensor = field(default_factory=lambda: torch.zeros(1, 1 + CROPS, 2, FEATURES))
    sight: Sight = field(default_factory=lambda: Sight(0, 0, 0, 0))
    tile_features: Tensor = field(default_factory=lambda: torch.zeros(1, TILES, TILE_FEATURES))
    tiles: TileHistory = field(default_factory=TileHistory)
    turn: int = 0
    awaited: dict[View, "Future[Tensor]"] = field(default_factory=dict)

    def take_turns(self, elapsed: float) -> list[View]:
        """Return as many views as `elapsed` seconds call for; infinity calls for all."""
        count = math.ceil(len(TURNS) * min(1, elapsed / REFRESH_SECONDS))
        views = [TURNS[(self.turn + step) % len(TURNS)] for step in range(count)]
        self.turn = (self.turn + count) % len(TURNS)
        return [view for view in views if self.tiles.full or view not in TILE_VIEWS]

    def collect(self) -> None:
        """Keep the outputs of the views that were being read."""
        awaited, self.awaited = self.awaited, {}
        for (network, index), running in awaited.items():
            output = running.result()[0]
            if network == "visibility":
                self.sight = Sight(*output.tolist())
            elif network == "precipitation":
                self.tile_features[0, index] = output
            else:
                self.features[0, index] = output


class Observer:
    """Runs the networks on the backend, and their small heads on the host."""

    def __init__(
        self,
        classifier: Classifier,
        visibility: VisibilityEstimator,
        detector: precipitation.PrecipitationDetector,
        backend: Backend,
    ) -> None:
        self._classifier, self._detector, self._backend = classifier, detector, backend
        self._networks: dict[str, Runner] = {
            "classifier": backend.load(classifier.encoder),
            "visibility": backend.load(visibility),
            "precipitation": backend.load(detector.encoder),
        }

    def observe(self, frame: Tensor, readings: ViewReadings, elapsed: float) -> Observation:
        """Renew the views that are due, and judge them all."""
        was_full = readings.tiles.full
        readings.tiles.add(frame)
        due = readings.take_turns(elapsed)
        if readings.tiles.full and not was_full:
            due = list(dict.fromkeys(due + TILE_VIEWS))
        inputs = {view: self._cut(frame, readings, view)[None] for view in due}
        readings.collect()
        for view, pixels in inputs.items():
            readings.awaited[view] = self._backend.start(self._networks[view[0]], pixels)
        if len(due) > MOST_ASIDE:
            readings.collect()
        return self._judge(readings)

    def _cut(self, frame: Tensor, readings: ViewReadings, view: View) -> Tensor:
        network, index = view
        if network == "visibility":
            return overview(self._backend, frame, OVERVIEW)
        if network == "precipitation":
            return torch.stack([each[index] for each in readings.tiles.frames])
        box = view_box(index, frame.shape[0], frame.shape[1])
        return self._backend.view(frame, box, (VIEW, VIEW))

    def _judge(self, readings: ViewReadings) -> Observation:
        """Rain and snow are judged by comparing frames, as far as those can be compared."""
        logits, strengths = self._classifier.judge(readings.features)[0].tolist()
        thresholds = self._classifier.thresholds.tolist()
        trust = 0.0
        if readings.tiles.full:
            found = self._detector.judge(readings.tile_features)[0].tolist()
            require_finite(math.isfinite(sum(found)))
            trust = min(max(0.5 + found[precipitation.READABLE] / 2, 0), 1)
            for alone, compared in (
                (logits, found[precipitation.PRESENCE]),
                (strengths, found[precipitation.STRENGTH]),
                (thresholds, self._detector.thresholds.tolist()),
            ):
                alone[1:] = [_mixed(a, b, trust) for a, b in zip(alone[1:], compared, strict=True)]
        require_finite(math.isfinite(sum(logits) + sum(strengths) + sum(readings.sight)))
        logits[0] = max(logits[0], thresholds[0] + CLOUD_SLOPE * (readings.sight.cloud - CLOUD))
        return Observation(
            logits=dict(zip(KINDS, logits, strict=True)),
            strengths=dict(zip(KINDS, map(_sigmoid, strengths), strict=True)),
            thresholds=dict(zip(KINDS, thresholds, strict=True)),
            sight=readings.sight,
            compared=trust > 0.5,
        )


def _mixed(first: float, second: float, share: float) -> float:
    """Blend two logits. Neither may outweigh the other by being very sure."""
    if share in (0, 1):
        return second if share else first
    first, second = (min(max(each, -LOGIT_LIMIT), LOGIT_LIMIT) for each in (first, second))
    return first + share * (second - first)


def _sigmoid(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2
