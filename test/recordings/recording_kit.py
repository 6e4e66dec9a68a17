"""Small recordings to test on, and a run whose "restoration" is easy to predict."""

import dataclasses
from fractions import Fraction

import av
import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import QosDurability, QosReliability
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from ros_weather_restore.recordings.bags.qos import RELIABLE
from ros_weather_restore.recordings.command import open_job
from ros_weather_restore.recordings.frames import Frame
from ros_weather_restore.recordings.jobs import Request
from ros_weather_restore.recordings.prefetch import overlapped
from ros_weather_restore.recordings.steps import Outcome
from ros_weather_restore.result import Result, Weather
from ros_weather_restore.settings import Settings

EPOCH = 1_700_000_000 * 10**9
PERIOD = 10**8
BEST_EFFORT = RELIABLE._replace(reliability=QosReliability.BEST_EFFORT, depth=3)
LATCHED = RELIABLE._replace(durability=QosDurability.TRANSIENT_LOCAL, depth=1)
FRONT, DOWN = "/front/image_raw", "/down/image_raw/compressed"


def scene(number=0, height=48, width=64):
    """A smooth picture that no turn, mirror or swap of channels leaves alike."""
    y, x = np.mgrid[:height, :width]
    planes = [40 + 170 * x / width, 40 + 120 * y / height, np.full(x.shape, 50 + 4 * (number % 40))]
    return np.dstack(planes).astype(np.uint8)


def difference(a, b):
    assert np.shape(a) == np.shape(b)
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


def outcome_of(frame, image, label="haze", level=0.5):
    levels = [level * (kind == label) for kind in ("haze", "rain", "snow")]
    applied = () if image is frame.rgb else (label,)
    weather, transmission = (
        Weather(label, 0.9, *levels, visibility=0.75),
        np.ones((1, 1), np.float32),
    )
    return Outcome(frame, Result(image, weather, transmission, applied, "", True, "cpu"), 1.0)


def inverted(frame):
    return outcome_of(frame, 255 - frame.rgb)


def untouched(frame):
    return outcome_of(frame, frame.rgb, "clear")


class Inverter:
    """Stands in for the Restorer where only the files matter."""

    backend, settings = "cpu", Settings()

    def __init__(self, **settings):
        self.pending = {}

    def prepare(self, width, height):
        pass

    def close(self):
        pass

    def __call__(self, rgb, stamp):
        return outcome_of(Frame("", rgb), 255 - rgb).result


def convert(source, output, restore=inverted, **options):
    """Run a job to its end, and return its frames."""
    frames = []
    with open_job(Request(source, output, **options)) as job:
        for step, outcome in overlapped(job.steps, restore):
            step.finish(outcome)
            frames += [step.frame] if outcome else []
    return frames


def write_video(path, milliseconds, pictures=None, rotation=0, sound=True, colours=(1, 1)):
    """H.264 with B-frames at the given times, and a tone."""
    pictures = pictures or scene
    height, width = pictures(0).shape[:2]
    with av.open(f"file:{path}", "w") as container:
        video = container.add_stream("libx264", 25, {"crf": "15", "g": "25", "preset": "veryfast"})
        video.codec_context.width, video.codec_context.height = width, height
        video.codec_context.pix_fmt = "yuv444p" if width % 2 else "yuv420p"
        video.time_base = video.codec_context.time_base = Fraction(1, 1000)
        video.codec_context.colorspace, video.codec_context.color_range = colours
        if rotation:
            video.set_display_rotation(rotation)
        audio = container.add_stream("aac", 8000, layout="mono") if sound else None
        samples = 0
        for number, time in enumerate(milliseconds):
            frame = av.VideoFrame.from_ndarray(pictures(number), format="rgb24").reformat(
                format=video.codec_context.pix_fmt,
                dst_colorspace=colours[0],
                dst_color_range=colours[1],
            )
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(video.encode(frame))
            while audio and samples < time * 8:
                tone = np.sin(np.arange(samples, samples + 1024) / 3, dtype=np.float32)[None]
                chunk = av.AudioFrame.from_ndarray(tone, format="fltp", layout="mono")
                chunk.sample_rate, chunk.pts = 8000, samples
                container.mux(audio.encode(chunk))
                samples += 1024
        for stream in container.streams:
            container.mux(stream.encode(None))
    return path


def panning(number, height=48, width=64):
    """Coloured blocks that slide by, so that a frame is wrong if the one before it is."""
    blocks = np.random.default_rng(0).integers(0, 255, (height // 8, 100, 3), np.uint8)
    wide = cv2.resize(blocks, (800, height), interpolation=cv2.INTER_LINEAR)
    return np.ascontiguousarray(np.roll(wide, -2 * number, axis=1)[:, :width])


def write_bag(path, storage, numbers=range(6), pictures=scene, version=9, compression="NONE"):
    """Two cameras at 10 Hz, with depth, CameraInfo, a latched topic and a type of its own."""
    ros1 = storage == "ros1"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg("float32 volts\nuint8[] cells", "acme/msg/Battery"))
    if ros1:
        writer = rosbag1.Writer(path)
        if compression != "NONE":
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer = rosbag2.Writer(path, version=version, storage_plugin=plugin)
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
    connections = {}

    def write(topic, time, msgtype, *fields, qos=BEST_EFFORT):
        if topic not in connections:
            more = {"latching": int(qos is LATCHED)} if ros1 else {"offered_qos_profiles": [qos]}
            connections[topic] = writer.add_connection(topic, msgtype, typestore=store, **more)
        writer.write(connections[topic], time, serialize(store.types[msgtype](*fields), msgtype))

    with writer:
        if numbers[0] == 0:
            write("/robot_description", EPOCH, "std_msgs/msg/String", "<robot/>", qos=LATCHED)
        for number in numbers:
            time, rgb = EPOCH + number * PERIOD, pictures(number)
            height, width = rgb.shape[:2]
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(time - 5_000_000, 10**9))
            header = store.types["std_msgs/msg/Header"](*[number][:ros1], stamp, "optical")
            bgr = np.ascontiguousarray(rgb[..., ::-1])
            image = (header, height, width, "bgr8", 0, 3 * width, bgr.reshape(-1))
            write(FRONT, time, "sensor_msgs/msg/Image", *image)
            roi = store.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
            matrices = (np.zeros(5), np.arange(9.0), np.eye(3).ravel(), np.arange(12.0))
            info = (header, height, width, "plumb_bob", *matrices, 0, 0, roi)
            write("/front/camera_info", time + 1, "sensor_msgs/msg/CameraInfo", *info)
            header = dataclasses.replace(header, frame_id="down")
            jpeg = (header, "bgr8; jpeg compressed bgr8", cv2.imencode(".jpg", bgr)[1].ravel())
            write(DOWN, time + 2, "sensor_msgs/msg/CompressedImage", *jpeg)
            depth = (header, 2, 2, "16UC1", 0, 4, np.arange(8, dtype=np.uint8))
            write("/front/depth", time + 3, "sensor_msgs/msg/Image", *depth)
            write(
                "/battery", time + 4, "acme/msg/Battery", 22.5, np.full(3, number % 256, np.uint8)
            )
    return path
