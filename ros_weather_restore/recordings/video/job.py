"""A video to a video."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.jobs import Job, Request
from ros_weather_restore.recordings.prefetch import Outcome, Step
from ros_weather_restore.recordings.staging import staged, writing
from ros_weather_restore.recordings.video.reader import Packet, Shot, Video
from ros_weather_restore.recordings.video.writer import ENCODERS, VideoWriter
from ros_weather_restore.system.extras import needs

with needs("recordings"):
    import av


@contextmanager
def open_job(request: Request) -> Iterator[Job]:
    """Open the video, and its output if there is one."""
    output, stretch = request.output_file(), request.stretch
    if output and output.suffix.lower() not in ENCODERS:
        raise MediaError(f"{output}: a video's name ends in one of {' '.join(ENCODERS)}")
    if output and output.suffix.lower() == ".avi" != request.source.suffix.lower():
        raise MediaError(f"{output}: AVI cannot hold other formats' frame times. Name a .mkv.")
    request.check([output] if output else [], [])
    with ExitStack() as stack:
        video = stack.enter_context(Video(request.source))
        writer, remarks = None, []
        if output:
            draft = stack.enter_context(staged(output, overwrite=request.overwrite))
            stack.enter_context(writing(output, av.FFmpegError))
            writer = stack.enter_context(VideoWriter(draft, video, stretch.start))
            remarks = [f"{stream} is not copied to {output}." for stream in writer.left_out]
        seconds = min(video.seconds, stretch.end) - stretch.start
        yield Job(_steps(request, video, writer), max(seconds, 0), "s", output, remarks)


def _steps(request: Request, video: Video, writer: VideoWriter | None) -> Iterator[Step]:
    # Sound travels with the next frame, so that it takes no frame's place in the queues.
    sound: list[Packet] = []
    done = 0.0
    for each in video.contents(request.stretch, request.on_error):
        if isinstance(each, Shot):
            done = (each.frame.time or 0) - request.stretch.start
            if writer:
                yield Step(
                    done, each.frame, partial(_write, writer, each), partial(_copy, writer, sound)
                )
            else:
                yield Step(done, each.frame)
            sound = []
        elif writer:
            sound.append(each)
    if writer:
        yield Step(done, copy=partial(_copy, writer, sound))


def _write(writer: VideoWriter, shot: Shot, outcome: Outcome) -> None:
    writer.write(shot, outcome.result.image)


def _copy(writer: VideoWriter, packets: list[Packet]) -> None:
    for packet in packets:
        writer.copy(packet)
