"""The plain torch reference, and the check that every faster path must pass against it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ros_weather_restore.errors import BackendError, StageError
from ros_weather_restore.networks.base import to_bytes
from ros_weather_restore.networks.stream import StreamNetwork

# The most RMS difference: in grey levels for frames, and relative to the reference for the rest.
# The first admits bfloat16 and float16. It refuses a still network in int8, which was 1.1 off.
FRAME_TOLERANCE = 0.8
RELATIVE_TOLERANCE = 0.02


def trait(module: nn.Module, name: str) -> bool:
    """Return one of the flags that networks.base.Graph declares."""
    return bool(getattr(module, name, False))


def require_finite(finite: object) -> None:
    """Raise unless `finite` is true."""
    if not finite:
        raise StageError("it gave values that are not finite")


def run_plain(module: nn.Module, *inputs: Tensor) -> Tensor:
    """Call `module` in eager torch."""
    with torch.inference_mode():
        output = module(*inputs)
        require_finite(output.sum().isfinite())
        return to_bytes(output) if trait(module, "returns_frame") else output


def verify(module: nn.Module, inputs: Sequence[Tensor], output: Tensor) -> None:
    """Raise unless `output` is what the float32 CPU `module` gives for `inputs`."""
    expected, output = run_plain(module, *inputs).float(), output.cpu().float()
    name = type(module).__name__
    if output.shape != expected.shape:
        raise BackendError(f"{name} gave shape {list(output.shape)}, not {list(expected.shape)}")
    if isinstance(module, StreamNetwork):  # It is judged by the picture that it leads to.
        expected, output = (module.effect(inputs[0], each) for each in (expected, output))
    difference = float((output - expected).square().mean().sqrt())
    if isinstance(module, StreamNetwork) or trait(module, "returns_frame"):
        limit = FRAME_TOLERANCE
    else:
        limit = RELATIVE_TOLERANCE * float(expected.square().mean().sqrt()) + 1e-6
    if not difference <= limit:
        raise BackendError(f"{name} differs from plain torch by {difference:.3g} (RMS)")
