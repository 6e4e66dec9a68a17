"""Padding and tiling around a network."""

import numpy as np
import pytest
import torch

from ros_weather_restore.stages.tiling import NetworkStage, SizeRequirements


@pytest.mark.parametrize("seed", range(40))
def test_every_pixel_comes_back_in_its_place_from_tiles_that_fit(seed):
    rng = np.random.default_rng(seed)
    multiple = int(rng.choice([1, 4, 16]))
    side = SizeRequirements(multiple, multiple * int(rng.integers(1, 300 // multiple)), multiple)
    frame = torch.from_numpy(
        rng.integers(0, 256, (*rng.integers(1, 4 * side.maximum + 2, 2), 3), "u1")
    )

    def invert(tile, weight):
        assert all(n <= side.maximum and n % multiple == 0 for n in tile.shape[:2])
        return 255 - tile

    assert torch.equal(NetworkStage(invert, side, side).run(frame, None, 0.0, 1.0)[0], 255 - frame)
