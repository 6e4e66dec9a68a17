"""The engine cache: an engine is read from disk, or built and verified in the background."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import weakref
from concurrent.futures import Future
from pathlib import Path

from ros_weather_restore.backends.base import Runner
from ros_weather_restore.backends.cache.pool import EnginePool
from ros_weather_restore.backends.cache.request import BuildRequest
from ros_weather_restore.backends.cache.store import read_engine, write_engine
from ros_weather_restore.errors import BackendError


class EngineCache:
    """Loads a cached engine at once, and builds the others in the background.

    A build from a portable form is quick, and runs on a thread. Any other takes seconds to minutes
    and may crash, so those run in a child process, one at a time.
    """

    def __init__(self, may_build: bool, parallel: int = 1) -> None:
        """`parallel` is how many cameras the hardware can serve at the same time."""
        self._may_build, self._parallel = may_build, parallel
        self._child: subprocess.Popen[bytes] | None = None
        self._closed = False
        self._starting = threading.Lock()
        self._child_turns = threading.Semaphore(1)
        self._thread_turns = threading.Semaphore(len(os.sched_getaffinity(0)))

    def fetch(self, request: BuildRequest) -> "Future[Runner]":
        """Return the engine's future, which fails with BackendError if there can be none."""
        future: Future[Runner] = Future()
        try:
            path = request.path()
            if (engine := read_engine(path)) is not None:
                first = request.compiler.open(engine)
                future.set_result(EnginePool(request.compiler, engine, self._parallel, first))
            elif self._may_build:
                _BuildThread(self, request, path, future).start()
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

    def _build(self, job: "_BuildThread") -> None:
        with self._thread_turns if job.is_quick else self._child_turns:
            if (future := job.wanted()) is None:
                return  # Every stream has moved on to other sizes.
            try:
                self._require_open()
                request = job.request
                engine, first = request.build() if job.is_quick else self._build_in_child(request)
                write_engine(job.path, engine)
                future.set_result(EnginePool(request.compiler, engine, self._parallel, first))
            except Exception as error:
                _fail(future, error)

    def _build_in_child(self, request: BuildRequest) -> tuple[bytes, Runner]:
        with self._starting:
            self._require_open()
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
        return engine, request.compiler.open(engine)

    def _require_open(self) -> None:
        if self._closed:
            raise BackendError("the backend is closed")


def _fail(future: "Future[Runner]", error: Exception) -> None:
    """Compilers raise anything. Plain torch then serves, and `pending` gives this reason."""
    future.set_exception(BackendError(str(error).strip() or repr(error)))


class _BuildThread(threading.Thread):
    """One build. A daemon, so that exit need not wait for a slow compiler."""

    def __init__(
        self, cache: EngineCache, request: BuildRequest, path: Path, future: "Future[Runner]"
    ) -> None:
        super().__init__(target=cache._build, args=(self,), name="build", daemon=True)
        self.cache, self.request, self.path = cache, request, path
        self.wanted = weakref.ref(future)
        self.is_quick = request.compiler.has_portable_form(request.module)

    @classmethod
    def running(cls) -> list["_BuildThread"]:
        return [each for each in threading.enumerate() if isinstance(each, cls) and each.is_alive()]


@atexit.register
def _stop_building() -> None:
    """End every daemon in good order: one that is inside torch at exit aborts the process."""
    for thread in _BuildThread.running():
        thread.cache.close()


def finish_quick_builds() -> None:
    """Wait for the builds that run inside this process."""
    for thread in _BuildThread.running():
        if thread.is_quick:
            thread.join()
