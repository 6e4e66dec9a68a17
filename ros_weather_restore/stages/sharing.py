"""Give Restorers with the same settings the same loaded networks."""

import os
import threading
from collections.abc import Hashable, Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

import torch

from ros_weather_restore.backends import open_backend
from ros_weather_restore.errors import BackendError
from ros_weather_restore.result import KINDS
from ros_weather_restore.settings import Settings
from ros_weather_restore.stages.network_set import NetworkSet
from ros_weather_restore.system.paths import cache_folder

# Each open lease, with what its networks were loaded from. A set goes when its last lease does.
_leases: "WeakKeyDictionary[NetworkLease, Hashable]" = WeakKeyDictionary()
_lock = threading.Lock()
_FIRST_PID = os.getpid()
# In a forked child, the parent's sets. Freeing one would wait for threads that the child lacks.
_inherited: list[NetworkSet] = []


class NetworkLease:
    """One Restorer's use of the networks on the first of `backends` that is available.

    `passed_over` says why not those before it, and `fallbacks` are those after it.
    """

    networks: NetworkSet

    def __init__(self, settings: Settings, backends: Sequence[str]) -> None:
        self.passed_over: list[str] = []
        self._pid = os.getpid()
        if os.getpid() != _FIRST_PID:
            torch.set_num_threads(1)  # OpenMP would wait for the parent's threads.
        for index, name in enumerate(backends):
            try:
                self._share_or_load(settings, name)
            except BackendError as error:
                self.passed_over.append(f"{name} is not available: {error}")
            else:
                self.backend_name, self.fallbacks = name, backends[index + 1 :]
                return
        raise BackendError(f"backend: {self.passed_over[-1]}. Use `auto` or `cpu`.")

    @property
    def inherited(self) -> bool:
        """Whether this is a forked child, in which these networks cannot run."""
        return self._pid != os.getpid()

    def close(self) -> None:
        """Stop any compiling, unless another Restorer still uses these networks."""
        with _lock:
            source = _leases.pop(self, None)
            last = source is not None and source not in _leases.values()
        if last:
            self.networks.backend.close()

    def _share_or_load(self, settings: Settings, backend: str) -> None:
        source = _fingerprint(settings.changed(backend=backend))
        with _lock:
            shared = [lease.networks for lease, other in _leases.items() if other == source]
            if shared:
                self.networks = shared[0]
            else:
                opened = open_backend(backend, settings.threads, settings.build_engines)
                self.networks = NetworkSet(settings, opened)
            _leases[self] = source


def _fingerprint(settings: Settings) -> Hashable:
    """Return all that loading depends on. It changes when one of the user's files is replaced."""
    fixed = [getattr(settings, each.name) for each in Settings.options() if not each.live]
    files = [Path(getattr(settings, f"{kind}_method")).expanduser() for kind in KINDS]
    if settings.models:
        files += sorted(Path(settings.models).expanduser().glob("*.safetensors"))
    stats = [file.stat() for file in files if file.is_file()]
    return *fixed, cache_folder(), *((each.st_ino, each.st_mtime_ns) for each in stats)


def _after_fork() -> None:
    global _lock
    _lock = threading.Lock()
    _inherited.extend(lease.networks for lease in _leases)
    _leases.clear()


os.register_at_fork(after_in_child=_after_fork)
