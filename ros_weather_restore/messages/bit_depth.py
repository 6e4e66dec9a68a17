"""Find how many bits of a 16-bit container a colour camera uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

DEPTHS = (10, 12, 14, 16)
# A frame is dark unless it reaches half of the 10-bit range, and averages this share of its depth's
# range. Linear sensor data is exposed for a mean of about 0.18.
LEAST_PEAK = 512
LEAST_MEAN = 1 / 16
# Every sample is a multiple of one of these when 10 or 8 bits were stretched to fill the container.
STRETCH_FACTORS = (64, 257)


class BitDepth:
    """One stream's significant bits: those `given`, or else the fewest that hold all its samples.

    A dark frame of a deep camera looks like a frame of a shallow one. So `bits` is 0 until a frame
    is bright enough to tell, and from then on it only rises.
    """

    def __init__(self, given: int = 0) -> None:
        self.given = self.bits = given
        self._peak = 0

    def observe(self, samples: NDArray[Any]) -> None:
        """Take in a frame's uint16 colour or Bayer samples, without alpha."""
        if self.given or self.bits == DEPTHS[-1]:
            return
        self._peak = max(self._peak, int(samples.max()))
        needed = next(bits for bits in DEPTHS if self._peak < 2**bits)
        if self.bits or needed == DEPTHS[-1] or self._is_bright(samples, needed):
            self.bits = needed

    @property
    def white(self) -> int:
        """The sample value of white. While the depth is unknown, a dark frame stays dark."""
        return 2 ** (self.bits or DEPTHS[-1]) - 1

    def _is_bright(self, samples: NDArray[Any], bits: int) -> bool:
        if self._peak < LEAST_PEAK or samples.mean() < LEAST_MEAN * 2**bits:
            return False
        return all(np.any(samples % factor) for factor in STRETCH_FACTORS)
