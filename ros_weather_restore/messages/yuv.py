"""The matrices between RGB and the YUV of BT.601 and BT.709, in limited and in full range."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The shares of red and of blue in luma.
LUMA_WEIGHTS = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}


class YuvColours(NamedTuple):
    """What a YUV picture's numbers mean. The matrices are (3, 4), for `cv2.transform`."""

    matrix: str = "bt601"
    full_range: bool = False

    def from_rgb(self) -> NDArray[np.float64]:
        """Return the matrix from 8-bit RGB to 8-bit YUV."""
        red, blue = LUMA_WEIGHTS[self.matrix]
        luma = np.array([red, 1 - red - blue, blue])
        blue_difference = ((0, 0, 1) - luma) / (2 * (1 - blue))
        red_difference = ((1, 0, 0) - luma) / (2 * (1 - red))
        black, luma_span, chroma_span = (0, 255, 255) if self.full_range else (16, 219, 224)
        return np.array(
            [
                [*(luma * luma_span / 255), black],
                [*(blue_difference * chroma_span / 255), 128],
                [*(red_difference * chroma_span / 255), 128],
            ]
        )

    def to_rgb(self) -> NDArray[np.float64]:
        """Return the inverse of `from_rgb`."""
        return np.linalg.inv(np.vstack([self.from_rgb(), (0, 0, 0, 1)]))[:3]
