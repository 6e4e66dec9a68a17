"""A bag to a bag: every original message, and the node's topics for each chosen camera."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from ros_weather_restore.recordings.bags.cameras import BagCamera, choose_cameras
from ros_weather_restore.recordings.bags.frames import BagFrame, CameraReader, UndecodedPacket
from ros_weather_restore.recordings.bags.reader import Bag
from ros_weather_restore.recordings.bags.records import BagMessage, Channel
from ros_weather_restore.recordings.bags.topics import AddedTopics, free_namespace
from ros_weather_restore.recordings.bags.writer import STORAGE_BY_SUFFIX, BagWriter
from ros_weather_restore.recordings.files import (
    METADATA_NAME,
    ROS2_SUFFIXES,
    SUFFIXES,
    MediaError,
)
from ros_weather_restore.recordings.frames import Stretch
from ros_weather_restore.recordings.jobs import Job, Request
from ros_weather_restore.recordings.staging import staged
from ros_weather_restore.recordings.steps import Step

# Other messages travel with the next frame, up to this many bytes, each counted with its overhead.
BATCH_BYTES = 4 << 20
MESSAGE_OVERHEAD = 256


@contextmanager
def open_bag(request: Request) -> Iterator[Job]:
    """Open the bag, choose its cameras, and open the output if there is one."""
    with Bag(request.source, request.on_error) as bag, ExitStack() as stack:
        cameras = choose_cameras(bag, request.topics)
        output = _output(request, bag)
        request.check([output] if output else [], [bag.path, *bag.files])
        writer, added = None, {}
        if output:
            namespaces = {camera: free_namespace(bag, camera) for camera in cameras}
            draft = stack.enter_context(staged(output, overwrite=request.overwrite))
            writer = stack.enter_context(closing(BagWriter(draft, output, bag, request.notes)))
            writer.copy_channels_and_extras()
            added = {each: AddedTopics(bag, writer, each, namespaces[each]) for each in cameras}
        stretch = request.stretch
        readers = {
            each: CameraReader(bag, each, stretch, request.camera, request.on_error)
            for each in cameras
        }
        remarks = [f"{each.topic} is restored as {added[each].picture.topic}" for each in added]
        seconds = max(bag.seconds_at(bag.time_at(stretch.end)) - stretch.start, 0)
        yield Job(_steps(bag, stretch, readers, writer, added), seconds, "s", output, remarks)

        for camera, reader in readers.items():
            if count := reader.before_first_key_frame:
                remarks.append(
                    f"{camera.topic} begins between key frames. Frames before the first: {count}."
                )
        if writer:
            writer.finish()
            if writer.not_kept:
                lost = ", ".join(sorted(writer.not_kept))
                advice = "Name a folder or a .mcap output to keep them."
                request.on_error(MediaError(f"{output} cannot hold the bag's {lost}. {advice}"))


def _output(request: Request, bag: Bag) -> Path | None:
    output = request.output
    if output is None:
        return None
    suffix = output.suffix.lower()
    if bag.ros1:
        output = request.output_file() or output
        if output.suffix.lower() != ".bag":
            raise MediaError(f"{output}: a ROS 1 bag stays one. End the output's name in .bag.")
    elif output.name.lower().endswith(SUFFIXES) and suffix not in STORAGE_BY_SUFFIX:
        raise MediaError(
            f"{output}: a ROS 2 bag stays one. Name a folder, or a .mcap or .db3 file."
        )
    elif output.is_dir():
        # --overwrite replaces the folder whole, which must cost nothing but an older bag.
        names = {path.name for path in output.iterdir()}
        if names and {name for name in names if not name.endswith(ROS2_SUFFIXES)} != {
            METADATA_NAME
        }:
            raise MediaError(f"{output} holds more than a bag. Name a new folder for the output.")
        if any(path.resolve().is_relative_to(output.resolve()) for path in bag.files):
            raise MediaError(f"{output} holds the input, which is never overwritten.")
    if any(path.resolve().is_relative_to(output.resolve()) for path in request.reports):
        raise MediaError(f"{output} is for the bag alone. Put the report beside it.")
    return output


def _steps(
    bag: Bag,
    stretch: Stretch,
    readers: dict[BagCamera, CameraReader],
    writer: BagWriter | None,
    added: dict[BagCamera, AddedTopics],
) -> Iterator[Step]:
    listeners: dict[Channel, list[BagCamera]] = {}
    for camera in readers:
        for channel in camera.channels:
            listeners.setdefault(channel, []).append(camera)
    batch = _latched(bag, stretch.start) if writer and stretch.start else []
    size, done = 0, 0.0

    def copy_batch() -> Callable[[], None] | None:
        nonlocal batch, size
        messages, batch, size = batch, [], 0
        return partial(writer.copy, messages) if writer else None

    def steps_for(camera: BagCamera, taken: list[BagFrame | UndecodedPacket]) -> Iterator[Step]:
        for each in taken:
            if isinstance(each, BagFrame):
                write = partial(added[camera].write, each) if writer else None
                yield Step(done, each.frame, write, copy_batch())
            elif writer:
                yield Step(done, copy=copy_batch())
                yield Step(done, copy=partial(added[camera].write_unknown, each))

    for message in bag.messages(bag.counts if writer else listeners, stretch):
        batch.append(message)
        size += len(message.data) + MESSAGE_OVERHEAD
        done = bag.seconds_at(message.time) - stretch.start
        for camera in listeners.get(message.channel, ()):
            yield from steps_for(camera, readers[camera].take(message))
        if size > BATCH_BYTES:
            yield Step(done, copy=copy_batch())
    for camera, reader in readers.items():
        yield from steps_for(camera, reader.finish())
    yield Step(done, copy=copy_batch())


def _latched(bag: Bag, start: float) -> list[BagMessage]:
    """Return what a subscriber who joined at `start` would be sent, such as static transforms."""
    latching = [each for each in bag.counts if bag.metadata.completed(each).latches]
    latest = {}
    for message in bag.messages(latching, Stretch(0, start)):
        # ROS 2 records all publishers of static transforms as one, and each sends its own.
        sender = message.data if message.channel.topic.endswith("tf_static") else message.channel
        latest[message.channel.topic, sender] = message._replace(time=bag.time_at(start))
    return list(latest.values())
