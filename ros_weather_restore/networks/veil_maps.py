"""What the dehazer estimates: ten maps at thumbnail size, in one tensor as engines pass it on."""

from torch import Tensor

THUMBNAIL = (96, 128)

# The first channel of each. VeilMaps says what they are; only the CPU's kernel needs the numbers.
APPLIED, SLOPE, GUIDE, AIRLIGHT, TONE, TRANSMISSION = 0, 1, 2, 3, 6, 9
MAP_CHANNELS = 10


class VeilMaps:
    """Named views of (N, MAP_CHANNELS, *THUMBNAIL), in the order of its channels."""

    def __init__(self, maps: Tensor) -> None:
        self.applied = maps.narrow(1, APPLIED, 1)
        """The t that is undone: more than the true t where only noise would come back."""
        self.slope = maps.narrow(1, SLOPE, 1)
        """How that t follows the frame's luminance inside one thumbnail pixel."""
        self.guide = maps.narrow(1, GUIDE, 1)
        """The thumbnail's luminance."""
        self.airlight = maps.narrow(1, AIRLIGHT, 3)
        """The veil's colour. It is a map, since fog glows unevenly."""
        self.tone = maps.narrow(1, TONE, 3)
        """The exposure and white balance after the law: the same three gains everywhere."""
        self.transmission = maps.narrow(1, TRANSMISSION, 1)
        """The true t."""

    @property
    def gains(self) -> Tensor:
        """The tone as (N, 3, 1, 1)."""
        return self.tone[:, :, :1, :1]
