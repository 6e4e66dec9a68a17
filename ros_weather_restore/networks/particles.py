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
SIZE_MULTIPLE = 16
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
        return torch.stack(self._restored_rows(frame, weight), 2).reshape(frame.shape)

    def as_bytes(self, *inputs: Tensor) -> Tensor:
        # Rounding first leaves a quarter as much to move.
        rows = [to_bytes(row) for row in self._restored_rows(*inputs)]
        return torch.stack(rows, 2).reshape(inputs[0].shape)

    def _restored_rows(self, frame: Tensor, weight: Tensor) -> list[Tensor]:
        """Return the blocks' first rows, their second rows and so on, each (N, rows, 3 W).

        The layers' channels are a block's values, but gathering those is slow. So the stem steps
        over the frame as it lies, and each row of a block has its share of the last layers.
        """
        block, run = self.block, 3 * self.block
        height, width = frame.shape[-3], frame.shape[-2]
        runs = frame.reshape(-1, height, width // block, run).to(self.dtype) - 128
        # (out, row and run, k, k) becomes (out, run, k and row, k).
        kernel = self.stem.weight.unflatten(1, (block, run)).permute(0, 2, 3, 1, 4).flatten(2, 3)
        margin = self.stem.kernel_size[0] // 2
        stem = (kernel * INPUT_SCALE, self.stem.bias, (block, 1), (block * margin, margin))
        features = self.body(F.conv2d(runs.permute(0, 3, 1, 2), *stem))

        def share(layer: nn.Conv2d, row: int, scale: float) -> Tensor:
            own = (scale * each[row * run : (row + 1) * run] for each in layer.parameters())
            values = F.conv2d(features, next(own), next(own), padding=layer.padding)
            return values.permute(0, 2, 3, 1).flatten(2)

        lines, restored = frame.reshape(-1, height // block, block, 3 * width), []
        for row in range(block):
            pixels = lines[:, :, row].to(self.dtype)
            gain, offset = share(self.gain, row, GAIN_SCALE), share(self.offset, row, OFFSET_SCALE)
            restored.append(pixels + (gain * (pixels - 128) + offset) * weight.to(self.dtype))
        return restored
