"""Build TensorRT engines with torch-tensorrt, which only the compiling child process imports."""

import importlib
import importlib.metadata
import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from typing import Any

import torch
from torch import Tensor, nn

from ros_weather_restore.backends.base import Compiler, Runner
from ros_weather_restore.backends.gpu.backend import for_gpu
from ros_weather_restore.backends.gpu.tensorrt_engine import Engine
from ros_weather_restore.errors import BackendError
from ros_weather_restore.networks.base import Graph

# The two builds of torch-tensorrt, and the library that each builds its engines for.
LIBRARIES = {"torch-tensorrt-rtx": "tensorrt_rtx", "torch-tensorrt": "tensorrt"}


def find_tensorrt() -> Compiler:
    """Return the compiler, or raise BackendError with what is missing."""
    if not torch.cuda.is_available():
        raise BackendError(f"torch {torch.__version__} sees no CUDA GPU")
    series = torch.__version__.split(".")[:2]
    way_out = (
        f"install torch-tensorrt {'.'.join(series)}, or torch-tensorrt-rtx (see docs/tensorrt.md)"
    )
    for package, library in LIBRARIES.items():
        try:
            converter = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            continue
        if converter.split(".")[:2] != series:
            raise BackendError(
                f"{package} {converter} does not work with torch {torch.__version__}: {way_out}"
            )
        try:
            version = importlib.import_module(library).__version__
        except (ImportError, OSError) as error:
            raise BackendError(f"{library} cannot be imported ({error}): {way_out}") from error
        return TensorRtCompiler(converter, version, library)
    raise BackendError(f"torch-tensorrt is not installed: {way_out}")


@dataclass(frozen=True)
class TensorRtCompiler:
    """Exports the module with its precisions written in, and makes all of it one engine."""

    torch_tensorrt_version: str
    tensorrt_version: str
    library: str = "tensorrt"
    device: str = "cuda"
    serves_any_size: bool = False
    gains_from_size: bool = True

    def identity(self) -> str:
        gpu = torch.cuda.get_device_name(), torch.cuda.get_device_capability()
        return f"{self} float16 {gpu} CUDA {torch.version.cuda}"

    def has_portable_form(self, module: nn.Module) -> bool:
        return False

    def build(self, module: nn.Module, inputs: Sequence[Tensor], any_size: bool) -> bytes:
        examples = engine_inputs(inputs)
        program = torch.export.export(for_gpu(module), examples)
        # The default timing cache is one file for all users, and is not written atomically.
        with tempfile.TemporaryDirectory() as folder:
            return _convert(
                program,
                inputs=examples,
                # Before 2.10 the default is to run everything in float32.
                use_explicit_typing=True,
                # What our networks keep in float32 needs all of its bits.
                disable_tf32=isinstance(module, Graph),
                timing_cache_path=f"{folder}/timings",
            )

    def open(self, engine: bytes) -> Runner:
        return Engine(engine, self.library)


def engine_inputs(inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """Turn bytes, which TensorRT does not take, into float16, which holds each of them exactly."""
    return tuple(
        each.to(
            torch.float16 if each.dtype == torch.uint8 else each.dtype,
            memory_format=torch.contiguous_format,
            copy=True,  # Export takes one tensor given twice to be one input.
        )
        for each in inputs
    )


def _convert(program: torch.export.ExportedProgram, **options: Any) -> bytes:
    """Return one engine for the whole program. Unlike `compile`, this leaves no part in torch."""
    dynamo = importlib.import_module("torch_tensorrt.dynamo")
    log = BufferingHandler(capacity=1000)
    log.setLevel(logging.ERROR)
    logging.root.addHandler(log)
    try:
        return bytes(dynamo.convert_exported_program_to_serialized_trt_engine(program, **options))
    except Exception as error:
        # The cause is in the log. What is raised may be no more than an UnboundLocalError.
        causes = [each.exc_info[1] if each.exc_info else each.getMessage() for each in log.buffer]
        lines = [str(each).partition("\n")[0] or repr(each) for each in causes or [error]]
        raise BackendError(f"TensorRT refused the graph: {'; '.join(lines[:3])}") from error
    finally:
        logging.root.removeHandler(log)
