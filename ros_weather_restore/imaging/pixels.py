"""The type of a picture, and its largest size."""

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

MAX_SIDE = 8192
