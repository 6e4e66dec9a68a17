"""The engine cache: an engine is read from disk, or built and verified by a child process."""

import atexit
import hashlib
import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from ros_weather_restore.backends.base import Compiler, Runner
from ros_weather_restore.backends.cache.pool import EnginePool
from ros_weather_restore.errors import BackendError
from ros_weather_restore.networks.weights import digest
from ros_weather_restore.system.paths import cache_folder

CHECKSUM_BYTES = hashlib.sha256().digest_size
# The folders whose code can end up in an engine.
COMPILED = ("backends", "imaging", "networks", "stages/methods")


@dataclass(frozen=True)
class BuildRequest:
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


def with_checksum(engine: bytes) -> bytes:
    """Return the content of an engine's file."""
    return hashlib.sha256(engine).digest() + engine


def _read(path: Path) -> bytes | None:
    """Return the engine, unless its file is missing or damaged."""
    content = path.read_bytes() if path.is_file() else b""
    engine = content[CHECKSUM_BYTES:]
    return engine if content == with_checksum(engine) else None


class EngineCache:
    """Loads a cached engine at once, and builds the others in the background, one at a time."""

    def __init__(self, may_build: bool, parallel: int = 1) -> None:
        """`parallel` is how many cameras the hardware can serve at the same time."""
        self._may_build, self._parallel = may_build, parallel
        self._child: subprocess.Popen[bytes] | None = None
        self._closed = False
        self._one_at_a_time, self._starting = threading.Lock(), threading.Lock()

    def fetch(self, request: BuildRequest) -> "Future[Runner]":
        """Return the engine's future, which fails with BackendError if there can be none."""
        future: Future[Runner] = Future()
        try:
            if (engine := _read(request.path())) is not None:
                future.set_result(EnginePool(request.compiler, engine, self._parallel))
            elif self._may_build:
                _BuildThread(self, self._build, request, weakref.ref(future)).start()
            else:
                raise BackendError("no engine is cached; run `weather-restore compile --size WxH`")
        except Exception as error:
            _fail(future, error)
        return future

    def close(self) -> None:
        """Stop compiling, now and later."""
        with self._starting:
            self._closed = True
            if self._child is not None:
                self._child.kill()
        for thread in _BuildThread.running():
            if thread.cache is self:
                thread.join()

    def _build(self, request: BuildRequest, wanted: "weakref.ref[Future[Runner]]") -> None:
        with self._one_at_a_time:
            if (future := wanted()) is None:
                return  # Every stream has moved on to other sizes.
            try:
                engine = self._run_builder(request)
                future.set_result(EnginePool(request.compiler, engine, self._parallel))
            except Exception as error:
                _fail(future, error)

    def _run_builder(self, request: BuildRequest) -> bytes:
        with self._starting:
            if self._closed:
                raise BackendError("the backend is closed")
            child = self._child = subprocess.Popen(
                [sys.executable, "-m", f"{__package__}.builder"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is the parent's to handle.
            )
        engine, errors = child.communicate(pickle.dumps(request))
        if child.returncode:
            lines = errors.decode(errors="replace").strip().splitlines()
            raise BackendError(f"compiling failed: {lines[-1] if lines else child.returncode}")
        return engine


def _fail(future: "Future[Runner]", error: Exception) -> None:
    """Compilers raise anything. Plain torch then serves, and `pending` gives this reason."""
    future.set_exception(BackendError(str(error).strip() or repr(error)))


class _BuildThread(threading.Thread):
    """A daemon, so that exit need not wait for a compiler."""

    def __init__(self, cache: EngineCache, target: Callable[..., None], *args: object) -> None:
        super().__init__(target=target, args=args, name="build", daemon=True)
        self.cache = cache

    @classmethod
    def running(cls) -> list["_BuildThread"]:
        return [each for each in threading.enumerate() if isinstance(each, cls) and each.is_alive()]


@atexit.register
def _stop_building() -> None:
    """End every daemon in good order: one that is inside torch at exit aborts the process."""
    for thread in _BuildThread.running():
        thread.cache.close()
