"""The stream network in 8-bit integers, for x86 processors without bfloat16.

It only steers a blend of two pictures, so its rounding hardly shows. The ranges of its layers come
from a drawn scene, so that any weights serve, with no calibration data.
"""

import platform
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ros_weather_restore.backends.cpu.openvino_compiler import OpenVinoCompiler, load_openvino
from ros_weather_restore.backends.probes import harsh_cues
from ros_weather_restore.backends.reference import verify
from ros_weather_restore.errors import BackendError

# Of an input's 255 levels. AVX2 adds pairs of products in 16 bits, which the top ones overflow.
USED_LEVELS = 191


class Int8Compiler(OpenVinoCompiler):
    """For a StreamNetwork. Weights that do not bear the rounding stay in floating point."""

    def model(self, module: nn.Module, inputs: Sequence[Tensor], any_size: bool) -> Any:
        model = super().model(module, inputs, any_size)
        if platform.machine() != "x86_64" or self.precision == "bf16":
            return model
        ranges, trial = _input_ranges(module, harsh_cues(seed=0)), [harsh_cues(seed=1)]
        small = _quantised(super().model(module, trial, any_size), ranges)
        try:
            verify(module, trial, self.open(self.compile(small))(*trial))
        except BackendError:
            return model
        return _quantised(model, ranges)


def _input_ranges(module: nn.Module, cues: Tensor) -> list[tuple[float, float]]:
    """Return the lowest and highest value that each convolution takes in, as they run."""
    ranges = []

    class Recorder(torch.overrides.TorchFunctionMode):
        """Unlike a hook on the module, this sees only the calling thread."""

        def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            if func is F.conv2d:
                ranges.append((float(args[0].min()), float(args[0].max())))
            return func(*args, **(kwargs or {}))

    with torch.no_grad(), Recorder():
        module(cues)
    return ranges


def _quantised(model: Any, ranges: Sequence[tuple[float, float]]) -> Any:
    """Round the input and weights of each 3x3 convolution, which OpenVINO then runs in int8."""
    opset = load_openvino()[0].opset13

    def round_to(port: Any, low: Any, high: Any, levels: int) -> None:
        bounds = [np.asarray(each, np.float32) for each in (low, high, low, high)]
        rounded = opset.fake_quantize(port.get_source_output(), *bounds, levels)
        port.replace_source_output(rounded.output(0))

    layers = [each for each in model.get_ordered_ops() if each.get_type_name() == "Convolution"]
    for layer, (lowest, highest) in zip(layers, ranges, strict=True):
        weights = layer.input_value(1).get_node().data
        if weights.shape[2:] != (3, 3):
            continue  # The others would gain little, and add more noise.
        step = max(highest - min(lowest, 0), 1e-6) / USED_LEVELS
        low = step * round(min(lowest, 0) / step)  # Zero must be exact, for the padding.
        round_to(layer.input(0), low, low + 255 * step, 256)
        limits = np.abs(weights).max((1, 2, 3), keepdims=True, initial=1e-6)
        round_to(layer.input(1), -limits, limits, 255)
    return model
