"""Count tracks by label and kind, and keep a crop of those that differ most."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ros_weather_restore.evaluation.detection.matching import Change
from ros_weather_restore.evaluation.detection.tracks import Track

SHOWN_ON_PAGE = 48


@dataclass(frozen=True, order=True)
class CroppedChange:
    """A change with its crop, ordered by size and then by earliness."""

    rank: tuple[float, int]
    change: Change = field(compare=False)
    place: str = field(compare=False)
    crop: bytes = field(compare=False)


class Tally:
    """On a stream it counts tracks. Stills have none, so there each box counts."""

    TITLES = (
        ("kept", "in both"),
        ("gained", "only restored"),
        ("lost", "only untouched"),
    )
    HEADER = ("label", *(title for _, title in TITLES))

    def __init__(self) -> None:
        self.frames = self.restored = 0
        self.stream = False
        self._counts: Counter[tuple[str, str]] = Counter()
        self._best: dict[tuple[int, str], CroppedChange] = {}
        self._heaps: dict[str, list[tuple[int, CroppedChange]]] = {"lost": [], "gained": []}

    @property
    def unit(self) -> str:
        """What is counted."""
        return "tracks that last" if self.stream else "boxes"

    def offer(self, track: Track, shown: CroppedChange) -> None:
        """Keep a crop if it is the track's largest change of its kind so far."""
        key = track.number, shown.change.kind
        self._best[key] = max(shown, self._best.get(key, shown))

    def count(self, track: Track) -> None:
        """Count a track that has ended."""
        self._counts[track.label, track.kind] += 1
        for kind, heap in self._heaps.items():
            shown = self._best.pop((track.number, kind), None)
            if shown and kind == track.kind:
                heapq.heappush(heap, (len(track.times[kind]), shown))
                if len(heap) > SHOWN_ON_PAGE:
                    heapq.heappop(heap)

    def largest(self, kind: str) -> list[tuple[int, CroppedChange]]:
        """Return tracks of a kind, each as its number of frames and a crop, the longest first."""
        return sorted(self._heaps[kind], reverse=True)

    def total(self, kind: str) -> int:
        """Return the count of a kind over all labels."""
        return sum(count for (_, each), count in self._counts.items() if each == kind)

    def rows(self) -> Iterator[tuple[str | int, ...]]:
        """Yield a row of `HEADER` for each label."""
        for label in sorted({label for label, kind in self._counts if kind != "brief"}):
            yield label, *(self._counts[label, kind] for kind, _ in self.TITLES)
