"""The thread counts of torch and OpenCV, which hold for a whole process."""

import os


def limit_threads(threads: int) -> None:
    """Bound both libraries. Our programs do this; a Restorer in somebody else's does not."""
    # Not at the top, since torch takes seconds to import.
    import cv2
    import torch

    threads = min(threads, os.cpu_count() or 1)
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
