"""What the Restorer is timed against, from host memory to host memory."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ros_weather_restore.backends.base import Runner
from ros_weather_restore.backends.gpu.backend import GpuBackend
from ros_weather_restore.evaluation.speed.cases import Case, Timing, repeat
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.networks import weights
from ros_weather_restore.networks.base import to_bytes
from ros_weather_restore.networks.dehazer import VeilEstimator
from ros_weather_restore.networks.particles import ParticleRemover
from ros_weather_restore.networks.published import NETWORKS
from ros_weather_restore.networks.stream import StreamRemovers
from ros_weather_restore.restorer import Restorer
from ros_weather_restore.stages.base import Stage
from ros_weather_restore.stages.haze import Dehazer
from ros_weather_restore.stages.particles import StreamStage, particle_stage
from ros_weather_restore.weather.clock import USUAL_INTERVAL


def _timed(work: Callable[[], object], seconds: float, notes: str = "") -> Timing:
    for _ in range(4):
        work()
    times = repeat(lambda _: work(), seconds)
    return Timing(times, len(times), notes)


def aod_net_eager(case: Case, device: str, seconds: float) -> Timing:
    """Time AOD-Net in eager channels-last torch: the network alone, on floats already there."""
    network = weights.load(NETWORKS["aod_net"](), "aod_net").to(device)
    network.to(memory_format=torch.channels_last)
    picture = torch.from_numpy(case.frames()[0]).to(device)[None].permute(0, 3, 1, 2) / 255
    return _timed(lambda: network(picture)[0, 0, 0, 0].item(), seconds, "the network alone")


def method(case: Case, name: str, seconds: float) -> Timing:
    """Time one of the papers' haze methods on the case's backend, without the classifier."""
    settings: dict[str, Any] = case.settings
    with closing(Restorer("haze", haze_method=name, **settings)) as restorer:
        restorer.prepare(*case.size)
        return _timed(partial(restorer.run_stage, "haze", case.frames()[0]), seconds)


class _EagerGpu(GpuBackend):
    """Float32 torch on a GPU, as one would first write it."""

    def upload(self, rgb: Pixels) -> Tensor:
        return torch.from_numpy(rgb).to(self.device)

    def download(self, frame: Tensor) -> Pixels:
        return frame.cpu().numpy()

    def load(self, module: nn.Module) -> Runner:
        module = module.to(self.device)
        if getattr(module, "returns_frame", False):
            return lambda *inputs: to_bytes(module(*inputs))
        return module


def ours_eager_on_gpu(case: Case, seconds: float) -> Timing:
    """Time the case's stages in eager torch, without the classifier."""
    backend, frame, tier = _EagerGpu(), case.frames()[0], case.settings["tier"]
    stages: list[Stage] = [Dehazer.load(weights.load(VeilEstimator(), "haze"), backend)]
    if case.weather != "haze":
        remover = weights.load(ParticleRemover(str(tier)), f"{case.weather}_{tier}")
        removers = weights.load(StreamRemovers(str(tier)), f"stream_{tier}")
        stream = backend.load(removers.of(case.weather))
        stages.insert(0, StreamStage(stream, particle_stage(remover, backend), case.weather))
    states = dict.fromkeys(stages)

    def work() -> Pixels:
        picture = backend.upload(frame)
        for stage in stages:
            picture, states[stage] = stage.run(picture, states[stage], USUAL_INTERVAL, 1.0)
        return backend.download(picture)

    with closing(backend):
        return _timed(work, seconds, "without the classifier")
