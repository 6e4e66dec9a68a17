"""The fast tier's ParticleRemover, run by layer_kernels. A test keeps it equal to torch."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ros_weather_restore.backends.cpu import layer_kernels as layers
from ros_weather_restore.backends.cpu.jit import Floats
from ros_weather_restore.backends.cpu.lanes import LANES
from ros_weather_restore.backends.cpu.row_threads import RowThreads
from ros_weather_restore.networks import particles

# Winograd's transform of a 3-tap filter, times 24, at the points 0, 1, -1, 2, -2 and infinity.
FILTER = torch.tensor([[6.0, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]])
# The output transform adds this product to every output of a tile, so it carries the bias.
BIASED = layers.SPAN + 1


def _packed(weight: Tensor, bias: Tensor) -> Floats:
    rows = torch.cat([weight, bias[..., None]], -1)
    return rows.unflatten(-2, (-1, LANES)).mT.contiguous().numpy()


def _dense(layer: Any, scale: float = 1) -> Floats:
    return _packed(scale * layer.weight.permute(0, 2, 3, 1).flatten(1), layer.bias)


def _winograd(layer: Any) -> Floats:
    weight = (FILTER @ layer.weight @ FILTER.T / 24**2).flatten(2).permute(2, 0, 1)
    bias = torch.zeros(weight.shape[:2])
    bias[BIASED] = layer.bias
    return _packed(weight, bias)


class _Level:
    """A UNet that works in place, in memory that it keeps: fresh pages cost a fault each."""

    def __init__(self, net: Any, threads: RowThreads) -> None:
        self._threads, self._depth = threads, net.before[0].first.in_channels
        self._memory = torch.empty(0).numpy()
        self._before, self._after = (
            [(_winograd(block.first), _winograd(block.second)) for block in blocks]
            for blocks in (net.before, net.after)
        )
        self._between = None
        if net.between is not None:
            down, lower, up, _ = net.between
            self._between = _dense(down), _Level(lower, threads), _dense(up)

    def features(self, height: int, width: int) -> Floats:
        """Return the array to fill before `run`, and to read after it."""
        if self._memory.shape[1:3] != (height, width):
            self._memory = torch.empty(2, height, width, self._depth).numpy()  # torch aligns it
        return self._memory[0]

    def run(self) -> None:
        self._residuals(self._before)
        if self._between is not None:
            (down, lower, up), large = self._between, self._memory[0]
            small = lower.features(large.shape[0] // 2, large.shape[1] // 2)
            self._threads.run(layers.downsample, len(small), large.size, large, down, small)
            lower.run()
            self._threads.run(layers.upsample, len(small), large.size, small, up, large)
        self._residuals(self._after)

    def _residuals(self, blocks: list[tuple[Floats, Floats]]) -> None:
        features, hidden = self._memory
        tiles = math.prod(math.ceil(side / layers.TILE) for side in features.shape[:2])
        work = (layers.convolve, tiles, features.size)
        for first, second in blocks:
            self._threads.run(*work, features, first, hidden, False)
            self._threads.run(*work, hidden, second, features, True)


class ParticleKernel:
    """Takes what the ParticleRemover takes, one frame at a time, and returns bytes."""

    def __init__(self, remover: particles.ParticleRemover, threads: RowThreads) -> None:
        self._threads, self._body = threads, _Level(remover.body, threads)
        self._stem = _dense(remover.stem, particles.INPUT_SCALE)
        gain, offset = _dense(remover.gain), _dense(remover.offset)
        self._head = np.concatenate([particles.GAIN_SCALE * gain, particles.OFFSET_SCALE * offset])

    def __call__(self, frame: Tensor, weight: Tensor) -> Tensor:
        rows = np.ascontiguousarray(frame.numpy()).reshape(len(frame), -1)
        features = self._body.features(*(side // layers.BLOCK for side in frame.shape[:2]))
        work, output = (len(features), rows.size, rows), np.empty_like(rows)
        self._threads.run(layers.stem, *work, self._stem, features)
        self._body.run()
        self._threads.run(layers.head, *work, features, weight.item() * self._head, output)
        return torch.from_numpy(output).reshape(frame.shape)
