"""A video to a video."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.jobs import Job, Request
from ros_weather_restore.recordings.staging import staged, writing
from ros_weather_restore.recordings.steps import Outcome, Step
from ros_weather_restore.recordings.video.containers import codec_name, container_for
from ros_weather_restore.recordings.video.reader import FileFrame, Video
from ros_weather_restore.recordings.video.sidecar import Sidecar
from ros_weather_restore.recordings.video.timeline import Packet, shift
from ros_weather_restore.recordings.video.writer import VideoWriter
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import av


@contextmanager
def open_video(request: Request) -> Iterator[Job]:
    """Open the video, and its output if there is one."""
    path, stretch = request.output_file(), request.stretch
    with Video(request.source) as video, ExitStack() as stack:
        seconds = max(min(video.seconds, stretch.end) - stretch.start, 0)
        if path is None:
            request.check([], [])
            yield Job(_steps(request, video, None), seconds, "s", None)
        else:
            output = VideoOutput(path, video, request, stack)
            yield Job(_steps(request, video, output), seconds, "s", path, output.sidecar.remarks)
            output.close()


class VideoOutput:
    """The output and its sidecar files, which appear when `stack` ends well."""

    def __init__(self, path: Path, video: Video, request: Request, stack: ExitStack) -> None:
        self._writing = partial(writing, path, av.FFmpegError)
        kind = container_for(path, video.path)
        copied, beside = [], []
        for stream in video.container.streams:
            becomes_a_tag = (
                kind.has_tags and stream.type == "data" and "timecode" in stream.metadata
            )
            if stream.index == video.stream.index or becomes_a_tag:
                continue
            if kind.holds(stream):
                copied.append(stream)
            elif stream.type == "audio":
                raise MediaError(
                    f"a {path.suffix} file cannot hold the {codec_name(stream)} sound of "
                    f"{video.path}. Name a .mkv output."
                )
            else:
                beside.append(stream)
        self.sidecar = Sidecar(path, beside)
        request.check([path, *self.sidecar.paths], [])
        self.sidecar.open(stack, overwrite=request.overwrite)
        draft = stack.enter_context(staged(path, overwrite=request.overwrite))
        with self._writing():
            self._writer = VideoWriter(draft, kind, video, request.stretch, copied)
        stack.callback(self._writer.abort)
        self._copied = {stream.index for stream in copied}

    def write(self, original: FileFrame, earlier: list[Packet], outcome: Outcome) -> None:
        """Write a frame's outcome, after the packets that came before it."""
        self._writer.begin(original)
        self.copy(earlier)
        with self._writing():
            self._writer.write(original, outcome.result.image)

    def copy(self, packets: list[Packet]) -> None:
        """Write packets of the other streams as they are."""
        for packet in packets:
            shift(packet, -self._writer.origin)
            if self.sidecar.takes(packet):
                self.sidecar.write(packet)
            elif packet.stream_index in self._copied:
                with self._writing():
                    self._writer.copy(packet)

    def close(self) -> None:
        """Finish the video."""
        with self._writing():
            self._writer.close()


def _steps(request: Request, video: Video, output: VideoOutput | None) -> Iterator[Step]:
    # Other packets travel with the next frame, so that they take no frame's place in the queues.
    packets: list[Packet] = []
    done = 0.0
    for each in video.contents(request.stretch, request.on_error):
        if isinstance(each, FileFrame):
            done = (each.frame.time or 0) - request.stretch.start
            yield Step(done, each.frame, partial(output.write, each, packets) if output else None)
            packets = []
        elif output:
            packets.append(each)
    if output:
        yield Step(done, copy=partial(output.copy, packets))
