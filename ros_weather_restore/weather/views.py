"""The parts of a frame that the weather networks look at."""

from collections import deque

import torch
from torch import Tensor

from ros_weather_restore.backends.base import Backend, Box
from ros_weather_restore.networks.classifier import CROP_SHARE
from ros_weather_restore.networks.precipitation import FRAMES, TILE

# A frame that is enlarged further than this would look out of focus.
MOST_ENLARGEMENT = 1.3
SMALLEST_MIRRORED = 16
# Where each tile lies, as shares of the room down and across. No two share a row or a column.
TILE_PLACES = ((0.1, 0.35), (0.37, 0.9), (0.63, 0.1), (0.9, 0.65))
# Particles are as large in pixels as in training on frames with about this short side.
TILED_SIDE = 600


def view_box(index: int, height: int, width: int) -> Box:
    """Return the whole frame for view 0, then the cells of a 3 by 2 grid along the long side."""
    if index == 0:
        return 0, 0, height, width
    side = max(1, round(min(height, width) * CROP_SHARE))
    row, column = divmod(index - 1, 3)
    across, along = (0.2, 0.8)[row], (0.1, 0.5, 0.9)[column]
    down, right = (across, along) if width >= height else (along, across)
    return round(down * (height - side)), round(right * (width - side)), side, side


def overview(backend: Backend, frame: Tensor, size: tuple[int, int]) -> Tensor:
    """Return the whole frame at `size`. One that is too small is set beside its mirrors."""
    height, width = frame.shape[:2]
    if size[1] <= max(MOST_ENLARGEMENT * max(height, width), SMALLEST_MIRRORED):
        return backend.view(frame, (0, 0, height, width), size)
    quarter = overview(backend, frame, (size[0] // 2, size[1] // 2))
    half = torch.cat([quarter, quarter.flip(1)], 1)
    return torch.cat([half, half.flip(0)], 0)


class TileHistory:
    """Copies of the tiles of a stream's last frames, each (TILES, TILE, TILE, 3)."""

    def __init__(self) -> None:
        self.frames: deque[Tensor] = deque(maxlen=FRAMES)
        self._size: tuple[int, ...] = ()

    @property
    def full(self) -> bool:
        """Whether there are enough frames to compare. Frames smaller than a tile never are."""
        return len(self.frames) == FRAMES

    def add(self, frame: Tensor) -> None:
        """Keep this frame's tiles. A new size starts afresh."""
        if frame.shape != self._size:
            self._size = frame.shape
            self.frames.clear()
        # A large frame is thinned, since averaging would wipe out thin streaks.
        stride = max(1, round(min(frame.shape[:2]) / TILED_SIDE))
        thinned = frame[::stride, ::stride]
        rows, columns = thinned.shape[0] - TILE, thinned.shape[1] - TILE
        if min(rows, columns) >= 0:
            corners = [(round(y * rows), round(x * columns)) for y, x in TILE_PLACES]
            self.frames.append(
                torch.stack([thinned[y : y + TILE, x : x + TILE] for y, x in corners])
            )
