"""Split a kernel's rows between threads."""

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

# Less work than this is done sooner than a thread wakes.
MIN_VALUES_PER_THREAD = 100_000


class RowThreads:
    """The calling thread and `threads` - 1 helpers."""

    def __init__(self, threads: int) -> None:
        self._threads, self._helpers = threads, ThreadPoolExecutor(max(1, threads - 1), "rows")

    def run(self, kernel: Callable[..., None], rows: int, values: int, *arguments: object) -> None:
        """Call `kernel(*arguments, first, end)` over all `rows`, which hold `values` numbers."""
        parts = max(1, min(self._threads, rows, values // MIN_VALUES_PER_THREAD))
        boundaries = [rows * part // parts for part in range(parts + 1)]
        own, *others = itertools.pairwise(boundaries)
        running = [self._helpers.submit(kernel, *arguments, *band) for band in others]
        kernel(*arguments, *own)
        for each in running:
            each.result()
