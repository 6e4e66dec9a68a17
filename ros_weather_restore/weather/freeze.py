"""Notice a camera that has frozen, and sends one picture again and again."""

from typing import Any

import numpy as np

# Every 251st byte: a prime, so that all columns and channels are among them.
STRIDE = 251


class FreezeDetector:
    """A live sensor's noise changes some of the sampled bytes from each frame to the next."""

    def __init__(self, after_seconds: float) -> None:
        self._after_seconds = after_seconds
        self._sample = b""
        self._changed = 0.0

    def is_frozen(self, data: Any, now: float) -> bool:
        """Take a message's bytes or a contiguous array, which arrived at `now` seconds."""
        sample = np.frombuffer(data, np.uint8)[::STRIDE].tobytes()
        if sample != self._sample:
            self._sample, self._changed = sample, now
        return now - self._changed >= self._after_seconds
