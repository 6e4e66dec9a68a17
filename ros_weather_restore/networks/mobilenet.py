"""MobileNetV4-Conv-Small (Qin et al., 2024) without its head. The layers have timm's names."""

from collections import OrderedDict

from torch import Tensor, nn

MOBILENET_FEATURES = 960


class ConvNorm(nn.Sequential):
    """A convolution `conv`, a batch norm `bn`, and usually a ReLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int,
        stride: int = 1,
        *,
        depthwise: bool = False,
        relu: bool = True,
    ) -> None:
        groups = inputs if depthwise else 1
        conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
        act = nn.ReLU(inplace=True) if relu else nn.Identity()
        super().__init__(OrderedDict(conv=conv, bn=nn.BatchNorm2d(outputs), act=act))


class Bottleneck(nn.Module):
    """The universal inverted bottleneck. `start` and `mid` are depthwise kernels; 0 is none."""

    def __init__(
        self, inputs: int, wide: int, outputs: int, *, start: int = 0, mid: int = 0, stride: int = 1
    ) -> None:
        super().__init__()
        self.dw_start: nn.Module = nn.Identity()
        if start:
            self.dw_start = ConvNorm(inputs, inputs, start, depthwise=True, relu=False)
        self.pw_exp = ConvNorm(inputs, wide, 1)
        self.dw_mid = ConvNorm(wide, wide, mid, stride, depthwise=True) if mid else nn.Identity()
        self.pw_proj = ConvNorm(wide, outputs, 1, relu=False)
        self.skip = stride == 1

    def forward(self, features: Tensor) -> Tensor:
        changed = self.pw_proj(self.dw_mid(self.pw_exp(self.dw_start(features))))
        return features + changed if self.skip else changed


class MobileNet(nn.Module):
    """Normalised pictures (N, 3, H, W) to (N, MOBILENET_FEATURES, H / 32, W / 32)."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = ConvNorm(3, 32, 3, 2)
        self.blocks = nn.Sequential(
            nn.Sequential(ConvNorm(32, 32, 3, 2), ConvNorm(32, 32, 1)),
            nn.Sequential(ConvNorm(32, 96, 3, 2), ConvNorm(96, 64, 1)),
            nn.Sequential(
                Bottleneck(64, 192, 96, start=5, mid=5, stride=2),
                *(Bottleneck(96, 192, 96, mid=3) for _ in range(4)),
                Bottleneck(96, 384, 96, start=3),
            ),
            nn.Sequential(
                Bottleneck(96, 576, 128, start=3, mid=3, stride=2),
                Bottleneck(128, 512, 128, start=5, mid=5),
                Bottleneck(128, 512, 128, mid=5),
                Bottleneck(128, 384, 128, mid=5),
                *(Bottleneck(128, 512, 128, mid=3) for _ in range(2)),
            ),
            nn.Sequential(ConvNorm(128, MOBILENET_FEATURES, 1)),
        )

    def forward(self, pictures: Tensor) -> Tensor:
        return self.blocks(self.stem(pictures))
