"""Make an H.264 bag of a foggy video, and measure how `run` restores it.

python benchmarks/recordings.py speed VIDEO     # beside FFmpeg alone and the Restorer alone
python benchmarks/recordings.py memory VIDEO    # at one and at ten times the length
"""

import argparse
import itertools
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np
from mcap.reader import make_reader
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from ros_weather_restore import Restorer
from ros_weather_restore.cli.options import frame_size
from ros_weather_restore.evaluation.tables import table
from ros_weather_restore.messages.video_encoder import ENCODERS
from ros_weather_restore.messages.video_packets import COMPRESSED_VIDEO, DEFINITIONS
from ros_weather_restore.recordings.command import open_job, outcomes
from ros_weather_restore.recordings.jobs import Request
from ros_weather_restore.recordings.sources import read_frames
from ros_weather_restore.system.memory import keep_frame_memory

RATE_HZ = 30
TOPIC, RESTORED_TOPIC = "/camera/video", "/camera/restored/image/foxglove"
# As a drone's downlink: 12 Mbit/s at most, a key frame a second, and no B-frames.
CAMERA = {"preset": "superfast", "tune": "zerolatency", "b": "12M", "g": str(RATE_HZ)}
ROUNDS = 3
ALLOWED_FACTOR = 1.3

TYPES = get_typestore(Stores.ROS2_HUMBLE)
TYPES.register(get_types_from_msg(DEFINITIONS[COMPRESSED_VIDEO], COMPRESSED_VIDEO))


def h264_encoder(size: tuple[int, int], options: dict[str, str]) -> av.VideoCodecContext:
    """Return libx264 for frames of `size`."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height = size
    encoder.pix_fmt, encoder.options = "yuv420p", dict(options)
    encoder.framerate, encoder.time_base = Fraction(RATE_HZ), Fraction(1, RATE_HZ)
    return encoder


def camera_packets(video: Path, size: tuple[int, int], count: int) -> list[bytes]:
    """Encode `count` frames of the video at `size`, played forward and back as often as needed."""
    clip = [frame.rgb for frame in itertools.islice(read_frames(video), count)]
    encoder, packets = h264_encoder(size, CAMERA), []
    for number, rgb in zip(range(count), itertools.cycle(clip + clip[-2:0:-1])):
        scaled = cv2.resize(rgb, size, interpolation=cv2.INTER_CUBIC)
        picture = av.VideoFrame.from_ndarray(scaled, format="rgb24")
        picture.pts = number
        packets += map(bytes, encoder.encode(picture))
    return packets


def write_bag(path: Path, packets: list[bytes], storage: str) -> Path:
    """Record the packets as Foxglove's CompressedVideo."""
    with Writer(path, version=9, storage_plugin=StoragePlugin[storage.upper()]) as writer:
        connection = writer.add_connection(TOPIC, COMPRESSED_VIDEO, typestore=TYPES)
        for number, packet in enumerate(packets):
            nanoseconds = 10**18 + number * 10**9 // RATE_HZ
            stamp = TYPES.types["builtin_interfaces/msg/Time"](*divmod(nanoseconds, 10**9))
            data = np.frombuffer(packet, np.uint8)
            message = TYPES.types[COMPRESSED_VIDEO](stamp, "camera", data, "h264")
            writer.write(connection, nanoseconds, TYPES.serialize_cdr(message, COMPRESSED_VIDEO))
    return path


def decoded(packets: list[bytes]) -> Iterator[av.VideoFrame]:
    """Decode with all of FFmpeg's threads."""
    decoder = av.CodecContext.create("h264", "r")
    decoder.thread_type = "AUTO"
    for packet in [*map(av.Packet, packets), None]:
        yield from decoder.decode(packet)


def timed(work: Callable[[], object]) -> np.ndarray:
    """Return the wall and CPU seconds of `work`."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return np.array([time.perf_counter() - wall, time.process_time() - cpu])


def speed(folder: Path, packets: list[bytes], size: tuple[int, int]) -> None:
    """Print the best times of each part, and check the output with the mcap library and FFmpeg."""
    source, output = write_bag(folder / "in", packets, "mcap"), folder / "out.mcap"
    request, restored = Request(source, output, overwrite=True), []

    def transcode() -> None:
        encoder = h264_encoder(size, ENCODERS["h264"][1])
        for number, picture in enumerate(decoded(packets)):
            picture.pts = number
            encoder.encode(picture)

    def restore_alone() -> np.ndarray:
        frames = read_frames(source)
        return sum(timed(lambda f=frame: restorer(f.rgb, stamp=f.stamp)) for frame in frames)

    def run() -> None:
        with open_job(request) as job, outcomes(request, job, restorer) as frames:
            restored[:] = [bool(outcome.result.applied) for outcome in frames]

    keep_frame_memory()
    with closing(Restorer(weather="haze")) as restorer:
        restorer.prepare(*size)
        rounds = [(timed(transcode), restore_alone(), timed(run)) for _ in range(ROUNDS)]
    ffmpeg, alone, whole = 1000 * np.min(rounds, axis=0) / len(packets)
    rows = {
        "FFmpeg's decode and encode": ffmpeg,
        "the Restorer": alone,
        f"the limit: {ALLOWED_FACTOR} x FFmpeg + the Restorer": ALLOWED_FACTOR * ffmpeg + alone,
        "`run`, bag to bag": whole,
    }
    lines = [[name, f"{wall:.1f}", f"{cpu:.1f}"] for name, (wall, cpu) in rows.items()]
    print(table([f"{size[0]}x{size[1]}", "ms a frame", "CPU ms"], lines))

    with output.open("rb") as file:
        messages = make_reader(file, validate_crcs=True).iter_messages(RESTORED_TOPIC)
        parsed = [TYPES.deserialize_cdr(each.data, COMPRESSED_VIDEO) for _, _, each in messages]
    pictures = decoded([each.data.tobytes() for each in parsed])
    whole_pictures = sum((p.width, p.height) == size and not p.is_corrupt for p in pictures)
    print(f"\n{len(packets)} frames: {sum(restored)} restored, {whole_pictures} read back.")


def memory(folder: Path, packets: list[bytes], storage: str) -> None:
    """Print the whole command's peak resident memory, with both reports."""
    rows = []
    # The first, short run compiles, which is not what is measured.
    for stream in (packets[:2], packets, packets * 10):
        name = str(len(stream))
        words = [write_bag(folder / name, stream, storage), "-o", folder / f"{name}_restored"]
        words += [f"--report={folder / name}{suffix}" for suffix in (".html", ".jsonl")]
        command = [sys.executable, "-m", "ros_weather_restore", "run", *words, "--weather=haze"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{command} failed.")
        rows.append([name, f"{usage.ru_maxrss / 1024:.0f}"])
    print(table(["frames", "peak MB"], rows[1:]))


def main() -> None:
    """Run one of the two measurements."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measurement", choices=("speed", "memory"))
    parser.add_argument("video", type=Path, help="foggy footage, which is scaled and repeated")
    parser.add_argument("--size", type=frame_size, default=(1920, 1080))
    parser.add_argument("--frames", type=int, default=120)
    parser.add_argument("--storage", choices=("mcap", "sqlite3"), default="mcap", help="for memory")
    arguments = parser.parse_args()
    packets = camera_packets(arguments.video, arguments.size, arguments.frames)
    with TemporaryDirectory() as folder:
        if arguments.measurement == "speed":
            speed(Path(folder), packets, arguments.size)
        else:
            memory(Path(folder), packets, arguments.storage)


if __name__ == "__main__":
    main()
