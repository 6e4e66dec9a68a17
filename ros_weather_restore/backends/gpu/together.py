"""Run several modules, and the work between them, as one CUDA graph."""

from collections.abc import Hashable

import torch
from torch import Tensor

from ros_weather_restore.backends.gpu.replay import Function, Replay
from ros_weather_restore.backends.session import Session


class Together:
    """One stream's recordings of one set of stages."""

    def __init__(self) -> None:
        self._replay = Replay()
        self._used_torch: dict[Hashable, bool] = {}

    def __call__(
        self, session: Session, function: Function, inputs: tuple[Tensor, ...]
    ) -> tuple[Tensor, ...]:
        """Return new tensors. An engine that becomes ready calls for a new recording."""
        variant = (inputs[0].shape, frozenset(session.pending))
        earlier = session.finite
        # A recording keeps its function alive, and so these, whose memory it uses.
        engines: list[object] = []

        def checked(*given: Tensor) -> tuple[Tensor, ...]:
            session.finite, session.recorded_engines = None, engines
            try:
                outputs = function(*given)
                self._used_torch[variant] = None in engines
            finally:
                session.recorded_engines = None
            assert session.finite is not None
            return *outputs, session.finite

        with torch.inference_mode():
            *outputs, finite = self._replay(checked, variant, inputs)
            session.finite = finite.clone() if earlier is None else earlier & finite
            session.used_torch |= self._used_torch[variant]
            return tuple(each.clone() for each in outputs)
