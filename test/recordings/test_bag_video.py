"""Bags whose cameras send H.264 or H.265."""

import functools
import json
import sqlite3
from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest
from mcap.reader import make_reader
from recording_kit import EPOCH, PERIOD, convert, difference, panning, untouched
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from ros_weather_restore.cli.main import main
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.frames import Stretch
from ros_weather_restore.recordings.sources import read_frames

VIDEO = "foxglove_msgs/msg/CompressedVideo"
PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
IMAGE = "sensor_msgs/msg/CompressedImage"
LAYOUTS = {
    VIDEO: "builtin_interfaces/Time timestamp;string frame_id;uint8[] data;string format",
    PACKET: "std_msgs/Header header;int32 width;int32 height;string encoding;uint64 pts;"
    "uint8 flags;bool is_bigendian;uint8[] data",
}
TOPICS = {VIDEO: "/cam/video", PACKET: "/cam/image_raw/ffmpeg", IMAGE: "/cam/image_compressed"}
RESTORED = {VIDEO: "foxglove", PACKET: "ffmpeg", IMAGE: "compressed"}
FRAMES = 20


@functools.cache
def packets(codec="h264", b_frames=0, size=(48, 64)):
    """Each packet's frame number, whether it is a key frame, and its bytes. Every fifth is."""
    library = "x264" if codec == "h264" else "x265"
    encoder = av.CodecContext.create(f"lib{library}", "w")
    encoder.height, encoder.width = size
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 10)
    options = f"keyint=5:bframes={b_frames}:b-adapt=0:scenecut=0:open-gop=0:crf=12"
    encoder.options = {"x264-params": options, "x265-params": f"{options}:log-level=none"}
    sent = []
    for number in range(FRAMES):
        frame = av.VideoFrame.from_ndarray(panning(number, *size), format="rgb24")
        frame.pts = number
        sent += encoder.encode(frame)
    return [(each.pts, each.is_keyframe, bytes(each)) for each in sent + encoder.encode(None)]


def write_video_bag(path, msgtype, sent, declared="h264", storage="mcap", more_fields=()):
    ros1 = storage == "ros1"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    if msgtype in LAYOUTS:
        lines = [*LAYOUTS[msgtype].split(";"), *(f"string {name}" for name in more_fields)]
        store.register(get_types_from_msg("\n".join(lines), msgtype))
    if ros1:
        writer = rosbag1.Writer(path)
    else:
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
    with writer:
        connection = writer.add_connection(TOPICS[msgtype], msgtype, typestore=store)
        for place, (number, is_key_frame, data) in enumerate(sent):
            stamp = store.types["builtin_interfaces/msg/Time"](
                *divmod(EPOCH + number * PERIOD, 10**9)
            )
            header = store.types["std_msgs/msg/Header"](
                *([number] if ros1 else []), stamp, "optical"
            )
            data = np.frombuffer(data, np.uint8)
            fields = {
                VIDEO: (stamp, "optical", data, declared, *more_fields),
                PACKET: (header, 64, 48, declared, number, int(is_key_frame), False, data),
                IMAGE: (header, declared, data),
            }
            message = store.types[msgtype](*fields[msgtype])
            writer.write(connection, EPOCH + place * PERIOD, serialize(message, msgtype))
    return path


def parsed(path, topic):
    with AnyReader([path]) as reader:
        messages = reader.messages(reader.topics[topic].connections)
        return [reader.deserialize(data, c.msgtype) for c, _, data in messages]


def pictures(messages, codec="h264"):
    """Decode as a viewer does: one picture from each message, at once."""
    decoder = av.CodecContext.create(codec, "r")
    decoder.thread_count = 1
    decoded = [decoder.decode(av.Packet(each.data.tobytes())) for each in messages]
    return [picture.to_ndarray(format="rgb24") for (picture,) in decoded]


def number_of(message):
    stamp = message.timestamp if hasattr(message, "timestamp") else message.header.stamp
    return (stamp.sec * 10**9 + stamp.nanosec - EPOCH) / PERIOD


def assert_inverts(messages, numbers, codec="h264"):
    assert [number_of(each) for each in messages] == list(numbers)
    for number, picture in zip(numbers, pictures(messages, codec), strict=True):
        errors = [difference(picture, 255 - panning(number + step)) for step in (-1, 0, 1)]
        assert errors[1] < 0.7 * min(errors[0], errors[2])


