"""Store large convolutions in 8 bits. They are most of each file, and bear it."""

import torch
from torch import Tensor

LEAST_WEIGHTS = 16_384
SCALE_SUFFIX = ".scale"


def quantised(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Replace each by int8 values, and a scale for each output channel under a name of its own."""
    stored = dict(tensors)
    for name, weight in tensors.items():
        if weight.ndim == 4 and weight.numel() >= LEAST_WEIGHTS:
            scale = weight.float().abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-12) / 127
            stored[name] = (weight / scale).round().to(torch.int8)
            stored[name + SCALE_SUFFIX] = scale
    return stored


def dequantised(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    """Undo `quantised`."""
    tensors = dict(stored)
    for name, weight in stored.items():
        if weight.dtype == torch.int8:
            tensors[name] = weight * tensors.pop(name + SCALE_SUFFIX)
    return tensors
