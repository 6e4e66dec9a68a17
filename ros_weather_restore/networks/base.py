"""What a backend needs to know about a module, and the block that the networks share."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def to_bytes(frame: Tensor) -> Tensor:
    """Round floats to a contiguous uint8 frame."""
    return (frame + 0.5).clamp(0, 255).to(torch.uint8).contiguous()


def cpu_has_bfloat16() -> bool:
    """Return whether this processor computes in bfloat16."""
    return torch.cpu._is_avx512_bf16_supported()


class Graph(nn.Module):
    """A module that says how it may be compiled. A plain nn.Module gets these defaults.

    A uint8 input may arrive as floats of the same values, since TensorRT takes no bytes.
    """

    any_size = False
    """The first input is an (H, W, 3) frame, and one trace serves every H and W."""
    fixed_size = False
    """The inputs never change shape."""
    returns_frame = False
    """The output is floats in about 0..255, which the backend rounds to bytes."""
    bears_bfloat16 = False
    """Eight bits of precision are enough inside the convolutions."""

    @property
    def dtype(self) -> torch.dtype:
        """The precision of the weights, which `half()` changes; all else stays float32."""
        return next((each.dtype for each in self.parameters()), torch.float32)

    def as_bytes(self, *inputs: Tensor) -> Tensor:
        """Return the rounded output of a module that returns a frame."""
        return to_bytes(self(*inputs))


class Residual(nn.Module):
    """Two convolutions around a ReLU, added to the input. It starts as the identity."""

    def __init__(self, width: int, first: int = 3, second: int = 3) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, first, padding=first // 2)
        self.second = zeroed(nn.Conv2d(width, width, second, padding=second // 2))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(F.relu(self.first(features)))


class UNet(nn.Module):
    """Residual blocks before and after a narrower, deeper UNet at half the size.

    `levels` gives (width, blocks before, blocks after) from the top down. With `context`, the
    mean of the lowest level is fed back to all of it.
    """

    def __init__(self, levels: tuple[tuple[int, int, int], ...], context: bool = False) -> None:
        super().__init__()
        (width, before, after), *lower = levels
        self.before = nn.Sequential(*(Residual(width) for _ in range(before)))
        self.after = nn.Sequential(*(Residual(width) for _ in range(after)))
        self.between: nn.Module | None = Context(width) if context else None
        if lower:
            self.between = nn.Sequential(
                nn.Conv2d(width, lower[0][0], 2, stride=2),
                UNet(tuple(lower), context),
                nn.Conv2d(lower[0][0], width, 1),
                nn.Upsample(scale_factor=2.0),
            )

    def forward(self, features: Tensor) -> Tensor:
        features = self.before(features)
        if self.between is not None:
            features = features + self.between(features)
        return self.after(features)


class Context(nn.Sequential):
    """A summary of the whole picture, as (N, width, 1, 1)."""

    def __init__(self, width: int) -> None:
        super().__init__(nn.Conv2d(width, 2 * width, 1), nn.ReLU(), nn.Conv2d(2 * width, width, 1))

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.mean((2, 3), keepdim=True))


def zeroed(layer: nn.Conv2d) -> nn.Conv2d:
    """Return the layer with all its parameters at zero."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
