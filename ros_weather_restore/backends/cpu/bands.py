"""Share a kernel's rows between threads."""

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

# A smaller share of the work is done sooner than a thread wakes.
VALUES_A_THREAD = 100_000


class Bands:
    """The calling thread and `threads` - 1 helpers."""

    def __init__(self, threads: int) -> None:
        self._threads, self._helpers = threads, ThreadPoolExecutor(max(1, threads - 1), "bands")

    def run(self, kernel: Callable[..., None], rows: int, values: int, *shared: object) -> None:
        """Call `kernel(*shared, first, end)` over all `rows`, which hold `values` numbers."""
        parts = max(1, min(self._threads, rows, values // VALUES_A_THREAD))
        own, *others = itertools.pairwise(rows * k // parts for k in range(parts + 1))
        running = [self._helpers.submit(kernel, *shared, *band) for band in others]
        kernel(*shared, *own)
        for each in running:
            each.result()
