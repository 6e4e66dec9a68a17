"""The plain torch reference, and the check that every faster path must pass against it."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ros_weather_restore.errors import BackendError, StageError
from ros_weather_restore.networks.base import to_bytes
from ros_weather_restore.networks.stream import StreamNetwork

# The most RMS difference: in grey levels for frames, and relative to the reference for the rest.
# The first admits bfloat16 and float16. It refuses a still network in int8, which was 1.1 off.
FRAME_TOLERANCE = 0.8
RELATIVE_TOLERANCE = 0.02
PROBE_SIDE = 250  # No multiple of a network's stride, so each repeat meets it differently.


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


def _scene(height: int, width: int) -> Tensor:
    """Return (H, W, 3) uint8 noise of four octaves. A large frame repeats it, which is quicker."""
    generator = torch.Generator().manual_seed(0)
    size = min(height, PROBE_SIDE), min(width, PROBE_SIDE)
    octaves = [torch.rand(1, 3, 4**k, 4**k, generator=generator) for k in range(1, 5)]
    mixed = torch.stack([F.interpolate(octave, size, mode="bilinear") for octave in octaves])
    patch = to_bytes(60 + 190 * mixed.mean(0)[0].permute(1, 2, 0))
    return patch.repeat(height // size[0] + 1, width // size[1] + 1, 1)[:height, :width]


def probes(inputs: Sequence[Tensor]) -> list[Tensor]:
    """Replace each picture in `inputs` by a fixed one with detail at all scales.

    The frame that happens to be in hand may be black, which would prove nothing.
    """
    generator, shifts = torch.Generator().manual_seed(0), itertools.count()

    def picture(like: Tensor) -> Tensor:
        """Each is the last one moved by a pixel, as the frames of a stream are."""
        scene = _scene(*like.shape[-3:-1])
        moved = [scene.roll(next(shifts), 1) for _ in range(like.numel() // scene.numel())]
        return torch.stack(moved).reshape(like.shape)

    def probe(like: Tensor) -> Tensor:
        if like.dtype == torch.uint8:
            return picture(like)
        if like.shape == (1,):
            return torch.tensor([0.75])  # A weight of 0 or 1 would hide one side of its blend.
        return like.cpu() * (1 + 0.05 * torch.rand(like.shape, generator=generator))

    return [probe(each) for each in inputs]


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
