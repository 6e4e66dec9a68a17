"""The steps that most published dehazers share. Maps are (N, C, H, W)."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.imaging import priors

PAPER_SIDE = 600
"""The long side of the pictures for which the papers give their window sizes."""
HAZIEST_FRACTION = 0.001  # As in He, Sun and Tang (2009).
FITTED_RADIUS = 12
"""The guided filter is fitted on a copy so small that its radius is at most this."""


def window(size: Sequence[int], radius: float) -> int:
    """Return a paper's radius, scaled to a picture of this (height, width)."""
    return max(1, round(radius * max(map(int, size)) / PAPER_SIDE))


def resized(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Resample bilinearly to (height, width)."""
    return F.interpolate(maps, list(size), mode="bilinear")


def shrunk(maps: Tensor, factor: float) -> Tensor:
    """Resample to 1 / `factor` of each side, and at least one pixel."""
    return resized(maps, [max(1, round(int(side) / factor)) for side in maps.shape[2:]])


def within(maps: Tensor, long_side: int) -> Tensor:
    """Shrink, if need be, so that no side is over `long_side`."""
    excess = max(map(int, maps.shape[2:])) / long_side
    return shrunk(maps, excess) if excess > 1 else maps


def guided_filter(guide: Tensor, source: Tensor, radius: int, epsilon: float) -> Tensor:
    """Give `source`, of any size, the edges and size of the one-channel `guide`.

    This is the fast form (He and Sun, 2015): the coefficients are fitted on a smaller copy.
    """
    coarseness = max(map(int, guide.shape[2:])) / max(map(int, source.shape[2:]))
    factor = max(1, radius / FITTED_RADIUS, coarseness)
    small = shrunk(guide, factor)
    slope, offset = priors.guided_coefficients(
        small, resized(source, small.shape[2:]), max(1, round(radius / factor)), epsilon
    )
    return resized(slope, guide.shape[2:]) * guide + resized(offset, guide.shape[2:])


def haziest_colour(hazy: Tensor, haziness: Tensor) -> Tensor:
    """Return the airlight (N, 3, 1, 1): the colour of the top 0.1% of the map `haziness`.

    The papers take the brightest of those pixels. Their mean does not flicker on video.
    """
    ranked = shrunk(haziness, 4)
    colours = resized(hazy, ranked.shape[2:]).flatten(2)
    count = max(1, int(HAZIEST_FRACTION * int(colours.shape[2])))
    places = ranked.flatten(2).topk(count).indices
    return colours.gather(2, places.expand(-1, 3, -1)).mean(2)[..., None, None]
