"""The GPU backends' float16 networks, run on the CPU, against the float32 reference."""

import pytest
import torch
from tensorrt_graphs import FLAT, OURS, REAL, difference, graph, picture

from ros_weather_restore.backends.gpu.backend import for_gpu
from ros_weather_restore.backends.gpu.tensorrt_compiler import engine_inputs

FLOAT16_MAX = torch.finfo(torch.float16).max


@pytest.fixture(autouse=True)
def one_thread():
    """Thousands of tiny float16 operations crawl when their threads share a busy machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("frame", [*FLAT, *REAL])
@pytest.mark.parametrize("name", OURS)
def test_float16_is_finite_and_close(name, frame):
    module, inputs = graph(name, picture(frame, 192, 144))
    half, peaks = for_gpu(module), []
    assert difference(module, inputs, half(*inputs)) < 1

    for layer in half.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.register_forward_hook(lambda _, __, output: peaks.append(output.abs().max()))
    assert difference(module, inputs, half(*engine_inputs(inputs))) < 1
    # A GPU may also add up in float16, and its partial sums can be larger than the result.
    assert max(peaks, default=0) < FLOAT16_MAX / 16


def test_every_byte_reaches_the_engine_exactly():
    (given,) = engine_inputs([torch.arange(256).to(torch.uint8)])
    assert given.tolist() == list(range(256))


def test_preparing_a_module_leaves_the_reference_alone():
    module, _ = graph("encoder", picture("black", 16, 16))
    before = repr(module)
    assert "BatchNorm" not in repr(for_gpu(module))
    assert (repr(module), module.dtype) == (before, torch.float32)
