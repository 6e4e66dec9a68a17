"""How much of the scene can be made out on a stream, and whether that is too little to use."""

from typing import NamedTuple

# A frame is usable while this share of the scene shows a trace. To be usable again, a stream
# needs half as much again. No clear validation photo comes near it, and 1% of those of fog do.
LEAST_TRACE = 0.1
RECOVERY = 1.5
# These only choose which cause is named.
DARK_BELOW = 0.12
FOG_ABOVE = 0.75
TOO_DARK = "the scene is too dark to see in"
TOO_DENSE = "the fog is too dense to see in"
TOO_BLURRED = "the lens is fogged, covered or out of focus"


class Sight(NamedTuple):
    """One output of networks.visibility.VisibilityEstimator; all in [0, 1]."""

    visible: float
    trace: float
    veil: float
    brightness: float

    @property
    def cloud(self) -> float:
        """The share of the scene that is hidden by a veil, while some of the rest shows."""
        return min(1 - self.visible, self.veil) if self.trace >= LEAST_TRACE else 0.0


class SightTracker:
    """Sight is lost at once and recovers gradually, so that an error is on the safe side."""

    def __init__(self) -> None:
        self.visibility = self.veil = 0.0
        self.unusable = ""
        self._trace = 0.0

    def observe(self, sight: Sight, share: float) -> None:
        """Move `share` of the way to a new reading."""
        self.veil += share * (sight.veil - self.veil)
        self._trace = _slowly_up(self._trace, sight.trace, share)
        needed = LEAST_TRACE * RECOVERY if self.unusable else LEAST_TRACE
        self.unusable = _cause(sight) if self._trace < needed else ""
        self.visibility = (
            0.0 if self.unusable else _slowly_up(self.visibility, sight.visible, share)
        )


def _slowly_up(old: float, new: float, share: float) -> float:
    return min(new, old + share * (new - old))


def _cause(sight: Sight) -> str:
    if sight.brightness < DARK_BELOW:
        return TOO_DARK
    return TOO_DENSE if sight.veil > FOG_ABOVE else TOO_BLURRED
