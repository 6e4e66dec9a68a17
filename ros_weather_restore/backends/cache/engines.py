"""The engine cache: found on disk, or built and verified by a child process."""

import atexit
import concurrent.futures
import hashlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from ros_weather_restore.backends.base import Compiler, Runner
from ros_weather_restore.errors import BackendError
from ros_weather_restore.networks.weights import digest
from ros_weather_restore.system.paths import cache_folder

CHECKSUM_BYTES = 32
# The folders whose code can end up in an engine.
COMPILED = ("backends", "imaging", "networks", "stages/methods")


@dataclass(frozen=True)
class Order:
    """One engine: for the shapes of `inputs`, or with `any_size` for every frame size."""

    compiler: Compiler
    module: nn.Module
    inputs: Sequence[Tensor]
    any_size: bool

    def path(self) -> Path:
        """Return the engine's file, named by everything that went into it."""
        package = Path(__file__).parents[2]
        code = [file for folder in COMPILED for file in sorted((package / folder).rglob("*.py"))]
        shapes = "any" if self.any_size else [(each.shape, each.dtype) for each in self.inputs]
        facts = [self.compiler.identity(), torch.__version__, self.module, shapes]
        key = hashlib.sha256(f"{facts} {digest(self.module.state_dict())}".encode())
        for source in code:
            key.update(source.read_bytes())
        return cache_folder() / f"{type(self.module).__name__}-{key.hexdigest()[:32]}.engine"


def sealed(engine: bytes) -> bytes:
    """Put a checksum in front."""
    return hashlib.sha256(engine).digest() + engine


def _read(path: Path) -> bytes | None:
    """Return the engine, unless its file is missing or damaged."""
    content = path.read_bytes() if path.is_file() else b""
    return content[CHECKSUM_BYTES:] if content == sealed(content[CHECKSUM_BYTES:]) else None


class Engines:
    """Fetches engines one at a time on a thread of its own, so that no frame has to wait."""

    def __init__(self, may_build: bool) -> None:
        self._may_build = may_build
        self._orders: queue.SimpleQueue[tuple[Order, Future[Runner]] | None] = queue.SimpleQueue()
        self._child: subprocess.Popen[bytes] | None = None
        self._closed, self._starting = False, threading.Lock()
        self._thread = threading.Thread(target=self._work, name="engines", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def request(self, order: Order) -> "Future[Runner]":
        """Return at once; the future fails with BackendError if there can be no engine."""
        future: Future[Runner] = Future()
        if self._closed:
            future.set_exception(BackendError("the backend is closed"))
        else:
            self._orders.put((order, future))
        return future

    def wait_unless_building(self, future: "Future[Runner]") -> None:
        """Wait for an engine that only has to be loaded."""
        while self._child is None and not future.done():
            concurrent.futures.wait([future], timeout=0.005)

    def close(self, wait: bool = True) -> None:
        """End the child and the thread."""
        with self._starting:
            self._closed = True
            if self._child is not None:
                self._child.kill()
        self._orders.put(None)
        atexit.unregister(self.close)
        if wait:
            self._thread.join()

    def _work(self) -> None:
        for order, future in iter(self._orders.get, None):
            try:
                if future.set_running_or_notify_cancel():
                    future.set_result(self._fetch(order))
            except Exception as error:  # Compilers raise anything; plain torch serves instead.
                future.set_exception(BackendError(str(error).strip() or repr(error)))

    def _fetch(self, order: Order) -> Runner:
        if self._closed:
            raise BackendError("the backend is closed")
        engine = _read(order.path())
        if engine is None:
            if not self._may_build:
                raise BackendError("no engine is cached; run `weather-restore compile --size WxH`")
            engine = self._build(order)
        return order.compiler.open(engine)

    def _build(self, order: Order) -> bytes:
        command = [sys.executable, "-m", f"{__package__}.builder"]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        pipe = subprocess.PIPE
        with self._starting:
            if self._closed:
                raise BackendError("the backend is closed")
            child = self._child = subprocess.Popen(
                command,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                env=environment,
                start_new_session=True,  # Ctrl-C is the parent's to handle.
            )
        engine, errors = child.communicate(pickle.dumps(order))
        with self._starting:
            self._child = None
        if child.returncode:
            lines = errors.decode(errors="replace").strip().splitlines()
            raise BackendError(f"compiling failed: {lines[-1] if lines else child.returncode}")
        return engine
