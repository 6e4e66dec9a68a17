"""Run a frame's stages as one piece of work, which a GPU replays as one CUDA graph."""

from collections.abc import Collection, Mapping
from typing import Any

from torch import Tensor

from ros_weather_restore.backends.base import Backend
from ros_weather_restore.stages.base import Stage, scalar


def can_record(stages: Collection[Stage], states: Mapping[Stage, Any]) -> bool:
    """Return whether there are stages, all recordable, and all past their first frame."""
    return bool(stages) and all(s.recordable and states.get(s) is not None for s in stages)


def run_recorded(
    backend: Backend,
    weights: Mapping[Stage, float],
    frame: Tensor,
    states: Mapping[Stage, Any],
    elapsed: float,
) -> tuple[Tensor, dict[Stage, Any]]:
    """Run each stage in turn, by its weight; return the frame and the new states."""
    stages = tuple(weights)

    def run(frame: Tensor, elapsed: Any, *others: Any) -> tuple[Tensor, ...]:
        new_states = []
        for stage, state, weight in zip(stages, others[::2], others[1::2], strict=True):
            frame, new_state = stage.run(frame, state, elapsed, weight)
            new_states.append(new_state)
        return frame, *new_states

    others = [each for s in stages for each in (states[s], scalar(weights[s], frame))]
    frame, *new_states = backend.together(stages, run, frame, scalar(elapsed, frame), *others)
    return frame, dict(zip(stages, new_states, strict=True))
