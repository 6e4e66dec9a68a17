"""What the training loop needs from a network's task, and the measures that tasks share."""

import torch
from torch import Tensor, nn

from ros_weather_restore.networks.base import cpu_has_bfloat16
from ros_weather_restore.training.dataset import Dataset


class Task(nn.Module):
    """A network, with how to draw its batches and judge its output. `name` names its weights."""

    rate = 2e-3
    orthogonal = True
    from_scratch = True
    capturable = True
    """Whether a step can be a CUDA graph, which one through a user's code may not."""

    def __init__(self, name: str, module: nn.Module) -> None:
        super().__init__()
        self.name, self.module = name, module

    def loss(self, dataset: Dataset) -> Tensor:
        """Draw a batch and return its loss, without reading any value back to the host."""
        raise NotImplementedError

    def scores(self, dataset: Dataset) -> dict[str, Tensor]:
        """Draw a batch and return its scores. The first decides, and more is better."""
        raise NotImplementedError

    def calibrate(self, validation: Dataset, batches: int) -> None:
        """Fit whatever the network keeps that gradients do not, at the end of training."""

    def improved(self, before: dict[str, float], after: dict[str, float]) -> bool:
        """Whether the trained weights should replace those that training started from."""
        return next(iter(after.values())) > next(iter(before.values()))

    def pretrained(self) -> list[nn.Parameter]:
        """Return the parameters that come from a backbone."""
        return []

    def begin_training(self) -> None:
        """Leave evaluation mode."""
        self.train()


def batch_size(dataset: Dataset, on_cpu: int, on_gpu: int) -> int:
    """Choose by the device."""
    return on_gpu if dataset.device.type == "cuda" else on_cpu


def mixed_precision(dataset: Dataset) -> torch.autocast:
    """Run convolutions in bfloat16 where the hardware has it."""
    device = dataset.device.type
    native = device == "cuda" or cpu_has_bfloat16()
    return torch.autocast(device, torch.bfloat16, enabled=native, cache_enabled=False)


def as_frames(pictures: Tensor) -> Tensor:
    """Turn (N, 3, H, W) in [0, 1] into the networks' (N, H, W, 3) in 0..255."""
    return (255 * pictures).permute(0, 2, 3, 1)


def squared_error(output: Tensor, target: Tensor) -> Tensor:
    """Return each picture's mean squared error, as (N,)."""
    return (output - target).square().mean((1, 2, 3))


def decibels(output: Tensor, target: Tensor) -> Tensor:
    """Return the batch's mean PSNR, with no picture counting for more than 50 dB."""
    return -10 * squared_error(output.clamp(0, 1), target).clamp(min=1e-5).log10().mean()
