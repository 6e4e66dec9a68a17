"""One running time for MPEG streams that were joined end to end, each with a clock of its own."""

from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import av

Packet: TypeAlias = "av.Packet[Any]"

# FFmpeg reads a long step back as the wrap of the 33-bit clock, and so as a leap of about a day.
LONGEST_GAP_SECONDS = 3600


class Timeline:
    """Shifts each part to follow the one before, and its sound along with its picture."""

    def __init__(self, video_index: int) -> None:
        self._video_index = video_index
        # Of the part before, and of the present one. All times here are seconds.
        self._offsets = [Fraction(0), Fraction(0)]
        self._end = Fraction(0)
        self._last_starts: dict[int, Fraction] = {}
        self._last_ends: dict[int, Fraction] = {}

    def place(self, packet: Packet) -> bool:
        """Correct the packet's times, and return whether the picture's clock restarts with it."""
        if packet.dts is None:
            return False
        index, unit = packet.stream_index, packet.time_base
        decoded = packet.dts * unit
        shown = decoded if packet.pts is None else packet.pts * unit
        last = self._last_starts.get(index)
        restarts = False
        if index == self._video_index:
            step = 0 if last is None else decoded + self._offsets[1] - last
            restarts = not 0 <= step < LONGEST_GAP_SECONDS
            if restarts:
                self._offsets = [self._offsets[1], self._end - shown]
            offset, in_order = self._offsets[1], True
        else:
            # Around a join, the packets of both parts come mixed.
            now = self._last_starts.get(self._video_index, decoded)
            offset = min(self._offsets, key=lambda each: abs(decoded + each - now))
            in_order = last is None or 0 <= decoded + offset - last < LONGEST_GAP_SECONDS
            if not in_order:
                offset = self._last_ends[index] - decoded

        self._last_starts[index] = decoded + offset
        self._last_ends[index] = shown + offset + (packet.duration or 0) * unit
        if in_order and packet.stream and packet.stream.type in ("video", "audio"):
            self._end = max(self._end, self._last_ends[index])
        shift(packet, offset)
        return restarts


def shift(packet: Packet, seconds: Fraction) -> None:
    """Make a packet later by `seconds`."""
    ticks = round(seconds / packet.time_base)
    if packet.pts is not None:
        packet.pts += ticks
    if packet.dts is not None:
        packet.dts += ticks
