"""The network that removes streaks or flakes. Rain and snow differ only in their weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ros_weather_restore.networks.base import Graph, UNet, to_bytes, zeroed

# The side of the pixel block that becomes one position, and the UNet's levels.
TIERS = {
    "fast": (4, ((32, 1, 1), (48, 1, 1), (64, 2, 0))),
    "quality": (2, ((32, 1, 2), (64, 2, 2), (96, 2, 1), (96, 1, 0))),
}
# The block times the UNet's downsampling: 4 by 4 in the fast tier, and 2 by 8 in the other.
SIZE_MULTIPLE = 16
MID_GREY = 128
# These bring the layers' inputs and outputs to about 1.
INPUT_SCALE, GAIN_SCALE, OFFSET_SCALE = 1 / 64, 1 / 4, 16


class ParticleRemover(Graph):
    """Predicts a gain and an offset for every pixel: a particle both adds light and hides some."""

    any_size = returns_frame = bears_bfloat16 = True

    def __init__(self, tier: str) -> None:
        super().__init__()
        self.tier = tier
        self.block, levels = TIERS[tier]
        values, width = 3 * self.block**2, levels[0][0]
        kernel = 1 if tier == "fast" else 3
        self.stem = nn.Conv2d(values, width, kernel, padding=kernel // 2)
        self.body = UNet(levels)
        self.gain = zeroed(nn.Conv2d(width, values, 1))
        self.offset = zeroed(nn.Conv2d(width, values, kernel, padding=kernel // 2))

    def forward(self, frame: Tensor, weight: Tensor) -> Tensor:
        """Restore (H, W, 3) or (N, H, W, 3) in 0..255, sides multiples of 16, by `weight` (1,)."""
        height, width, block = frame.shape[-3], frame.shape[-2], self.block
        # Space to depth: a block's values, by row, column and colour, become channels.
        cells = frame.reshape(-1, height // block, block, width // block, 3 * block)
        pixels = cells.transpose(2, 3).flatten(3).permute(0, 3, 1, 2).to(self.dtype)

        features = self.body(self.stem((pixels - MID_GREY) * INPUT_SCALE))
        gain, offset = GAIN_SCALE * self.gain(features), OFFSET_SCALE * self.offset(features)
        restored = _corrected(pixels, gain, offset, weight)

        cells = restored.permute(0, 2, 3, 1).unflatten(3, (block, 3 * block))
        return cells.transpose(2, 3).reshape(frame.shape)

    def as_bytes(self, *inputs: Tensor) -> Tensor:
        """Return `forward` rounded, in the form that OpenVINO compiles.

        Space to depth and back took a quarter of the fast tier's time. So here the stem strides
        over the frame as it lies, and each row of a block takes its own channels of the heads.
        """
        frame, weight = inputs
        height, width, block = frame.shape[-3], frame.shape[-2], self.block
        row_values = 3 * block
        rows = frame.reshape(-1, height, width // block, row_values).to(self.dtype) - MID_GREY
        # (out, block row and values, k, k) becomes (out, values, k and block row, k).
        kernel = self.stem.weight.unflatten(1, (block, row_values))
        kernel = kernel.permute(0, 2, 3, 1, 4).flatten(2, 3) * INPUT_SCALE
        margin = self.stem.kernel_size[0] // 2
        stride, padding = (block, 1), (block * margin, margin)
        stem = F.conv2d(rows.permute(0, 3, 1, 2), kernel, self.stem.bias, stride, padding)
        features = self.body(stem)

        def head(layer: nn.Conv2d, row: int, scale: float) -> Tensor:
            channels = slice(row * row_values, (row + 1) * row_values)
            kernel, bias = (scale * each[channels] for each in layer.parameters())
            values = F.conv2d(features, kernel, bias, padding=layer.padding)
            return values.permute(0, 2, 3, 1).flatten(2)

        lines = frame.reshape(-1, height // block, block, 3 * width)
        restored = []
        for row in range(block):
            gain, offset = head(self.gain, row, GAIN_SCALE), head(self.offset, row, OFFSET_SCALE)
            corrected = _corrected(lines[:, :, row].to(self.dtype), gain, offset, weight)
            restored.append(to_bytes(corrected))  # Rounding first leaves a quarter as much to move.
        return torch.stack(restored, 2).reshape(frame.shape)


def _corrected(pixels: Tensor, gain: Tensor, offset: Tensor, weight: Tensor) -> Tensor:
    return pixels + (gain * (pixels - MID_GREY) + offset) * weight.to(pixels.dtype)
