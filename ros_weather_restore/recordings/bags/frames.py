"""Turn the messages of a bag's camera into frames."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ros_weather_restore.errors import FrameError
from ros_weather_restore.messages import encodings
from ros_weather_restore.messages.annex_b import PacketHeaders
from ros_weather_restore.messages.topics import CAMERA_INFO
from ros_weather_restore.messages.video_decoder import NOT_BEGUN, DecodedPacket, VideoDecoder
from ros_weather_restore.messages.video_packets import header_of, video_codec
from ros_weather_restore.recordings.bags.cameras import BagCamera
from ros_weather_restore.recordings.bags.reader import Bag
from ros_weather_restore.recordings.bags.records import NANOSECONDS, BagMessage
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.frames import Frame, OnError, Stretch
from ros_weather_restore.settings import CameraSettings
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import av


@dataclass(frozen=True)
class BagFrame:
    """A frame, its parsed `message` and recorded `time`, and for video the decoder's `picture`."""

    frame: Frame
    message: Any
    time: int
    decoded: encodings.DecodedImage
    picture: av.VideoFrame | None = None


@dataclass(frozen=True)
class UndecodedPacket:
    """A message of video that gave no picture that can be trusted."""

    message: Any
    time: int
    problem: str


class CameraReader:
    """Reads one camera within `stretch`. Give it each message of its channels, then `finish`."""

    def __init__(
        self,
        bag: Bag,
        camera: BagCamera,
        stretch: Stretch,
        settings: CameraSettings,
        on_error: OnError,
    ) -> None:
        self._bag, self._camera, self._stretch = bag, camera, stretch
        self._images, self._on_error = encodings.ImageDecoder(settings), on_error
        self._info, self._number = camera.first_info, 0
        self._decoder: VideoDecoder[Any] | None = None
        # B-frames come out in another order than they went in. The times keep theirs.
        self._arrivals: deque[int] = deque()
        self._lost: list[tuple[int, str]] = []
        self.before_first_key_frame = 0
        if camera.is_video and stretch.start:
            self._decode_lead_in()

    def frames(self) -> Iterator[Frame]:
        """Yield the frames, for a caller that wants nothing else from the bag."""
        for message in self._bag.messages(self._camera.channels, self._stretch):
            yield from (each.frame for each in self.take(message) if isinstance(each, BagFrame))
        yield from (each.frame for each in self.finish() if isinstance(each, BagFrame))

    def take(self, message: BagMessage) -> list[BagFrame | UndecodedPacket]:
        """Return the frames that a message completes. A bad one goes to `on_error`."""
        try:
            parsed = self._bag.types.parse(message)
            if message.channel.msgtype == CAMERA_INFO:
                self._info = parsed
                return []
            if codec := video_codec(parsed):
                return self._take_packet(parsed, codec, message.time)
            if self._camera.is_video:
                raise FrameError("the message is not H.264 or H.265, unlike the topic's first.")
            return [self._frame(parsed, message.time, self._images.decode(parsed))]
        except FrameError as error:
            if message.channel.msgtype != CAMERA_INFO:
                self._number += 1
            time = self._bag.seconds_at(message.time)
            self._on_error(MediaError(f"{message.channel.topic} at {time:.3f} s: {error}"))
            return []

    def finish(self) -> list[BagFrame | UndecodedPacket]:
        """Return the frames that a video decoder still holds, and name a loss that never ended."""
        done = self._answers(self._decoder.finish()) if self._decoder else []
        self._name_loss()
        if self.before_first_key_frame == self._number > 0:
            problem = "no key frame with its parameter sets, so none of its frames can be decoded"
            self._on_error(MediaError(f"{self._camera.topic} has {problem}."))
        return done

    def _take_packet(self, parsed: Any, codec: str, time: int) -> list[BagFrame | UndecodedPacket]:
        answers = []
        if self._decoder is None or self._decoder.codec != codec:
            answers = self._decoder.finish() if self._decoder else []
            self._decoder = VideoDecoder(codec)
        answers += self._decoder.decode(bytes(parsed.data), _stamp_of(parsed), parsed)
        if len(answers) + self._decoder.unanswered > len(self._arrivals):  # It held a frame.
            self._arrivals.append(time)
        return self._answers(answers)

    def _answers(self, answers: list[DecodedPacket[Any]]) -> list[BagFrame | UndecodedPacket]:
        done: list[BagFrame | UndecodedPacket] = []
        for answer, time in [(each, self._arrivals.popleft()) for each in answers]:
            if time < self._bag.time_at(self._stretch.start):
                continue
            if picture := answer.picture:
                self._name_loss()
                decoded = self._images.convert(picture)
                done.append(self._frame(answer.source, time, decoded, picture))
                continue
            self._number += 1
            if answer.problem == NOT_BEGUN:
                self.before_first_key_frame += 1
            else:
                self._lost.append((time, answer.problem))
            done.append(UndecodedPacket(answer.source, time, answer.problem))
        return done

    def _frame(
        self,
        parsed: Any,
        time: int,
        decoded: encodings.DecodedImage,
        picture: av.VideoFrame | None = None,
    ) -> BagFrame:
        frame = Frame(
            name=str(self._number),
            rgb=decoded.rgb,
            stamp=_stamp_of(parsed) or time / NANOSECONDS,  # Some drivers leave the stamp at zero.
            time=self._bag.seconds_at(time),
            topic=self._camera.topic,
            frame_id=header_of(parsed).frame_id,
            camera_info=self._info,
            skipped="" if decoded.restorable else encodings.UNKNOWN_DEPTH,
            bit_depth=decoded.bit_depth,
        )
        self._number += 1
        return BagFrame(frame, parsed, time, decoded, picture)

    def _name_loss(self) -> None:
        lost, self._lost = self._lost, []
        if lost:
            first, last = (self._bag.seconds_at(time) for time, _ in (lost[0], lost[-1]))
            self._on_error(
                MediaError(
                    f"{self._camera.topic} from {first:.3f} to {last:.3f} s: {lost[0][1]}. "
                    f"Frames that could not be decoded: {len(lost)}."
                )
            )

    def _decode_lead_in(self) -> None:
        """Decode from a key frame before the stretch, or else from the start, showing nothing."""
        start = self._stretch.start
        # The last but one, since the B-frames after a key frame may refer back past it.
        entries = deque([0.0, 0.0], maxlen=2)
        for message, parsed, codec in self._packets(Stretch(0, start)):
            headers = PacketHeaders.of(bytes(parsed.data), codec)
            if headers.is_key_frame and headers.sequence_parameters:
                entries.append(self._bag.seconds_at(message.time))
        for message, parsed, codec in self._packets(Stretch(entries[0], start)):
            self._take_packet(parsed, codec, message.time)

    def _packets(self, stretch: Stretch) -> Iterator[tuple[BagMessage, Any, str]]:
        for message in self._bag.messages(self._camera.images, stretch):
            with suppress(FrameError):
                parsed = self._bag.types.parse(message)
                if codec := video_codec(parsed):
                    yield message, parsed, codec


def _stamp_of(message: Any) -> float:
    stamp = header_of(message).stamp
    return stamp.sec + stamp.nanosec / NANOSECONDS
