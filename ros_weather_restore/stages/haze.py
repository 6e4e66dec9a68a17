"""The dehazer as a stage: all estimation on a thumbnail, then one pass over the frame."""

from dataclasses import dataclass

from torch import Tensor

from ros_weather_restore.backends.base import Backend, Runner
from ros_weather_restore.networks import dehazer
from ros_weather_restore.networks.base import Graph
from ros_weather_restore.networks.local_tone import LocalTone
from ros_weather_restore.networks.veil_maps import THUMBNAIL, VeilMaps
from ros_weather_restore.stages.base import SmoothedStage, scalar


@dataclass(frozen=True)
class Dehazer(SmoothedStage):
    """Its parameters are the maps of networks.veil_maps. `contrast` is how much tone it adds."""

    recordable = True

    backend: Backend
    estimator: Runner
    smoother: Runner
    local_tone: Runner
    remover: Runner
    contrast: float = 0.0

    @classmethod
    def load(cls, estimator: Graph, backend: Backend) -> "Dehazer":
        """Put the estimator and the steps after it on the backend."""
        modules = (estimator, dehazer.VeilSmoother(), LocalTone(), dehazer.VeilRemover())
        estimate, smooth, local_tone, remove = map(backend.load, modules)
        return cls(backend, estimate, smooth, local_tone, remove)

    def estimate(self, frame: Tensor) -> Tensor:
        whole = (0, 0, frame.shape[0], frame.shape[1])
        return self.estimator(self.backend.view(frame, whole, THUMBNAIL)[None])

    def smooth(self, previous: Tensor, current: Tensor, alpha: float) -> Tensor:
        return self.smoother(previous, current, scalar(alpha, current))

    def transmission(self, state: Tensor) -> Tensor:
        return VeilMaps(state).transmission[0, 0]

    def apply(self, frame: Tensor, parameters: Tensor, weight: float) -> Tensor:
        curves = self.local_tone(parameters, scalar(self.contrast, frame))
        return self.remover(frame, parameters, curves, scalar(weight, frame))
