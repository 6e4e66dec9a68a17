"""The observer and the stages, loaded on one backend."""

import dataclasses

from ros_weather_restore.backends.base import Backend
from ros_weather_restore.networks import weights
from ros_weather_restore.networks.classifier import Classifier
from ros_weather_restore.networks.dehazer import VeilEstimator
from ros_weather_restore.networks.particles import TIERS, ParticleRemover
from ros_weather_restore.networks.precipitation import PrecipitationDetector
from ros_weather_restore.networks.stream import StreamRemovers
from ros_weather_restore.networks.visibility import VisibilityEstimator
from ros_weather_restore.result import KINDS
from ros_weather_restore.settings import Settings
from ros_weather_restore.stages.base import Stage
from ros_weather_restore.stages.haze import Dehazer
from ros_weather_restore.stages.particles import StreamStage, particle_stage
from ros_weather_restore.weather.observer import Observer


class NetworkSet:
    """Holds nothing of any stream, so cameras share one, each from its own thread."""

    def __init__(self, settings: Settings, backend: Backend) -> None:
        self.backend = backend
        self.weight_hashes: dict[str, str] = {}
        self._models = settings.models
        self._streams: dict[str, StreamRemovers] = {}
        self.observer = Observer(
            self._load(Classifier(), "classifier"),
            self._load(VisibilityEstimator(), "visibility"),
            self._load(PrecipitationDetector(), "precipitation"),
            self.backend,
        )
        self._stages = {
            kind: self._tiers(kind, getattr(settings, f"{kind}_method")) for kind in KINDS
        }

    def stage(self, kind: str, settings: Settings) -> Stage:
        """Return the stage for a kind of weather, under a stream's live settings."""
        stage = self._stages[kind][settings.tier]
        if isinstance(stage, Dehazer) and settings.haze_method.lower() == "default":
            return dataclasses.replace(stage, contrast=settings.contrast)
        return stage

    def _load(self, module: weights.Module, name: str) -> weights.Module:
        weights.load(module, name, self._models)
        self.weight_hashes[name] = weights.record(name, self._models)["sha256"]
        return module

    def _tiers(self, kind: str, method: str) -> dict[str, Stage]:
        if method.lower() != "default":
            from ros_weather_restore.stages import methods

            return dict.fromkeys(TIERS, methods.build(kind, method, self.backend, self._models))
        if kind == "haze":
            return dict.fromkeys(
                TIERS, Dehazer.load(self._load(VeilEstimator(), kind), self.backend)
            )
        return {tier: self._particles(kind, tier) for tier in TIERS}

    def _particles(self, kind: str, tier: str) -> Stage:
        name, stream_name = f"{kind}_{tier}", f"stream_{tier}"
        still = particle_stage(self._load(ParticleRemover(tier), name), self.backend)
        # Format 1 has no stream network, and a user who made such weights flies with those.
        own = weights.is_own(name, self._models) and not weights.is_own(stream_name, self._models)
        if own and weights.record(name, self._models)["format_version"] == "1":
            return still
        if tier not in self._streams:
            self._streams[tier] = self._load(StreamRemovers(tier), stream_name)
        return StreamStage(self.backend.load(self._streams[tier].of(kind)), still, kind)
