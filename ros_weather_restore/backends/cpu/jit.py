"""How Numba compiles the CPU's kernels, and where it keeps them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ros_weather_restore.system.extras import hidden
from ros_weather_restore.system.paths import cache_folder

# Numba's import fails beside a `coverage` older than 7.6.1, such as the one that colcon brings.
with hidden("coverage"):
    import numba

Floats = NDArray[np.float32]
f32 = np.float32
# Beside the other engines, so that keeping one folder keeps them all.
config: Any = numba.config
config.CACHE_DIR = config.CACHE_DIR or str(cache_folder() / "numba")
njit: Any = numba.njit
kernel = njit(nogil=True, fastmath=True, error_model="numpy", cache=True)
