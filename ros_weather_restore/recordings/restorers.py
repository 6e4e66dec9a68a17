"""A Restorer for each camera of a recording."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from ros_weather_restore.errors import BackendError, StageError
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.frames import Frame, OnError
from ros_weather_restore.recordings.steps import Outcome
from ros_weather_restore.result import Result

if TYPE_CHECKING:
    from ros_weather_restore.restorer import Restorer


class CameraRestorers:
    """Restores the frames of any number of cameras, each with its own Restorer and history."""

    def __init__(self, restorer: "Restorer", on_error: OnError) -> None:
        self._first, self._on_error = restorer, on_error
        self._restorers: dict[str, Restorer] = {}
        self._prepared: set[tuple[str, int, int]] = set()

    def __call__(self, frame: Frame) -> Outcome:
        """Restore a frame. If a stage fails on it, it is reported and kept as it is."""
        if frame.skipped:
            return Outcome(frame, Result.unmeasured(frame.rgb, frame.skipped), 0.0)
        restorer = self._restorer_for(frame)
        began = time.perf_counter()
        try:
            result = restorer(frame.rgb, stamp=frame.stamp)
        except StageError as error:
            self._on_error(MediaError(f"{frame.place} is kept as it was: {error}"))
            return Outcome(frame, Result.unmeasured(frame.rgb, str(error)), 0.0, failed=True)
        return Outcome(frame, result, 1000 * (time.perf_counter() - began))

    def close(self) -> None:
        """Close the Restorers made here, which are all but the one given."""
        for restorer in self._restorers.values():
            if restorer is not self._first:
                restorer.close()

    def _restorer_for(self, frame: Frame) -> "Restorer":
        if frame.topic not in self._restorers:
            first = self._first
            new = type(first)(**first.settings.as_dict()) if self._restorers else first
            self._restorers[frame.topic] = new
        restorer = self._restorers[frame.topic]
        height, width = frame.rgb.shape[:2]
        if frame.stamp is not None and (frame.topic, width, height) not in self._prepared:
            self._prepared.add((frame.topic, width, height))
            # Without its engines the Restorer is only slower, and `pending` says why.
            with suppress(BackendError, StageError):
                restorer.prepare(width, height)
        return restorer
