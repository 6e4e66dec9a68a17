"""Decode a camera's H.264 or H.265 packets, and trust no picture from a loss to a key frame."""

import statistics
from collections import deque
from dataclasses import dataclass
from typing import Generic, TypeVar

from ros_weather_restore.imaging.pixels import MAX_SIDE
from ros_weather_restore.messages.annex_b import START_CODE, FrameNumbers, PacketHeaders
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import av

T = TypeVar("T")

NOT_BEGUN = "waiting for the video's first key frame"
AFTER_LOSS = "a video packet was lost or damaged; waiting for a key frame"
NOT_ANNEX_B = "the video packet has no start code; only the Annex B form is read"
# Twice the 16 frames that the standards let a decoder hold back.
LONGEST_REORDERING = 32
# A camera's stamps are steady when its last few steps differ by less than this share.
STEADY_STEPS, STEADY_TOLERANCE = 4, 0.25


@dataclass(frozen=True)
class DecodedPacket(Generic[T]):
    """What became of the packet that came with `source`: a `picture`, or else the `problem`."""

    source: T
    picture: av.VideoFrame | None
    problem: str = ""


class VideoDecoder(Generic[T]):
    """Decodes one stream of "h264" or "hevc". Give it every packet, in the order received.

    Each frame's packet is answered once: at once, unless the stream has B-frames. A stream without
    key frames is trusted again when its intra refresh has covered the picture.
    """

    def __init__(self, codec: str) -> None:
        self.codec = codec
        context = av.CodecContext.create(codec, "r")
        assert isinstance(context, av.VideoCodecContext)
        self._context = context
        # Threads would hold frames back, and turn off FFmpeg's search for damage.
        context.thread_count = 1
        context.options = {"max_pixels": str(MAX_SIDE**2)}
        if codec == "hevc":
            context.options["err_detect"] = "explode"  # Fail on a missing reference.
        self._numbers, self._stamps = FrameNumbers(), _StampGaps()
        self._parameter_sets = b""
        self._waiting: dict[int, T] = {}
        self._count = 0
        self._first_picture: int | None = None
        self._has_lost = False

    def decode(self, data: bytes, stamp: float, source: T) -> list[DecodedPacket[T]]:
        """Take a packet with its header's stamp in seconds, and return those that it completes."""
        if START_CODE not in data:
            return [*self._restart(lost=True), DecodedPacket(source, None, NOT_ANNEX_B)]
        data, self._parameter_sets = self._parameter_sets + data, b""
        headers = PacketHeaders.of(data, self.codec)
        if not headers.first_slice:
            # Some encoders send the parameter sets in a message of their own.
            self._parameter_sets = data
            return []

        begun = self._first_picture is not None
        done = self._restart(lost=begun) if self._follows_a_loss(headers, stamp) else []
        packet = av.Packet(data)
        packet.pts = self._count = self._count + 1
        try:
            pictures = self._context.decode(packet)
        except av.FFmpegError:
            done += self._restart(lost=begun or headers.is_key_frame)
            return [*done, self._failed(self._count, source)]
        self._waiting[self._count] = source
        done += self._answers(pictures)
        if any(picture.is_corrupt for picture in pictures):
            return done + self._restart(lost=True)
        patience = LONGEST_REORDERING if self._context.has_b_frames else 0
        return done + self._give_up(self._count - patience)

    @property
    def unanswered(self) -> int:
        """How many frames the decoder holds back to put them in order."""
        return len(self._waiting)

    def finish(self) -> list[DecodedPacket[T]]:
        """Return the packets that are still unanswered at the stream's end."""
        return self._restart(lost=False)

    def _follows_a_loss(self, headers: PacketHeaders, stamp: float) -> bool:
        skipped = self.codec == "h264" and self._numbers.skips(headers)
        hidden = self._stamps.hide_a_cycle(stamp, headers.is_key_frame, self._numbers.cycle)
        return skipped or hidden

    def _restart(self, *, lost: bool) -> list[DecodedPacket[T]]:
        """Empty the decoder, which then shows nothing until it has a whole picture again."""
        self._has_lost |= lost
        try:
            done = self._answers(self._context.decode(None))
        except av.FFmpegError:
            done = []
        self._context.flush_buffers()
        return done + self._give_up(self._count)

    def _answers(self, pictures: list[av.VideoFrame]) -> list[DecodedPacket[T]]:
        done = []
        for picture in pictures:
            number = picture.pts
            if number is None or number not in self._waiting:
                continue
            if picture.is_corrupt:
                self._has_lost = True
                done += [
                    self._failed(later, self._waiting.pop(later))
                    for later in list(self._waiting)
                    if later >= number
                ]
            else:
                self._first_picture = self._first_picture or number
                done.append(DecodedPacket(self._waiting.pop(number), picture))
        return done

    def _give_up(self, last: int) -> list[DecodedPacket[T]]:
        numbers = [number for number in self._waiting if number <= last]
        return [self._failed(number, self._waiting.pop(number)) for number in numbers]

    def _failed(self, number: int, source: T) -> DecodedPacket[T]:
        # B-frames just after the first key frame may refer to what came before it.
        early = self._first_picture is None or number < self._first_picture + LONGEST_REORDERING
        return DecodedPacket(
            source, None, NOT_BEGUN if early and not self._has_lost else AFTER_LOSS
        )


class _StampGaps:
    """Finds the losses that a stream's own counters cannot show, by the gap in steady stamps.

    The counters repeat from one key frame to the next, so they line up again after that many
    lost packets.
    """

    def __init__(self) -> None:
        self._steps: deque[float] = deque(maxlen=STEADY_STEPS)
        self._last_stamp: float | None = None
        self._has_key_frame = False
        self._since_key_frame = self._key_interval = 0

    def hide_a_cycle(self, stamp: float, is_key_frame: bool, counter_cycle: int) -> bool:
        """Take in the next packet, and return whether whole cycles are missing before it."""
        missing = self._missing_before(stamp)
        received = self._since_key_frame
        self._since_key_frame = 0 if is_key_frame else received + 1 + missing
        if is_key_frame:
            if self._has_key_frame and not missing:
                self._key_interval = received + 1
            self._has_key_frame = True
            return False
        if not missing:
            return False
        if counter_cycle and missing % counter_cycle == 0:
            return True
        if self._key_interval:
            return missing % self._key_interval == 0
        return missing > received  # The interval is still unknown, but no shorter than this.

    def _missing_before(self, stamp: float) -> int:
        last, self._last_stamp = self._last_stamp, stamp
        if last is None:
            return 0
        step, missing = stamp - last, 0
        if len(self._steps) > 1:
            period = statistics.median(self._steps)
            if max(self._steps) - min(self._steps) < STEADY_TOLERANCE * period:
                missing = max(round(step / period) - 1, 0)
        self._steps.append(step)
        return missing
