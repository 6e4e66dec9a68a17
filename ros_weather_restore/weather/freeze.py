"""Notice a camera that has frozen, and sends one picture again and again."""

from typing import Any

import numpy as np

# Every 251st byte: a prime, so that all columns and channels are among them.
STRIDE = 251
FROZEN_AFTER_S = 3.0
# Pictures that differ by this many grey levels, on average, are taken for two scenes.
NEW_SCENE = 28


class FreezeDetector:
    """A live sensor's noise changes some of the sampled bytes from each frame to the next."""

    def __init__(self) -> None:
        self.began_scene = True
        """The picture is the first, or nothing like the one before it."""
        self._sample = np.empty(0, np.int16)
        self._changed = 0.0

    def stood_for(self, data: Any, now: float) -> float:
        """Take a message's bytes or a contiguous array; return the seconds since it changed."""
        last, self._sample = self._sample, np.frombuffer(data, np.uint8)[::STRIDE].astype(np.int16)
        if not np.array_equal(last, self._sample):
            self._changed = now
            resized = last.shape != self._sample.shape
            self.began_scene = resized or float(np.abs(self._sample - last).mean()) > NEW_SCENE
        return now - self._changed
