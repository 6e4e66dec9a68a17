"""CPU engines from OpenVINO, in bfloat16 where the processor and the module allow it."""

import functools
import importlib
import io
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ros_weather_restore.backends.base import Runner
from ros_weather_restore.backends.reference import require_finite
from ros_weather_restore.networks.base import Graph


@functools.cache
def load_openvino() -> tuple[Any, Any]:
    """Import OpenVINO without its telemetry, which would send an event at once."""
    # With the package out of reach OpenVINO takes its own silent stub, and no setting changes.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    openvino = importlib.import_module("openvino")
    return openvino, openvino.Core()


class _Rounded(nn.Module):
    def __init__(self, module: Graph) -> None:
        super().__init__()
        self.module = module

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.module.as_bytes(*inputs)


@dataclass(frozen=True)
class OpenVinoCompiler:
    """Traces the torch module, and compiles it for this processor."""

    threads: int
    bfloat16: bool
    device: str = "cpu"
    serves_any_size: bool = True
    gains_from_size: bool = True

    def identity(self) -> str:
        openvino, core = load_openvino()
        facts = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
        return f"{self} {openvino.__version__} {[core.get_property('CPU', f) for f in facts]}"

    def _options(self) -> dict[str, object]:
        able = "BF16" in load_openvino()[1].get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        return {
            "INFERENCE_NUM_THREADS": self.threads,
            "INFERENCE_PRECISION_HINT": "bf16" if self.bfloat16 and able else "f32",
            "ENABLE_CPU_PINNING": False,  # The detector shares these cores.
        }

    def build(self, module: nn.Module, inputs: Sequence[Tensor], any_size: bool) -> bytes:
        openvino, core = load_openvino()
        shapes = [list(each.shape) for each in inputs]
        if any_size:
            shapes[0][:2] = [-1, -1]
        # Bytes would hide a NaN, so only our own networks, which never divide, are rounded here.
        whole = _Rounded(module) if isinstance(module, Graph) and module.returns_frame else module
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            traced = torch.jit.trace(whole, tuple(inputs), check_trace=False)
            model = openvino.convert_model(traced, example_input=tuple(inputs), input=shapes)
        core.compile_model(model, "CPU", self._options()).export_model(engine := io.BytesIO())
        return engine.getvalue()

    def open(self, engine: bytes) -> Runner:
        openvino, core = load_openvino()
        model = core.import_model(io.BytesIO(engine), "CPU", self._options())
        request, port = model.create_infer_request(), model.output(0)
        shape = tuple(port.shape) if port.partial_shape.is_static else None
        dtype = port.element_type.to_dtype()

        def run(*inputs: Tensor) -> Tensor:
            arrays = [np.ascontiguousarray(each.numpy()) for each in inputs]
            output = np.empty(shape or arrays[0].shape, dtype)
            request.set_output_tensor(openvino.Tensor(output, shared_memory=True))
            for index, array in enumerate(arrays):
                request.set_input_tensor(index, openvino.Tensor(array, shared_memory=True))
            request.infer(share_outputs=True)
            require_finite(dtype == np.uint8 or np.isfinite(output.sum()))
            return torch.from_numpy(output)

        return run
