"""Find what is missing from a video file. FFmpeg reads on past most damage without a word."""

import math
from array import array
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ros_weather_restore.messages.annex_b import FrameNumbers, PacketHeaders
from ros_weather_restore.recordings.frames import Stretch
from ros_weather_restore.recordings.video.timeline import Packet

if TYPE_CHECKING:
    from ros_weather_restore.recordings.video.reader import Video

# FFmpeg's names of the containers that are told apart here.
MATROSKA, AVI, MP4, TRANSPORT_STREAM = "matroska", "avi", "mov", "mpegts"
STATE_THEIR_DURATION = (MATROSKA, "flv", "asf")
# These have no index to check against, so only a gap in their frames' times shows a hole.
STREAMED = (TRANSPORT_STREAM, "mpeg", "flv", "asf")

# A step of more than this many frames leaves room for another.
GAP_FRAMES = 1.5
# A stream is steady if this share of its steps is within this share of the usual one.
STEADY_SHARE, STEADY_TOLERANCE = 0.8, 0.1
# A stated duration may exceed the packets' by the last frame's length, and by a packet of sound.
SOUND_PACKET_SECONDS = 0.13
# The headers between two Matroska blocks take some tens of bytes.
MOST_BYTES_BETWEEN_BLOCKS = 128
MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
# A transport packet begins with this byte, this far from its end, without or with error correction.
SYNC_BYTE, TRANSPORT_PACKET_BYTES = b"\x47", (188, 204)
# More than padding explains: there the stream is damaged, or goes on under another number.
MOST_UNREAD_BYTES = 1 << 20
# Damage closer together than this is named as one.
MERGE_SECONDS = 1.0


