"""Finding TensorRT, and calling its runtime. There is no GPU here: the runtime is a mock."""

import ctypes
import importlib.metadata
import pickle
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock, create_autospec

import numpy as np
import pytest
import torch

from ros_weather_restore.backends.gpu import tensorrt_engine
from ros_weather_restore.backends.gpu.tensorrt_compiler import TensorRtCompiler, find_tensorrt
from ros_weather_restore.errors import BackendError


@pytest.fixture
def jetson(monkeypatch):
    """Answer as JetPack 6.2 would, and return its packages."""
    packages = {"torch-tensorrt": "2.8.0+cu126"}

    def version(name):
        if name not in packages:
            raise importlib.metadata.PackageNotFoundError(name)
        return packages[name]

    monkeypatch.setattr(importlib.metadata, "version", version)
    monkeypatch.setattr(torch, "__version__", "2.8.0a0+nv25.6")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Orin")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (8, 7))
    monkeypatch.setitem(sys.modules, "tensorrt", SimpleNamespace(__version__="10.3.0"))
    monkeypatch.setitem(sys.modules, "torch_tensorrt", None)  # It takes seconds to import.
    return packages


def test_the_compiler_is_found_without_importing_torch_tensorrt_and_can_go_to_a_child(jetson):
    assert pickle.loads(pickle.dumps(find_tensorrt())) == TensorRtCompiler("2.8.0+cu126", "10.3.0")


def test_engines_are_keyed_by_gpu_precision_and_versions(jetson):
    identity = find_tensorrt().identity()
    assert all(fact in identity for fact in ("Orin", "(8, 7)", "float16", "2.8.0+cu126", "10.3.0"))


def test_no_gpu_is_named(jetson, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(BackendError, match="no CUDA GPU"):
        find_tensorrt()


def test_a_missing_torch_tensorrt_names_the_version_to_install(jetson):
    jetson.clear()
    with pytest.raises(BackendError, match=r"not installed: install torch-tensorrt 2\.8"):
        find_tensorrt()


def test_a_torch_tensorrt_for_another_torch_is_refused(jetson):
    jetson["torch-tensorrt"] = "2.15.0"
    with pytest.raises(BackendError, match=r"2\.15\.0 does not work with torch 2\.8"):
        find_tensorrt()


def test_torch_tensorrt_rtx_builds_for_and_runs_on_its_own_library(jetson, monkeypatch):
    jetson.clear()
    jetson["torch-tensorrt-rtx"] = "2.8.0"
    library = MagicMock(__version__="1.5.0")
    load = library.Runtime().deserialize_cuda_engine
    load.return_value.num_io_tensors = 0
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", library)
    compiler = find_tensorrt()
    assert all(fact in compiler.identity() for fact in ("tensorrt_rtx", "1.5.0"))
    compiler.open(b"engine")
    load.assert_called_once_with(b"engine")


def test_a_missing_tensorrt_is_named(jetson, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    with pytest.raises(BackendError, match="tensorrt cannot be imported"):
        find_tensorrt()


@pytest.fixture
def runtime(monkeypatch):
    """A runtime with TensorRT's methods. Its engine reads raw memory, and gives frame * weight."""
    trt = pytest.importorskip("tensorrt_rtx")
    runtime, engine, context = (
        create_autospec(kind, instance=True)
        for kind in (trt.Runtime, trt.ICudaEngine, trt.IExecutionContext)
    )
    ports = {
        "output0": (trt.TensorIOMode.OUTPUT, trt.float32, (2, 3)),
        "frame": (trt.TensorIOMode.INPUT, trt.float16, (2, 3)),
        "weight": (trt.TensorIOMode.INPUT, trt.float32, (1,)),
    }
    addresses = {}

    def memory(name):
        _, dtype, shape = ports[name]
        raw = (ctypes.c_char * (trt.volume(shape) * dtype.itemsize)).from_address(addresses[name])
        return np.frombuffer(raw, trt.nptype(dtype)).reshape(shape)

    def execute(_stream):
        memory("output0")[...] = memory("frame") * memory("weight")
        return True

    runtime.deserialize_cuda_engine.return_value = engine
    engine.num_io_tensors = len(ports)
    engine.create_execution_context.return_value = context
    engine.get_tensor_name.side_effect = list(ports).__getitem__
    engine.get_tensor_mode.side_effect = lambda name: ports[name][0]
    engine.get_tensor_dtype.side_effect = lambda name: ports[name][1]
    engine.get_tensor_shape.side_effect = lambda name: trt.Dims(ports[name][2])
    context.set_tensor_address.side_effect = lambda name, at: not addresses.update({name: at})
    context.execute_async_v3.side_effect = execute
    monkeypatch.setattr(tensorrt_engine, "_runtime", lambda _: runtime)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: SimpleNamespace(cuda_stream=7))
    return SimpleNamespace(runtime=runtime, engine=engine, context=context)


def test_bytes_in_any_layout_reach_the_engine_and_each_output_is_new(runtime):
    run = TensorRtCompiler("", "").open(b"engine")
    frame = torch.tensor([[0, 10], [2, 20], [4, 255]], dtype=torch.uint8).T
    first, second = run(frame, torch.tensor([0.5])), run(frame, torch.tensor([2.0]))
    assert first.tolist() == [[0, 1, 2], [5, 10, 127.5]]
    assert second.tolist() == [[0, 4, 8], [20, 40, 510]]
    runtime.context.execute_async_v3.assert_called_with(7)


def test_an_engine_that_does_not_load_is_an_error(runtime):
    runtime.engine.create_execution_context.return_value = None
    with pytest.raises(BackendError, match="could not load"):
        tensorrt_engine.Engine(b"too large")
    runtime.runtime.deserialize_cuda_engine.return_value = None
    with pytest.raises(BackendError, match="could not load"):
        tensorrt_engine.Engine(b"stale")


@pytest.mark.parametrize("call", ["set_tensor_address", "execute_async_v3"])
def test_a_refused_call_is_an_error_and_not_a_frame_of_leftover_memory(runtime, call):
    getattr(runtime.context, call).side_effect = lambda *_: False
    with pytest.raises(BackendError, match="could not run"):
        tensorrt_engine.Engine(b"engine")(torch.zeros(2, 3), torch.ones(1))
