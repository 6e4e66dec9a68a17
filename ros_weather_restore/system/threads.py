"""A process's cores, and the thread counts of torch and OpenCV, which hold for all of it."""

import os


def usable_cores() -> int:
    """Return the number of cores that this process may run on."""
    return len(os.sched_getaffinity(0))


def limit_threads(threads: int) -> None:
    """Bound both libraries. Our programs do this; a Restorer in somebody else's does not."""
    # Not at the top, since torch takes seconds to import.
    import cv2
    import torch

    threads = min(threads, usable_cores())
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
