"""Take an even spread of a recording's frames, in bounded memory."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """Return at most `most` of the items, evenly spaced."""
    count = min(most, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


def thin(items: Iterable[Item], most: int) -> list[Item]:
    """Return every 1st, 2nd, 4th... item: the first step that leaves at most `most`."""
    kept: list[Item] = []
    step = 1
    for index, item in enumerate(items):
        if index % step == 0:
            kept.append(item)
        if len(kept) > most:
            kept, step = kept[::2], 2 * step
    return kept