class LossFinder:
    """Watches a file's packets go by. All times are seconds since the recording's start."""

    def __init__(self, video: "Video", stretch: Stretch, *, skipped_ahead: bool) -> None:
        self._video, self._format = video, video.format_name
        self._stretch, self._skipped_ahead = stretch, skipped_ahead
        context = video.stream.codec_context
        # MP4 and Matroska store H.264 in another form, whose header begins with a 1.
        annex_b = context.name == "h264" and not (context.extradata or b"").startswith(b"\1")
        self._numbers = FrameNumbers() if annex_b else None
        self._damage: list[tuple[float, float]] = []
        self._suspects: list[tuple[int, float]] = []
        self._decode_times = array("d")
        self._count = self._undecodable = 0
        self._latest = self._end = 0.0
        self._last_dts: int | None = None
        self._block_start: int | None = None
        self._bytes_read = 0

    def see(self, packet: Packet, *, clock_restarts: bool) -> None:
        """Take in the next packet of any stream."""
        if not packet.size:
            return
        time = self._video.time_of(packet)
        if time is not None:
            self._end = max(self._end, time + float((packet.duration or 0) * packet.time_base))
        self._follow_bytes(packet, time)
        if packet.is_corrupt and self._format != TRANSPORT_STREAM:
            self.damaged(self._latest if time is None else time)
        if packet.stream_index == self._video.stream.index:
            if time is None:
                time = self._count / float(self._video.rate)
            self._see_picture(packet, time, clock_restarts)

    def damaged(self, time: float) -> None:
        """Note that the frame at `time` is not whole."""
        self._damage.append((time, time))

    def losses(self) -> list[str]:
        """Describe each loss that touches the stretch."""
        path, stretch, found = self._video.path, self._stretch, []
        if self._undecodable and stretch.start == 0:
            found.append(
                f"{path} begins between key frames: its first {self._undecodable} frames "
                "cannot be decoded."
            )
        spans = self._damage + self._gaps() + [(time, time) for _, time in self._suspects]
        for start, end in _merged([s for s in spans if stretch.overlaps(max(s[0], 0), s[1])]):
            place = f"near {start:.2f} s" if start == end else f"from {start:.2f} to {end:.2f} s"
            found.append(f"{path}: frames {place} are missing or damaged.")
        if self._latest < stretch.end and self._is_cut_short():
            found.append(
                f"{path} is cut short: a part of it is missing or cannot be read. "
                f"What is left ends at {self._end:.2f} s."
            )
        return found

    def _see_picture(self, packet: Packet, time: float, clock_restarts: bool) -> None:
        self._count += 1
        if time < 0 and not packet.is_discard:
            self._undecodable += 1
        if self._numbers and self._numbers.skips(PacketHeaders.of(bytes(packet), "h264")):
            self._damage.append((min(self._latest, time), time))
        if self._format == TRANSPORT_STREAM:
            self._follow_continuity(packet, time, clock_restarts)
        if packet.dts is not None:
            if clock_restarts:
                self._decode_times.append(math.nan)
            self._decode_times.append(float(packet.dts * packet.time_base - self._video.origin))
            self._last_dts = packet.dts
        self._latest = max(self._latest, time)

    def _follow_continuity(self, packet: Packet, time: float, clock_restarts: bool) -> None:
        """Note breaks in the transport stream's counter, but not where two whole files meet.

        There FFmpeg marks the second file's key frame, or one of the two packets before it.
        """
        if packet.is_corrupt:
            self._suspects.append((self._count, time))
        if packet.is_keyframe and (clock_restarts or not self._leaves_a_gap(time)):
            self._suspects = [each for each in self._suspects if each[0] < self._count - 2]

    def _leaves_a_gap(self, time: float) -> bool:
        return (time - self._latest) * self._video.rate > GAP_FRAMES

    def _follow_bytes(self, packet: Packet, time: float | None) -> None:
        """Note where FFmpeg has skipped both bytes and frames to find a Matroska cluster."""
        if packet.pos is None:
            return
        if packet.pos == self._block_start:  # One block may hold several packets of sound.
            self._bytes_read += packet.size
            return
        if self._format == MATROSKA and self._block_start is not None and time is not None:
            skipped = packet.pos - self._bytes_read > MOST_BYTES_BETWEEN_BLOCKS
            if skipped and self._leaves_a_gap(time):
                self._damage.append((self._latest, time))
        self._block_start = packet.pos
        self._bytes_read = max(self._bytes_read, packet.pos + packet.size)

    def _gaps(self) -> list[tuple[float, float]]:
        times = np.array(self._decode_times)
        steps = np.diff(times)
        known = steps[~np.isnan(steps)]
        if self._format not in STREAMED or not known.size:
            return []
        usual = np.median(known)
        if np.mean(abs(known - usual) <= STEADY_TOLERANCE * usual) < STEADY_SHARE:
            return []
        gaps = np.flatnonzero(steps > GAP_FRAMES * usual)
        return [(times[index], times[index + 1]) for index in gaps]

    def _is_cut_short(self) -> bool:
        """Compare what was read with what the container says of itself."""
        video, stream = self._video, self._video.stream
        size = video.path.stat().st_size
        if self._format == TRANSPORT_STREAM:
            unread = size - self._bytes_read
            return unread > MOST_UNREAD_BYTES or not _ends_with_a_whole_packet(video.path)
        if self._format == MATROSKA and size < _stated_matroska_size(video.path):
            return True
        if self._format in STATE_THEIR_DURATION:
            slack = np.diff(self._decode_times).max(initial=SOUND_PACKET_SECONDS)
            # FFmpeg withholds the duration of an ASF file that is not of the size that it states.
            withheld = self._format == "asf" and not video.seconds
            return withheld or video.seconds > self._end + max(float(video.origin), 0) + slack
        if self._format == AVI and stream.frames > (self._last_dts or 0) + _ticks_a_frame(video):
            return True
        if self._format in (AVI, MP4) and (entries := len(stream.index_entries)):
            if self._skipped_ahead:
                return (self._last_dts or 0) < stream.index_entries[entries - 1].timestamp
            return self._count < entries
        return False


def _ticks_a_frame(video: "Video") -> int:
    """AVI counts ticks of its clock as frames, also those that bring no new picture."""
    return math.ceil(1 / video.rate / video.time_base)


def _ends_with_a_whole_packet(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - max(TRANSPORT_PACKET_BYTES), 0))
        tail = file.read()
    return any(tail[-size:].startswith(SYNC_BYTE) for size in TRANSPORT_PACKET_BYTES)


def _stated_matroska_size(path: Path) -> int:
    """Return where the file's segment says that it ends, or 0 if the recorder left that open."""
    with path.open("rb") as file:
        head = file.read(256)
    before, marker, after = head.partition(MATROSKA_SEGMENT)
    if not after:
        return 0
    # The first set bit tells the number's length, and all ones after it mean "unknown".
    length = 9 - after[0].bit_length()
    unknown = (1 << 7 * length) - 1
    size = int.from_bytes(after[:length], "big") & unknown
    return 0 if size == unknown else len(before) + len(marker) + length + size


def _merged(spans: list[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if merged and start - merged[-1][1] < MERGE_SECONDS:
            start, earlier_end = merged.pop()
            end = max(end, earlier_end)
        merged.append((start, end))
    return merged
