"""Run a serialised engine with TensorRT's own runtime, on torch's memory and current stream."""

import functools
import importlib
from typing import Any

import torch
from torch import Tensor

from ros_weather_restore.errors import BackendError

DTYPES = {"FLOAT": torch.float32, "HALF": torch.float16}


@functools.cache
def _runtime(library: str) -> Any:
    """Return the one runtime, which has to outlive its engines."""
    tensorrt = importlib.import_module(library)
    return tensorrt.Runtime(tensorrt.Logger(tensorrt.Logger.ERROR))


class Engine:
    """An engine with fixed shapes and one output. No call waits, so a CUDA graph can record it."""

    def __init__(self, serialised: bytes, library: str = "tensorrt") -> None:
        engine = self._engine = _runtime(library).deserialize_cuda_engine(serialised)
        self._context: Any = None if engine is None else engine.create_execution_context()
        if self._context is None:
            raise BackendError("TensorRT could not load the engine; is the GPU's memory full?")
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        # The inputs in their order, and then the output.
        names.sort(key=lambda name: engine.get_tensor_mode(name).name == "OUTPUT")
        self._ports = {
            name: (tuple(engine.get_tensor_shape(name)), DTYPES[engine.get_tensor_dtype(name).name])
            for name in names
        }

    def __call__(self, *inputs: Tensor) -> Tensor:
        """Queue the engine on the current stream, and return its output as a new tensor."""
        # TensorRT sees only addresses, so each input is copied to the type and layout it expects.
        tensors = [
            torch.empty(shape, dtype=dtype, device=inputs[0].device)
            for shape, dtype in self._ports.values()
        ]
        *buffers, output = tensors
        for buffer, given in zip(buffers, inputs, strict=True):
            buffer.copy_(given)
        addresses = [each.data_ptr() for each in tensors]
        bound = all(map(self._context.set_tensor_address, self._ports, addresses))
        if not (bound and self._context.execute_async_v3(torch.cuda.current_stream().cuda_stream)):
            raise BackendError("TensorRT could not run the engine")
        return output
