"""Padding and tiling around a network."""

import numpy as np
import pytest
import torch

from ros_weather_restore.stages.tiling import NetworkStage, Side


@pytest.mark.parametrize("seed", range(40))
def test_every_pixel_comes_back_in_its_place_from_tiles_that_fit(seed):
    rng = np.random.default_rng(seed)
    multiple = int(rng.choice([1, 4, 16]))
    side = Side(multiple, multiple * int(rng.integers(1, 300 // multiple)), multiple)
    frame = torch.from_numpy(
        rng.integers(0, 256, (*rng.integers(1, 4 * side.most + 2, 2), 3), "u1")
    )

    def invert(tile, weight):
        assert all(n <= side.most and n % multiple == 0 for n in tile.shape[:2])
        return 255 - tile

    assert torch.equal(NetworkStage(invert, side, side).apply(frame, None, 1.0), 255 - frame)
