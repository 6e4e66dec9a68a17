"""A video's SMPTE timecode, such as 01:02:03:04, or 01:02:03;04 with dropped frame numbers."""

import re
from fractions import Fraction

_TIMECODE = re.compile(r"(\d+):(\d+):(\d+)([:;.])(\d+)")


def advanced(timecode: str, seconds: float, rate: Fraction) -> str:
    """Return the timecode of the frame `seconds` later. Any other text is returned as it is."""
    found = _TIMECODE.fullmatch(timecode)
    nominal = round(rate)
    if not (found and seconds and nominal):
        return timecode
    hours, minutes, whole_seconds, frames = (int(found[group]) for group in (1, 2, 3, 5))
    separator = found[4]
    # Drop-frame timecode skips 2 numbers in 30 at the start of each minute, except every tenth.
    dropped = 0 if separator == ":" else nominal // 15

    def first_frame_of(minute: int) -> int:
        """Return the count of frames that number 0 of this minute has, or would have."""
        return minute * 60 * nominal - dropped * (minute - minute // 10)

    count = first_frame_of(60 * hours + minutes) + whole_seconds * nominal + frames
    count += round(seconds * rate)
    minute = count // (60 * nominal)
    while count >= first_frame_of(minute) + 60 * nominal:
        minute += 1
    whole_seconds, frames = divmod(count - first_frame_of(minute), nominal)
    return f"{minute // 60 % 24:02}:{minute % 60:02}:{whole_seconds:02}{separator}{frames:02}"
