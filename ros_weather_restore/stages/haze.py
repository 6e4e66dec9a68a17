"""The dehazer as a stage: all estimation on a thumbnail, then one pass over the frame."""

from torch import Tensor

from ros_weather_restore.backends.base import Backend
from ros_weather_restore.networks import dehazer
from ros_weather_restore.networks.base import Graph
from ros_weather_restore.networks.veil_maps import THUMBNAIL, VeilMaps
from ros_weather_restore.stages.base import SmoothedStage, scalar


class Dehazer(SmoothedStage):
    """Its parameters are the maps of networks.veil_maps."""

    recordable = True

    def __init__(self, estimator: Graph, backend: Backend) -> None:
        self._backend = backend
        self._estimate = backend.load(estimator)
        self._smooth = backend.load(dehazer.VeilSmoother())
        self._remove = backend.load(dehazer.VeilRemover())

    def estimate(self, frame: Tensor) -> Tensor:
        whole = (0, 0, frame.shape[0], frame.shape[1])
        return self._estimate(self._backend.view(frame, whole, THUMBNAIL)[None])

    def smooth(self, previous: Tensor, current: Tensor, alpha: float) -> Tensor:
        return self._smooth(previous, current, scalar(alpha, current))

    def transmission(self, state: Tensor) -> Tensor:
        return VeilMaps(state).transmission[0, 0]

    def apply(self, frame: Tensor, parameters: Tensor, weight: float) -> Tensor:
        return self._remove(frame, parameters, scalar(weight, frame))
