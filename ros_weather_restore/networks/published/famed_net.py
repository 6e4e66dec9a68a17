"""FAMED-Net (Zhang and Tao, IEEE TIP 2020), in its Gaussian-pyramid form."""

import torch
from torch import Tensor, nn

from ros_weather_restore.imaging.refinement import guided_filter, resized, shrunk, within
from ros_weather_restore.networks.published.layers import apply_k, local_maximum, starting_at

WIDTH = 32
SCALES = (1, 2, 4)
LONG_SIDE = 360
"""The size at which the paper estimates K, however large the picture."""


def _pointwise(inputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, WIDTH, 1, bias=False), nn.BatchNorm2d(WIDTH), nn.ReLU())


class Encoder(nn.Module):
    """Estimates K with densely joined 1x1 convolutions; only the pooling sees neighbours."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = _pointwise(3)
        self.conv2 = _pointwise(WIDTH)
        self.conv3 = _pointwise(2 * WIDTH)
        self.conv4 = _pointwise(2 * WIDTH)
        self.conv5 = starting_at(1.0, nn.Conv2d(4 * WIDTH, 3, 1))

    def forward(self, hazy: Tensor) -> Tensor:
        x1 = self.conv1(hazy)
        x2 = local_maximum(self.conv2(x1), 3)
        x3 = local_maximum(self.conv3(torch.cat([x1, x2], 1)), 5)
        x4 = local_maximum(self.conv4(torch.cat([x2, x3], 1)), 7)
        return self.conv5(torch.cat([x1, x2, x3, x4], 1)).relu()


class FamedNet(nn.Module):
    """Fuses the K of three scales. Outside training, a guided filter refines it."""

    def __init__(self) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(Encoder() for _ in SCALES)
        self.fusion = starting_at(0.0, nn.Conv2d(3 * len(SCALES), 3, 1))
        with torch.no_grad():
            self.fusion.weight += torch.eye(3).repeat(1, len(SCALES))[..., None, None] / len(SCALES)

    def forward(self, hazy: Tensor) -> Tensor:
        small = within(hazy, LONG_SIDE)
        estimates = [
            resized(encoder(shrunk(small, scale)), small.shape[2:])
            for encoder, scale in zip(self.encoders, SCALES, strict=True)
        ]
        k = self.fusion(torch.cat(estimates, 1)).relu().float()
        if self.training:
            return apply_k(hazy, resized(k, hazy.shape[2:]))
        return apply_k(hazy, guided_filter(hazy.amax(1, keepdim=True), k, radius=48, epsilon=1e-4))
