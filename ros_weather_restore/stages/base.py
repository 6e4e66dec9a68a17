"""The interface that every restoration method stands behind."""

from typing import Any

import torch
from torch import Tensor

from ros_weather_restore.weather.clock import share_after


def scalar(value: float | Tensor, beside: Tensor) -> Tensor:
    """Return `value` as the (1,) float32 tensor that networks take, on the device of `beside`."""
    if isinstance(value, Tensor):
        return value
    return torch.full((1,), value, dtype=torch.float32, device=beside.device)


class Stage:
    """One step of restoring. Cameras share it, so what it remembers goes in its `state`."""

    recordable = False
    """A GPU may record it in a CUDA graph: its state is one tensor, it reads nothing back, and it
    also takes `elapsed` and `weight` as (1,) tensors."""

    def run(self, frame: Tensor, state: Any, elapsed: float, weight: float) -> tuple[Tensor, Any]:
        """Return a new frame, `weight` of the way to its restoration, and the new state.

        A frame is (H, W, 3) uint8 RGB on the backend's device. `state` is what this stage returned
        for the stream's last frame, `elapsed` seconds ago. It is None for a still, and whenever
        the stage did not run on the last frame. `elapsed` is infinite for a frame with no past.
        """
        raise NotImplementedError

    def transmission(self, state: Any) -> Tensor | None:
        """Return a small (h, w) map of t, if the state holds one."""
        return None


class SmoothedStage(Stage):
    """A stage whose state is parameters, such as the airlight, that it smooths over time."""

    def run(self, frame: Tensor, state: Any, elapsed: float, weight: float) -> tuple[Tensor, Any]:
        parameters = self.estimate(frame)
        if state is not None and state.shape == parameters.shape:
            parameters = self.smooth(state, parameters, share_after(elapsed))
        return self.apply(frame, parameters, weight), parameters

    def estimate(self, frame: Tensor) -> Tensor:
        """Return the parameters of this frame alone."""
        raise NotImplementedError

    def smooth(self, previous: Tensor, current: Tensor, alpha: float) -> Tensor:
        """Return the exponential moving average in which this frame has the weight `alpha`."""
        raise NotImplementedError

    def apply(self, frame: Tensor, parameters: Tensor, weight: float) -> Tensor:
        """Return a new frame, `weight` of the way from `frame` to its restoration."""
        raise NotImplementedError
