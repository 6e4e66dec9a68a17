"""A user's own model, from a torch.export file. Loading one runs its author's code."""

import hashlib
import io
import itertools
import math
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.export.passes import move_to_device_pass

from ros_weather_restore.backends.base import Backend
from ros_weather_restore.errors import WeightsError
from ros_weather_restore.imaging.pixels import MAX_SIDE
from ros_weather_restore.imaging.refinement import resized
from ros_weather_restore.stages.methods.network import FrameNetwork
from ros_weather_restore.stages.tiling import NetworkStage, SizeRequirements

SUFFIX = ".pt2"
CONTRACT = "A model maps one float32 RGB tensor (N, 3, H, W) in 0..1 to the same"
FACTORS = (1, 2, 4, 8, 16, 32, 64, 128)
LEAST_SIDES = (16, 64)
# Restoration networks overshoot a little. A wrong scale overshoots far, or stays near zero.
OVERSHOOT = 0.25
DIMMEST = 0.02


class ExportedNetwork(FrameNetwork):
    """A FrameNetwork that can be pickled and moved, which an exported graph by itself cannot."""

    def __init__(self, content: bytes, device: torch.device | str = "cpu") -> None:
        program = move_to_device_pass(torch.export.load(io.BytesIO(content)), device)
        super().__init__(program.module().requires_grad_(False))
        self.content, self.program = content, program

    def restore(self, picture: Tensor) -> Tensor:
        # Its graph may take views that need the usual layout, or write to its input.
        picture = picture.clone(memory_format=torch.contiguous_format)
        # The hook that checks sizes cannot be traced in torch 2.8.
        if torch.compiler.is_exporting():
            return self.network.forward(picture)
        return self.network(picture)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.content,)

    def extra_repr(self) -> str:
        # Engines are cached by the module's description, and the graph is not in its weights.
        return hashlib.sha256(self.content).hexdigest()

    def train(self, mode: bool = True) -> "ExportedNetwork":
        return self  # The mode was fixed by the export.

    def to(self, device: torch.device | str, **_: Any) -> "ExportedNetwork":  # type: ignore[override]
        """Return a copy on `device`, with the devices that are written in its graph changed."""
        return type(self)(self.content, device)


def exported_stage(path: Path, backend: Backend) -> NetworkStage:
    """Load the model, and refuse it unless a trial picture comes back in shape and in range."""
    if not path.is_file():
        raise WeightsError(f"{path}: no such file. Name the output of torch.export.save.")
    if not _is_export(path):
        raise WeightsError(f"{path} is damaged, or not a file that torch.export.save wrote.")
    try:
        model = ExportedNetwork(path.read_bytes())
    except Exception as error:  # The loader raises whatever its parsers do.
        raise WeightsError(
            f"{path} cannot be loaded ({error}). Write it with torch.export.save, under this "
            f"torch ({torch.__version__})."
        ) from error
    try:
        rows, columns = _sizes(model)
    except ValueError as error:
        raise WeightsError(f"{path}: {error}. {CONTRACT}.") from error
    return NetworkStage(backend.load(model), rows, columns)


def _is_export(path: Path) -> bool:
    """Tell an export from a checkpoint, also a zip file, on which torch would log tracebacks."""
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(".json") for name in archive.namelist())
    except zipfile.BadZipFile:
        return False


def _sizes(model: ExportedNetwork) -> tuple[SizeRequirements, SizeRequirements]:
    """Find the sizes that the model takes: its declared bounds, and the least step that works."""
    bounds = _bounds(model.program)
    failure = ValueError("no size fits it")
    for factor, least in itertools.product(FACTORS, LEAST_SIDES):
        rows, columns = (_stepped(side, factor, least) for side in bounds)
        picture = _trial_picture(rows.minimum, columns.minimum)
        try:
            with torch.inference_mode():
                output = model.restore(picture)
        except Exception as error:  # A guard or an operator refused this size.
            failure = ValueError(f"it fails on a trial picture ({error})")
            continue
        if isinstance(output, Tensor) and output.shape != picture.shape:
            failure = ValueError(f"it turns {list(picture.shape)} into {list(output.shape)}")
            continue
        _check_values(output)
        return rows, columns
    raise failure


def _bounds(program: torch.export.ExportedProgram) -> list[SizeRequirements]:
    """Return the heights, and the widths, that the export declares."""
    names = program.graph_signature.user_inputs
    inputs = [node.meta.get("val") for node in program.graph.nodes if node.name in names]
    if len(names) != 1 or len(inputs) != 1 or not isinstance(inputs[0], Tensor):
        raise ValueError(f"it takes {len(names)} inputs")
    shape: Any = inputs[0].shape
    if len(shape) != 4 or inputs[0].dtype != torch.float32 or shape[1] != 3:
        raise ValueError(f"it takes {inputs[0].dtype} of shape {list(shape)}")
    if isinstance(shape[0], int) and shape[0] != 1:
        raise ValueError(f"it takes only batches of {shape[0]}, and frames come with N = 1")
    ranges = {str(symbol): span for symbol, span in program.range_constraints.items()}

    def declared(side: Any) -> SizeRequirements:
        if isinstance(side, int):
            return SizeRequirements(side, side)
        span, (step, _) = ranges[str(side)], side.node.expr.as_coeff_Mul()
        return SizeRequirements(int(span.lower), int(min(span.upper, MAX_SIDE)), int(step))

    return [declared(side) for side in shape[2:]]


def _stepped(side: SizeRequirements, factor: int, least: int) -> SizeRequirements:
    """Coarsen the step. The least size is an odd multiple, so it proves that the step suffices."""
    if side.minimum == side.maximum:
        return side
    multiple = side.multiple * factor
    steps = math.ceil(max(side.minimum, least) / multiple)
    if steps % 2 == 0:
        steps += 1
    most = max(multiple, side.maximum - side.maximum % multiple)
    return SizeRequirements(min(steps * multiple, most), most, multiple)


def _trial_picture(height: int, width: int) -> Tensor:
    patches = torch.rand(1, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    return resized(0.1 + 0.85 * patches, (height, width))


def _check_values(output: object) -> None:
    if not isinstance(output, Tensor) or not output.is_floating_point():
        raise ValueError(f"it returns {getattr(output, 'dtype', type(output).__name__)}")
    if not output.isfinite().all():
        raise ValueError("it returns values that are not finite")
    low, high = float(output.min()), float(output.max())
    if low < -OVERSHOOT or not DIMMEST < high <= 1 + OVERSHOOT:
        raise ValueError(f"it returns values from {low:.3g} to {high:.3g}")
