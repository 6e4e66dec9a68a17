"""The child process: a BuildRequest comes on standard input, and its engine goes to the output."""

import os
import pickle
import sys
import threading
import time

import torch

NICENESS = 10  # Frames come first.


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def main() -> None:
    """Serve one request."""
    answer = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Compilers print.
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    os.nice(NICENESS)
    torch.set_num_threads(1)
    engine, _ = pickle.load(sys.stdin.buffer).build()
    with answer:
        answer.write(engine)


if __name__ == "__main__":
    main()