@pytest.mark.parametrize(
    ("msgtype", "codec", "declared", "storage"),
    [
        (VIDEO, "h264", "h264", "mcap"),
        (VIDEO, "hevc", "h265", "sqlite3"),
        (VIDEO, "h264", "h264", "ros1"),
        (PACKET, "h264", "h264;yuv420p;bgr8;rgb8", "mcap"),
        (PACKET, "hevc", "hevc_nvenc", "sqlite3"),
        (IMAGE, "h264", "h264", "mcap"),
        (IMAGE, "hevc", "h265", "ros1"),
    ],
)
def test_restored_topic_has_the_inputs_type_and_codec(tmp_path, msgtype, codec, declared, storage):
    suffix = ".bag" if storage == "ros1" else ""
    source = write_video_bag(tmp_path / f"in{suffix}", msgtype, packets(codec), declared, storage)
    convert(source, output := tmp_path / f"out{suffix}")
    messages = parsed(output, f"/cam/restored/image/{RESTORED[msgtype]}")
    assert {each.__msgtype__ for each in messages} == {msgtype}
    assert {each.encoding if msgtype == PACKET else each.format for each in messages} == {declared}
    assert_inverts(messages, range(FRAMES), codec)
    assert_inverts(messages[10:], range(10, FRAMES), codec)
    if msgtype == PACKET:
        assert [each.pts for each in messages if each.flags] == [0, 5, 10, 15]
    assert [each.data.tobytes() for each in parsed(output, TOPICS[msgtype])] == [
        data for _, _, data in packets(codec)
    ]
    statuses = parsed(output, "/cam/weather/status")
    assert [(number_of(s), s.header.frame_id) for s in statuses] == [
        (number, "optical") for number in range(FRAMES)
    ]


@pytest.mark.parametrize("msgtype", [VIDEO, PACKET])
def test_humble_bag_without_definitions_is_read(tmp_path, msgtype):
    source = write_video_bag(tmp_path / "in", msgtype, packets(), storage="sqlite3")
    with closing(sqlite3.connect(source / "in.db3")) as database:
        database.executescript(
            "DROP TABLE message_definitions; ALTER TABLE topics DROP type_description_hash;"
        )
    convert(source / "in.db3", tmp_path / "out.mcap")
    restored = parsed(tmp_path / "out.mcap", f"/cam/restored/image/{RESTORED[msgtype]}")
    assert_inverts(restored, range(FRAMES))


def test_fields_of_a_later_layout_are_kept(tmp_path):
    source = write_video_bag(tmp_path / "in", VIDEO, packets(), more_fields=["lens"])
    convert(source, tmp_path / "out", untouched)
    assert {each.lens for each in parsed(tmp_path / "out", "/cam/restored/image/foxglove")} == {
        "lens"
    }


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_b_frames_come_out_in_order_and_without_any(tmp_path, codec):
    source = write_video_bag(tmp_path / "in", PACKET, packets(codec, b_frames=2), codec)
    frames = convert(source, tmp_path / "out")
    assert [frame.time for frame in frames] == pytest.approx(np.arange(FRAMES) / 10)
    assert_inverts(parsed(tmp_path / "out", "/cam/restored/image/ffmpeg"), range(FRAMES), codec)


@pytest.mark.parametrize("b_frames", [0, 2])
def test_stretch_that_starts_between_key_frames_has_all_its_frames(tmp_path, b_frames):
    source = write_video_bag(tmp_path / "in", VIDEO, packets(b_frames=b_frames))
    convert(source, tmp_path / "out", stretch=Stretch(1.2, 1.8 if not b_frames else 2))
    restored = parsed(tmp_path / "out", "/cam/restored/image/foxglove")
    assert_inverts(restored, range(12, 20 if b_frames else 18))


