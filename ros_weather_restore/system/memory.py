"""The memory of processes that move many large frames: the allocator's settings, and a gauge."""

import ctypes
import re
from pathlib import Path

# The parameter numbers of mallopt, from glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def keep_frame_memory() -> None:
    """Have glibc reuse freed frames, instead of mapping and faulting in each copy anew."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # Above a 4K frame, of 25 MB.
    libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
    libc.mallopt(_M_ARENA_MAX, 1)


def release_spare_memory() -> None:
    """Return freed memory to the system, after work that needed far more than a frame does."""
    ctypes.CDLL(None).malloc_trim(0)


def resident_mb(pid: int, *, peak: bool) -> float:
    """Return resident memory, shared segments included, or NaN if the kernel hides it."""
    field = "VmHWM" if peak else "VmRSS"
    found = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else float("nan")
