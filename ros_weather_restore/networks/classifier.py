"""The weather classifier: one encoder looks at a thumbnail and at crops, and a head joins them."""

import torch
from torch import Tensor, nn

from ros_weather_restore.networks.base import Graph, zeroed
from ros_weather_restore.networks.mobilenet import MOBILENET_FEATURES, MobileNet
from ros_weather_restore.networks.statistics import STATISTICS, local_statistics

VIEW = 128
CROPS = 6
# A crop's side is this share of the frame's short side, whatever the camera's resolution.
CROP_SHARE = 1 / 3
FEATURES = 64


class ViewEncoder(Graph):
    """Views (N, VIEW, VIEW, 3) in 0..255 to (N, 2, FEATURES): read as thumbnail, and as crop.

    An ImageNet backbone has learnt to overlook level and contrast, so a small branch reads those.
    """

    fixed_size = True

    def __init__(self) -> None:
        super().__init__()
        self.backbone = MobileNet()
        self.project = nn.Sequential(nn.Dropout(0.2), nn.Linear(MOBILENET_FEATURES, 2 * FEATURES))
        self.levels = nn.Sequential(
            nn.Conv2d(STATISTICS, 32, 1),
            nn.ReLU(),
            nn.Conv2d(32, 48, 2, stride=2),
            nn.ReLU(),
            nn.Conv2d(48, 96, 2, stride=2),
            nn.ReLU(),
        )
        self.project_levels = zeroed(nn.Conv2d(2 * 96, 2 * FEATURES, 1))

    def wake_levels(self) -> None:
        """Let the branch learn if it is all zeros, as from format 1. No output changes."""
        if not self.project_levels.weight.any():
            for layer in self.levels:
                if isinstance(layer, nn.Conv2d):
                    layer.reset_parameters()

    def forward(self, views: Tensor) -> Tensor:
        pictures = views.permute(0, 3, 1, 2).float()
        shapes = self.backbone(((pictures - 115) / 58).to(self.dtype)).mean((2, 3))
        levels = self.levels(local_statistics(pictures / 255).to(self.dtype))
        pooled = torch.cat([levels.mean((2, 3), True), levels.amax((2, 3), True)], 1)
        features = self.project(shapes) + self.project_levels(pooled).flatten(1)
        return features.float().reshape(-1, 2, FEATURES)


class Classifier(nn.Module):
    """Gives (N, 2, 3) logits: presence, then strength, of haze, rain and snow.

    A kind of weather fires where its presence is over its entry in `thresholds`.
    """

    thresholds: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.encoder = ViewEncoder()
        self.head = nn.Sequential(nn.Linear(3 * FEATURES, 96), nn.ReLU(), nn.Linear(96, 6))
        self.register_buffer("thresholds", torch.zeros(3))

    def forward(self, views: Tensor) -> Tensor:
        """Classify (N, 1 + CROPS, VIEW, VIEW, 3): each frame's thumbnail, then its crops."""
        return self.judge(self.encoder(views.flatten(0, 1)).unflatten(0, views.shape[:2]))

    def judge(self, features: Tensor) -> Tensor:
        """Join the encoded views, (N, 1 + CROPS, 2, FEATURES)."""
        scene, crops = features[:, 0, 0], features[:, 1:, 1]
        return self.head(torch.cat([scene, crops.mean(1), crops.amax(1)], 1)).reshape(-1, 2, 3)
