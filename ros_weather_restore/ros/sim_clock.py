"""Read /clock ten times a second. A simulator may send it a thousand times."""

import time
from typing import Any

from rclpy.callback_groups import CallbackGroup

# The time only stamps /diagnostics, once a second. Frames keep the camera's stamps.
PAUSE_S = 0.1


class SeldomCallbacks(CallbackGroup):
    """A group that the executor does not even wait on for a while after each callback."""

    def __init__(self) -> None:
        super().__init__()
        self._due = 0.0

    def can_execute(self, entity: Any) -> bool:
        return time.monotonic() >= self._due

    def beginning_execution(self, entity: Any) -> bool:
        return True

    def ending_execution(self, entity: Any) -> None:
        self._due = time.monotonic() + PAUSE_S
