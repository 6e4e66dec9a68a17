"""A bag to a bag: every original message, and the node's topics for each chosen camera."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ros_weather_restore.recordings.bags.cameras import Camera, choose_cameras
from ros_weather_restore.recordings.bags.reader import NANOSECONDS, Bag, Message
from ros_weather_restore.recordings.bags.topics import AddedTopics, free_namespace
from ros_weather_restore.recordings.bags.writer import STORAGE_BY_SUFFIX, BagWriter
from ros_weather_restore.recordings.files import BAG_SUFFIXES, SUFFIXES, MediaError
from ros_weather_restore.recordings.frames import Stretch
from ros_weather_restore.recordings.jobs import Job, Request
from ros_weather_restore.recordings.prefetch import Step
from ros_weather_restore.recordings.staging import staged, writing

# Other messages travel with the next frame, up to this many bytes, each counted with its overhead.
BATCH_BYTES = 4 << 20
MESSAGE_OVERHEAD = 256


@contextmanager
def open_job(request: Request) -> Iterator[Job]:
    """Open the bag, choose its cameras, and open the output if there is one."""
    with ExitStack() as stack:
        bag = stack.enter_context(Bag(request.source))
        cameras = choose_cameras(bag, request.topics, request.bit_depth)
        output = _output(request, bag)
        request.check([output] if output else [], [bag.path, *bag.files])
        writer, added = None, {}
        if output:
            namespaces = {camera: free_namespace(bag, camera) for camera in cameras}
            draft = stack.enter_context(staged(output, overwrite=request.overwrite))
            stack.enter_context(writing(output, sqlite3.Error))
            writer = stack.enter_context(BagWriter(draft, bag, request.notes))
            added = {each: AddedTopics(bag, writer, each, namespaces[each]) for each in cameras}
        remarks = [f"{each.topic} is restored as {added[each].image.topic}" for each in added]
        length = bag.nanoseconds(request.stretch.end) - bag.nanoseconds(request.stretch.start)
        steps = _steps(request, bag, cameras, writer, added)
        yield Job(steps, length / NANOSECONDS, "s", output, remarks)


def _output(request: Request, bag: Bag) -> Path | None:
    output = request.output
    if output is None:
        return None
    suffix = output.suffix.lower()
    if bag.ros1:
        output = request.output_file() or output
        if output.suffix.lower() != ".bag":
            raise MediaError(f"{output}: a ROS 1 bag stays one. End the output's name in .bag.")
    elif suffix in SUFFIXES and suffix not in STORAGE_BY_SUFFIX:
        raise MediaError(
            f"{output}: a ROS 2 bag stays one. Name a folder, or a .mcap or .db3 file."
        )
    elif output.is_dir():
        # --overwrite replaces the folder whole, which must cost nothing but an older bag.
        suffixes = (*BAG_SUFFIXES[1:], ".zstd")
        names = {path.name for path in output.iterdir() if path.suffix not in suffixes}
        if any(output.iterdir()) and names != {"metadata.yaml"}:
            raise MediaError(f"{output} holds more than a bag. Name a new folder for the output.")
        if any(path.resolve().is_relative_to(output.resolve()) for path in bag.files):
            raise MediaError(f"{output} holds the input, which is never overwritten.")
    if any(path.resolve().is_relative_to(output.resolve()) for path in request.reports):
        raise MediaError(f"{output} is for the bag alone. Put the report beside it.")
    return output


def _steps(
    request: Request,
    bag: Bag,
    cameras: list[Camera],
    writer: BagWriter | None,
    added: dict[Camera, AddedTopics],
) -> Iterator[Step]:
    listeners: dict[tuple[str, str], list[Camera]] = {}
    for camera in cameras:
        for topic in {(each.topic, each.msgtype) for each in camera.connections}:
            listeners.setdefault(topic, []).append(camera)
    wanted = [c for c in bag.connections if writer or (c.topic, c.msgtype) in listeners]
    start = bag.nanoseconds(request.stretch.start)
    batch = _latched(bag, request.stretch.start) if writer and request.stretch.start else []
    size, done = 0, 0.0
    for message in bag.messages(wanted, request.stretch):
        batch.append(message)
        size += len(message.data) + MESSAGE_OVERHEAD
        done = (message.time - start) / NANOSECONDS
        shot = None
        for camera in listeners.get((message.connection.topic, message.connection.msgtype), ()):
            if shot := camera.take(message, request.on_error):
                write = partial(added[camera].write, shot) if writer else None
                yield Step(done, shot.frame, write, partial(_copy, writer, batch))
        if not shot and size > BATCH_BYTES:
            yield Step(done, copy=partial(_copy, writer, batch))
        if shot or size > BATCH_BYTES:
            batch, size = [], 0
    yield Step(done, copy=partial(_copy, writer, batch))


def _latched(bag: Bag, start: float) -> list[Message]:
    """Return what a subscriber who joined at `start` would be sent, such as static transforms."""
    latching = [each for each in bag.connections if _latches(each.ext)]
    latest = {}
    for message in bag.messages(latching, Stretch(0, start)):
        connection = message.connection
        # ROS 2 records all publishers of static transforms as one, and each sends its own.
        part = message.data if connection.topic.endswith("tf_static") else connection.id
        latest[connection.topic, part] = message._replace(time=bag.nanoseconds(start))
    return list(latest.values())


def _latches(details: Any) -> bool:
    offers = getattr(details, "offered_qos_profiles", ())
    durable = bool(offers) and all(qos.durability.name == "TRANSIENT_LOCAL" for qos in offers)
    return durable or bool(getattr(details, "latching", False))


def _copy(writer: BagWriter | None, messages: list[Message]) -> None:
    if writer:
        for message in messages:
            writer.copy(message)
