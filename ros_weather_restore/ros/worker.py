"""The Restorer on a thread of its own, so that loading or a hung stage never holds up a frame."""

import contextlib
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ros_weather_restore.errors import StageError
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.result import Result
from ros_weather_restore.settings import ALLOWED_STAGES, Settings
from ros_weather_restore.system.memory import release_spare_memory
from ros_weather_restore.system.threads import limit_threads

if TYPE_CHECKING:
    from ros_weather_restore.restorer import Restorer

CLOSE_TIMEOUT_S = 0.8  # Well within the 2 s in which the node must exit on a signal.
SETTLED_AFTER_FRAMES = 10


class Reading(NamedTuple):
    """A result, and the monotonic time at which its frame arrived."""

    result: Result
    arrived: float


class Worker:
    """Loads a Restorer and runs one frame at a time. Assign `settings` to change them live."""

    _restorer: "Restorer"

    def __init__(self, settings: Settings) -> None:
        self.settings = self._applied = settings
        self.latest: Reading | None = None
        self._facts: dict[str, Any] = {}
        self._work: object = None
        self._frames_of_work = 0
        self._settled: deque[object] = deque(maxlen=32)
        self._thread = ThreadPoolExecutor(1, "restorer")
        self._since = time.monotonic()
        self.loading = self._thread.submit(self._load)
        self.job: Future[Any] = self.loading

    @property
    def ready(self) -> bool:
        """Whether the models have loaded."""
        return self.loading.done() and self.loading.exception() is None

    @property
    def pending(self) -> dict[str, str]:
        """The Restorer's `pending`, as it is now: a frame may be waiting for an engine."""
        return self._restorer.pending if self.ready else {}

    @property
    def facts(self) -> dict[str, Any]:
        """What is running, once the models have loaded."""
        pending = "; ".join(map(": ".join, self.pending.items()))
        return {**self._facts, "pending": pending} if self.ready else {}

    def busy_for(self) -> float:
        """Return the seconds that the current job has taken so far, or 0 if there is none."""
        return 0.0 if self.job.done() else time.monotonic() - self._since

    def submit(self, rgb: Pixels, stamp: float, arrived: float, *, restore: bool) -> Future[Result]:
        """Start on a frame. Call it only when ready and not busy."""
        self._since = time.monotonic()
        self.job = self._thread.submit(self._run, rgb, stamp, arrived, restore)
        return self.job

    def close(self) -> None:
        """Release the Restorer, waiting only briefly in case a stage hangs."""
        closing = self._thread.submit(lambda: self._restorer.close())
        if self.ready:
            wait([closing], CLOSE_TIMEOUT_S)
        self._thread.shutdown(wait=False)

    def _load(self) -> None:
        # Importing torch takes seconds, in which frames already pass through.
        from ros_weather_restore.restorer import Restorer

        limit_threads(self._applied.threads)
        self._restorer = Restorer(**self._applied.as_dict())
        if self._restorer.backend == "cpu":
            self._warm_up()
        self._note_facts()

    def _warm_up(self) -> None:
        """Load the engines that suit any frame size now, rather than on entering the first rain."""
        from ros_weather_restore.networks.precipitation import FRAMES
        from ros_weather_restore.restorer import Restorer

        settings = self._applied
        noise = np.random.default_rng(0).integers(64, 256, (128, 128, 3), np.uint8)
        # It shares the networks, and keeps this frame size out of the stream's `pending`.
        twin = Restorer(**settings.as_dict())
        with contextlib.closing(twin), contextlib.suppress(StageError):  # The stream reports it.
            for _ in range(FRAMES):
                twin(noise, stamp=0.0, restore=False)
            for kind in ALLOWED_STAGES[settings.weather]:
                if getattr(settings, f"{kind}_method") == "default":
                    for _ in range(2):  # Only the second has a state to smooth.
                        twin.run_stage(kind, noise, stamp=0.0)

    def _run(self, rgb: Pixels, stamp: float, arrived: float, restore: bool) -> Result:
        try:
            if (wanted := self.settings) is not self._applied:
                live = [each.name for each in Settings.options() if each.live]
                self._restorer.update(**{name: getattr(wanted, name) for name in live})
                self._applied = wanted
            result = self._restorer(rgb, stamp=stamp, restore=restore)
            self.latest = Reading(result, arrived)
            self._release_memory_once_settled((rgb.shape, result.applied, self.pending))
            return result
        except Exception:
            self.latest = None
            raise
        finally:
            self._note_facts()

    def _release_memory_once_settled(self, work: object) -> None:
        """Once a new kind of work has settled, give back what its start needed.

        Work that comes back keeps its memory, since getting that anew can take longer than a frame.
        """
        self._frames_of_work = self._frames_of_work + 1 if work == self._work else 0
        self._work = work
        if self._frames_of_work == SETTLED_AFTER_FRAMES and work not in self._settled:
            self._settled.append(work)
            release_spare_memory()

    def _note_facts(self) -> None:
        # A snapshot, since only this thread may touch the Restorer.
        self._facts = {
            "backend": self._restorer.backend,
            "backend_reason": self._restorer.backend_reason,
            "weights": dict(self._restorer.weight_hashes),
        }