def test_each_part_of_a_stream_keeps_its_size(tmp_path):
    sent = packets()[:5] + packets(size=(64, 96))[5:10]
    convert(write_video_bag(tmp_path / "in", VIDEO, sent), tmp_path / "out")
    restored = pictures(parsed(tmp_path / "out", "/cam/restored/image/foxglove"))
    assert [each.shape[:2] for each in restored] == [(48, 64)] * 5 + [(64, 96)] * 5


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_lost_packet_is_named_once_and_the_weather_is_unknown_until_a_key_frame(tmp_path, codec):
    sent = [each for each in packets(codec) if each[0] != 6]
    faults = []
    convert(
        write_video_bag(tmp_path / "in", IMAGE, sent, codec),
        tmp_path / "out",
        on_error=faults.append,
    )
    (fault,) = map(str, faults)
    assert "/cam/image_compressed from 0.600 to 0.800 s: a video packet was lost" in fault
    restored = parsed(tmp_path / "out", "/cam/restored/image/compressed")
    assert_inverts(restored, [*range(6), *range(10, FRAMES)], codec)
    labels = {
        number_of(each): {pair.key: pair.value for pair in each.status[0].values}["label"]
        for each in parsed(tmp_path / "out", "/cam/weather/status")
    }
    assert [number for number, label in labels.items() if label == "unknown"] == [7, 8, 9]
    visibility = [each.data for each in parsed(tmp_path / "out", "/cam/weather/visibility")]
    assert visibility == [0.75] * 6 + [0] * 3 + [0.75] * 10


def test_command_restores_a_stream_that_begins_between_key_frames(tmp_path, capfd):
    source = write_video_bag(tmp_path / "in", VIDEO, packets()[2:])
    words = [source, "-o", tmp_path / "out.mcap", "--report", tmp_path / "r.jsonl"]
    words += ["--weather", "haze", "--backend", "cpu", "--build-engines", "false"]
    assert main(["run", *map(str, words)]) == 0
    printed = capfd.readouterr()
    assert printed.err == ""
    assert "/cam/video begins between key frames. Frames before the first: 3." in printed.out
    lines = [json.loads(line) for line in (tmp_path / "r.jsonl").read_text().splitlines()]
    assert [line["frame"] for line in lines] == list(range(3, 18))
    with (tmp_path / "out.mcap").open("rb") as file:
        restored = make_reader(file).iter_messages("/cam/restored/image/foxglove")
        assert [schema.name for schema, _, _ in restored] == [VIDEO] * 15


def test_other_commands_get_the_frames(tmp_path):
    frames = list(
        read_frames(write_video_bag(tmp_path / "in", PACKET, packets()), topic="/cam/image_raw")
    )
    assert [(frame.name, frame.frame_id) for frame in frames[-1:]] == [("19", "optical")]
    assert frames[7].stamp == pytest.approx(EPOCH / 1e9 + 0.7, abs=1e-6)
    assert np.argmin([difference(frames[7].rgb, panning(number)) for number in range(FRAMES)]) == 7


def test_stream_without_a_key_frame_says_so(tmp_path):
    with pytest.raises(MediaError, match="/cam/video has no key frame"):
        convert(write_video_bag(tmp_path / "in", VIDEO, packets()[1:5]), tmp_path / "out")


@pytest.mark.parametrize(
    ("msgtype", "reason"), [(VIDEO, "'av1' video, not H.264"), (IMAGE, "'av1', not JPEG")]
)
def test_camera_of_another_codec_is_named_as_the_closest(tmp_path, msgtype, reason):
    source = write_video_bag(tmp_path / "in", msgtype, packets(), "av1")
    with pytest.raises(
        MediaError, match=f"(?s)no camera.*closest:\n  {TOPICS[msgtype]} is {reason}"
    ):
        convert(source, tmp_path / "out")


def test_bag_without_a_camera_names_the_likeliest_topics_first(tmp_path):
    types = {"/imu": "sensor_msgs/msg/Imu", "/gimbal/h264": "std_msgs/msg/String"}
    types |= {"/down": "acme/msg/VideoChunk", "/front/image_raw": "sensor_msgs/msg/Image"}
    with rosbag2.Writer(tmp_path / "in", version=8) as writer:
        for topic, msgtype in types.items():
            connection = writer.add_connection(topic, msgtype, msgdef="uint8 a", rihs01="RIHS01_")
            if topic != "/front/image_raw":
                writer.write(connection, EPOCH, bytes(8))
    with pytest.raises(MediaError) as error:
        convert(tmp_path / "in", None)
    assert str(error.value).splitlines()[1:] == [
        "  /front/image_raw has no messages of its type sensor_msgs/msg/Image",
        "  /down is acme/msg/VideoChunk",
        "  /gimbal/h264 is std_msgs/msg/String",
        "  /imu is sensor_msgs/msg/Imu",
    ]
