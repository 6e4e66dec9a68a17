"""CPU engines from OpenVINO, in bfloat16 where the processor and the module allow it."""

import functools
import importlib
import io
import os
import sys
import tempfile
import warnings
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ros_weather_restore.backends.base import Runner
from ros_weather_restore.backends.cache.engines import finish_quick_builds
from ros_weather_restore.backends.cpu.portable_forms import PortableForm, portable_file, read_form
from ros_weather_restore.backends.reference import require_finite, trait
from ros_weather_restore.networks.base import Graph

Shapes = list[list[int]]
ANY = -1
"""OpenVINO's mark for a side of any length."""


@functools.cache
def load_openvino() -> tuple[Any, Any]:
    """Import OpenVINO without its telemetry, which would send an event at once."""
    # With the package out of reach OpenVINO takes its own silent stub, and no setting changes.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    openvino = importlib.import_module("openvino")
    return openvino, openvino.Core()


def _before_fork() -> None:
    """Keep a forked child from waiting for OpenVINO's threads, which only the parent has.

    OpenVINO gives the threads of a closed model to the next, until any Core is destroyed.
    """
    finish_quick_builds()  # A child would inherit the compilers' locks while they are held.
    if load_openvino.cache_info().currsize:
        load_openvino()[0].Core().get_property("CPU", "FULL_DEVICE_NAME")


# A child must not free the parent's engines either, since that joins their threads.
_open_engines: "weakref.WeakSet[Runner]" = weakref.WeakSet()
_inherited: list[Runner] = []
os.register_at_fork(before=_before_fork, after_in_child=lambda: _inherited.extend(_open_engines))


class _Rounded(nn.Module):
    def __init__(self, module: Graph) -> None:
        super().__init__()
        self.module = module

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.module.as_bytes(*inputs)


def _as_compiled(module: nn.Module) -> nn.Module:
    # Bytes would hide a NaN, so only our own networks, which never divide, are rounded here.
    return _Rounded(module) if isinstance(module, Graph) and module.returns_frame else module


class _WeightsAsInputs(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, *tensors: Tensor) -> Tensor:
        names = list(_weights(self.module))
        first_weight = len(tensors) - len(names)
        inputs, weights = tensors[:first_weight], tensors[first_weight:]
        return torch.func.functional_call(
            self.module, dict(zip(names, weights, strict=True)), inputs
        )


def _convert(module: nn.Module, inputs: Sequence[Tensor], shapes: Shapes) -> Any:
    """Trace a module, and return it as an OpenVINO model."""
    examples = tuple(each.clone() for each in inputs)  # One tensor given twice would be one input.
    free_sides = torch.export.ShapesCollection()
    for example, shape in zip(examples, shapes, strict=True):
        free_sides[example] = {
            k: torch.export.Dim.AUTO for k, side in enumerate(shape) if side == ANY
        }
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        program = torch.export.export(module, examples, dynamic_shapes=free_sides)
        return load_openvino()[0].convert_model(program, input=shapes)


def _weights(module: nn.Module) -> dict[str, Tensor]:
    return {name: each for name, each in module.state_dict().items() if each.is_floating_point()}


def _export_graph(module: nn.Module, inputs: Sequence[Tensor]) -> PortableForm:
    """Return the module in OpenVINO's IR, for any size, with its weights as further inputs."""
    weights = _weights(module)
    shapes = [list(each.shape) for each in [*inputs, *weights.values()]]
    if not trait(module, "fixed_size"):
        shapes[: len(inputs)] = [[ANY if side > 1 else 1 for side in x.shape] for x in inputs]
    model = _convert(_WeightsAsInputs(_as_compiled(module)), [*inputs, *weights.values()], shapes)
    with tempfile.TemporaryDirectory() as folder:
        load_openvino()[0].save_model(model, f"{folder}/graph.xml", compress_to_fp16=False)
        return {file.name: file.read_bytes() for file in sorted(Path(folder).iterdir())}


def _import_graph(form: PortableForm, module: nn.Module, shapes: Shapes) -> Any:
    """Undo `_export_graph`: return the model with this module's weights, for these shapes."""
    openvino, core = load_openvino()
    model = core.read_model(form["graph.xml"], form["graph.bin"])
    ports = model.get_parameters()
    for port, weight in zip(ports[len(shapes) :], _weights(module).values(), strict=True):
        port.output(0).replace(openvino.op.Constant(weight.numpy()).output(0))
    model = openvino.Model(model.get_results(), ports[: len(shapes)])
    model.reshape(dict(enumerate(shapes)))
    return model


@dataclass(frozen=True)
class OpenVinoCompiler:
    """Compiles the module for this processor, from its portable form or else from a trace."""

    threads: int
    bfloat16: bool
    device: str = "cpu"
    serves_any_size: bool = True
    gains_from_size: bool = True

    def identity(self) -> str:
        openvino, core = load_openvino()
        facts = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
        # Not the threads, which are set when an engine is opened.
        processor = [core.get_property("CPU", fact) for fact in facts]
        return f"{self.bfloat16} {openvino.__version__} {processor}"

    @property
    def precision(self) -> str:
        """OpenVINO's name for the floats that it is to compute in."""
        able = "BF16" in load_openvino()[1].get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        return "bf16" if self.bfloat16 and able else "f32"

    def _options(self) -> dict[str, object]:
        return {
            "INFERENCE_NUM_THREADS": self.threads,
            "INFERENCE_PRECISION_HINT": self.precision,
            "ENABLE_CPU_PINNING": False,  # The detector shares these cores.
        }

    def portable_file(self, module: nn.Module) -> Path:
        """Return where the module's portable form is shipped, if it is."""
        return portable_file(module, _export_graph)

    def export(self, module: nn.Module, inputs: Sequence[Tensor]) -> PortableForm:
        """Make the module's portable form."""
        return _export_graph(module, inputs)

    def has_portable_form(self, module: nn.Module) -> bool:
        return self.portable_file(module).is_file()

    def build(self, module: nn.Module, inputs: Sequence[Tensor], any_size: bool) -> bytes:
        return self.compile(self.model(module, inputs, any_size))

    def model(self, module: nn.Module, inputs: Sequence[Tensor], any_size: bool) -> Any:
        """Return the module as an OpenVINO model."""
        shapes = [list(each.shape) for each in inputs]
        if any_size:
            shapes[0][:2] = [ANY, ANY]
        if self.has_portable_form(module):
            return _import_graph(read_form(self.portable_file(module)), module, shapes)
        return _convert(_as_compiled(module), inputs, shapes)

    def compile(self, model: Any) -> bytes:
        """Return the engine of an OpenVINO model."""
        _, core = load_openvino()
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

        _open_engines.add(run)
        return run
