"""Find and measure rain and snow on a stream: a particle is in one frame, and not in the next."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ros_weather_restore.imaging.alignment import CELL, MeshFlow, MeshWarp
from ros_weather_restore.imaging.priors import luminance
from ros_weather_restore.imaging.tone import low_band
from ros_weather_restore.networks.base import Graph, Residual
from ros_weather_restore.networks.stream import compressed

TILE = 128
TILES = 4
FRAMES = 3
TILE_FEATURES = 64
ROUNDS = ((8, 4.0), (8, 2.0), (4, 1.5), (2, 1.0), (2, 1.0))
# The outputs. READABLE says that the frames differ, and can be aligned.
PRESENCE, STRENGTH, READABLE = slice(0, 2), slice(2, 4), 4


class TileEncoder(Graph):
    """One tile of three frames in a row, (N, FRAMES, TILE, TILE, 3), to (N, TILE_FEATURES)."""

    fixed_size = True

    def __init__(self) -> None:
        super().__init__()
        self.flow = MeshFlow((TILE, TILE), ROUNDS)
        self.follow = MeshWarp((TILE, TILE), (TILE // CELL, TILE // CELL))
        self.layers = nn.Sequential(
            nn.Conv2d(5, 16, 4, 2, 1),
            nn.ReLU(),
            nn.Conv2d(16, 24, 2, 2),
            nn.ReLU(),
            nn.Conv2d(24, 32, 3, 2, 1),
            Residual(32),
            nn.Conv2d(32, 48, 2, 2),
            Residual(48),
            nn.Conv2d(48, 64, 1),
            nn.ReLU(),
        )
        self.project = nn.Conv2d(2 * 64, TILE_FEATURES, 1)

    def forward(self, tiles: Tensor) -> Tensor:
        return self.encode(self.cues(tiles))

    def cues(self, tiles: Tensor) -> Tensor:
        """Return the middle frame, and how it differs from its aligned neighbours."""
        grey = luminance(tiles.flatten(0, 1).permute(0, 3, 1, 2).float())
        first, middle, last = grey.reshape(-1, FRAMES, TILE, TILE).split(1, 1)
        neighbours, middles = torch.cat([first, last]), torch.cat([middle, middle])
        flow = self.flow(neighbours, middles)
        aligned = self.follow(neighbours, flow)
        # The exposure may have changed.
        aligned = aligned + (middles - aligned).mean((2, 3), keepdim=True)
        before, after = aligned.chunk(2)
        # What no pixel nearby explains. Noise and parallax give both alike, particles the first.
        bright = (middle - F.max_pool2d(torch.maximum(before, after), 3, 1, 1)).relu()
        dark = (-middle - F.max_pool2d(-torch.minimum(before, after), 3, 1, 1)).relu()
        # Blurring hides that aligning has softened the neighbours.
        changes = [*(2 * low_band(middles - aligned)).chunk(2), 6 * bright, 6 * dark]
        return torch.cat([middle / 64 - 2, *map(compressed, changes)], 1)

    def encode(self, cues: Tensor) -> Tensor:
        """Return the features of `cues`."""
        found = self.layers(cues.to(self.dtype))
        pooled = torch.cat([found.mean((2, 3), True), found.amax((2, 3), True)], 1)
        return self.project(pooled).flatten(1).float()


class PrecipitationDetector(nn.Module):
    """Gives (N, 5) logits: the presence and the strength of rain and snow, and READABLE."""

    thresholds: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.encoder = TileEncoder()
        self.head = nn.Sequential(nn.Linear(2 * TILE_FEATURES, 64), nn.ReLU(), nn.Linear(64, 5))
        self.register_buffer("thresholds", torch.zeros(2))

    def judge(self, features: Tensor) -> Tensor:
        """Join the encoded tiles of each frame, (N, tiles, TILE_FEATURES)."""
        return self.head(torch.cat([features.mean(1), features.amax(1)], 1))
