"""A camera's messages on their way to the scheduler: counted, thinned, and only the newest kept."""

import queue
import threading
import time
from typing import TYPE_CHECKING, Any, NamedTuple

from ros_weather_restore.errors import FrameError
from ros_weather_restore.messages.encodings import is_compressed, stamp_of
from ros_weather_restore.messages.video_packets import video_codec
from ros_weather_restore.ros.health import Health
from ros_weather_restore.ros.pacing import Newest, RateLimit

if TYPE_CHECKING:
    import av

    from ros_weather_restore.messages.video_decoder import VideoDecoder

# A decoder this far behind the camera is too slow for it, and starts again at a key frame.
LONGEST_BACKLOG_S = 1.0
TOO_SLOW = "the video comes faster than it can be decoded. Lower its size or rate."


class Arrival(NamedTuple):
    """A camera message, and the monotonic time of its receipt.

    A packet of video comes with its decoded `picture`, or else with the `problem`.
    """

    message: Any
    time: float
    picture: "av.VideoFrame | None" = None
    problem: str = ""


class Intake:
    """Video needs every packet, so it is decoded in a thread of its own, before any is dropped."""

    def __init__(self, max_rate_hz: float, health: Health) -> None:
        self.rate = RateLimit(max_rate_hz)
        self._health = health
        self._waiting: Newest[Arrival] = Newest()
        self._packets: queue.SimpleQueue[Arrival | None] = queue.SimpleQueue()
        self._decoder: VideoDecoder[Arrival] | None = None
        threading.Thread(target=self._decode_video, name="video", daemon=True).start()

    def offer(self, message: Any) -> None:
        """Take a camera message, and return at once."""
        arrival = Arrival(message, time.monotonic())
        self._health.count("received")
        if is_compressed(message) and video_codec(message):
            self._packets.put(arrival)
        else:
            self._admit(arrival)

    def take(self) -> Arrival | None:
        """Wait for a frame. Returns None once closed."""
        return self._waiting.take()

    def newest(self, in_hand: Arrival) -> Arrival:
        """Return a frame that has come since this one, or else this one."""
        if newer := self._waiting.take(0):
            self._health.count("superseded")
        return newer or in_hand

    def close(self) -> None:
        """End every wait, and the decoding."""
        self._waiting.close()
        self._packets.put(None)

    def _admit(self, arrival: Arrival) -> None:
        if not self.rate.admits(arrival.time):
            self._health.count("rate_limited")
        elif self._waiting.put(arrival):
            self._health.count("superseded")

    def _decode_video(self) -> None:
        while packet := self._packets.get():
            try:
                self._decode(packet)
            except Exception as error:  # No message, however odd, may end the stream.
                self._health.bad_frame(error)

    def _decode(self, packet: Arrival) -> None:
        # PyAV is optional, and only a video camera needs it.
        from ros_weather_restore.messages.video_decoder import VideoDecoder

        if time.monotonic() - packet.time > LONGEST_BACKLOG_S:
            raise FrameError(TOO_SLOW)
        message, answers = packet.message, []
        codec = video_codec(message)
        assert codec
        if self._decoder is None or self._decoder.codec != codec:
            answers = self._decoder.finish() if self._decoder else []
            self._decoder = VideoDecoder(codec)
        held = self._decoder.unanswered
        completed = self._decoder.decode(bytes(message.data), stamp_of(message), packet)
        if len(completed) + self._decoder.unanswered == held:
            self._health.count("received", -1)  # Parameter sets alone are no frame.
        for answer in [*answers, *completed]:
            self._admit(answer.source._replace(picture=answer.picture, problem=answer.problem))
