"""The derainer and desnower as stages: for stills, and for streams, which have a past."""

import math

import torch
from torch import Tensor

from ros_weather_restore.backends.base import Backend, Runner
from ros_weather_restore.networks.particles import SIZE_MULTIPLE, ParticleRemover
from ros_weather_restore.stages.base import Stage, scalar
from ros_weather_restore.stages.tiling import NetworkStage, SizeRequirements, padded

# The most rows and columns of a tile, which bound the memory at any frame size. Tiles of whole
# rows need no copying.
LARGEST_TILE = {"cpu": (768, 2048), "cuda": (4096, 4096)}
# The stream network takes a frame whole, at about 50 bytes a pixel. Larger ones go as stills.
MOST_STREAM_PIXELS = 4096 * 2304
# Snow is heavy where the still network changes a frame by this many grey levels on average. Slow
# flakes then hide the same places for several frames, so a stream starts from that output.
HEAVY_SNOW = 8.0


def particle_stage(remover: ParticleRemover, backend: Backend) -> Stage:
    """Return the stage that runs `remover` on the backend, on each frame alone."""
    most_rows, most_columns = LARGEST_TILE[backend.device.type]
    rows = SizeRequirements(SIZE_MULTIPLE, most_rows, SIZE_MULTIPLE)
    columns = SizeRequirements(SIZE_MULTIPLE, most_columns, SIZE_MULTIPLE)
    return NetworkStage(backend.load(remover), rows, columns)


class StreamStage(Stage):
    """Runs a StreamRemover. Its state is its last output. A frame with no past goes to `still`."""

    recordable = True

    def __init__(self, remove: Runner, still: Stage, kind: str) -> None:
        self._remove, self._still, self._kind = remove, still, kind

    def run(
        self, frame: Tensor, state: Tensor | None, elapsed: float, weight: float
    ) -> tuple[Tensor, Tensor | None]:
        height, width = frame.shape[:2]
        if height * width > MOST_STREAM_PIXELS:
            return self._still.run(frame, None, elapsed, weight)
        # The state is a copy, since the caller may draw on the frame and on the output.
        if state is None and elapsed == math.inf:
            output, _ = self._still.run(frame, None, elapsed, weight)
            return output, self._first_state(frame, output)
        if state is None:  # The stage joins a running stream, which must not wait for `still`.
            state = frame
        whole = self._remove(_whole_blocks(frame), _whole_blocks(state), scalar(weight, frame))
        return whole[:height, :width], _copy(whole[:height, :width])

    def _first_state(self, frame: Tensor, output: Tensor) -> Tensor:
        """Start from the frame as it came: texture that the still network erased would stay so."""
        if self._kind == "rain":
            return _copy(frame)
        change = (output[::4, ::4].float() - frame[::4, ::4]).abs().mean()
        return torch.where(change > HEAVY_SNOW, output, frame).contiguous()


def _copy(frame: Tensor) -> Tensor:
    return frame.clone(memory_format=torch.contiguous_format)


def _whole_blocks(frame: Tensor) -> Tensor:
    for axis in (0, 1):
        frame = padded(frame, axis, -frame.shape[axis] % SIZE_MULTIPLE)
    return frame
