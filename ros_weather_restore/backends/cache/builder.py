"""The child process: read a BuildRequest from standard input; build, verify and store its engine.

The engine also goes to standard output, so a cache that cannot be written only costs time.
"""

import contextlib
import os
import pickle
import sys
import threading
import time

import torch

from ros_weather_restore.backends.cache.engines import BuildRequest, with_checksum
from ros_weather_restore.backends.reference import probes, trait, verify
from ros_weather_restore.networks.base import to_bytes
from ros_weather_restore.system.paths import write_whole

NICENESS = 10  # Frames come first.


def build(request: BuildRequest) -> bytes:
    """Return the request's engine, once its output has matched the reference."""
    compiler, module, inputs = request.compiler, request.module, probes(request.inputs)
    engine = compiler.build(module, inputs, request.any_size)
    output = compiler.open(engine)(*(each.to(compiler.device) for each in inputs))
    verify(module, inputs, to_bytes(output.float()) if trait(module, "returns_frame") else output)
    return engine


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
    request = pickle.load(sys.stdin.buffer)
    path = request.path()
    engine = build(request)
    with contextlib.suppress(OSError):
        write_whole(path, with_checksum(engine))
    with answer:
        answer.write(engine)


if __name__ == "__main__":
    main()
