"""The interface that every restoration method stands behind."""

import torch
from torch import Tensor


def scalar(value: float, beside: Tensor) -> Tensor:
    """Return `value` as the (1,) float32 tensor that networks take, on the device of `beside`."""
    return torch.full((1,), value, dtype=torch.float32, device=beside.device)


class Stage:
    """A stateless step. A frame is an (H, W, 3) uint8 RGB tensor on the backend's device."""

    def estimate(self, frame: Tensor) -> Tensor | None:
        """Return parameters for the Restorer to smooth over time, if the method has any."""
        return None

    def smooth(self, previous: Tensor, current: Tensor, share: float) -> Tensor:
        """Return the last frame's parameters moved `share` of the way to this frame's."""
        return previous.lerp(current, share)

    def transmission(self, parameters: Tensor) -> Tensor | None:
        """Return a small (h, w) map of t, if the parameters hold one."""
        return None

    def apply(self, frame: Tensor, parameters: Tensor | None, weight: float) -> Tensor:
        """Return a new frame, `weight` of the way from `frame` to its restoration."""
        raise NotImplementedError
