import shutil
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
import yaml
from recording_kit import (
    DOWN,
    EPOCH,
    FRONT,
    PERIOD,
    convert,
    difference,
    scene,
    untouched,
    write_bag,
)
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader

from ros_weather_restore.recordings.bags.qos import RELIABLE, read_qos, stored_qos
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.frames import Stretch
from ros_weather_restore.recordings.sources import read_frames

# The magic number, and the only flags that roslz4 reads.
ROS_LZ4_FRAME = b"\x04\x22\x4d\x18\x64"
WEATHER = [
    "weather/status",
    *(f"weather/{n}" for n in ("haze_density", "rain_intensity", "snow_intensity")),
    "weather/visibility",
]


@pytest.fixture(params=["mcap", "sqlite3", "ros1"])
def paths(request, tmp_path):
    suffix = ".bag" if request.param == "ros1" else ""
    return write_bag(tmp_path / f"in{suffix}", request.param), tmp_path / f"out{suffix}"


def records(path, added=False):
    with (rosbag1.Reader if path.suffix == ".bag" else rosbag2.Reader)(path) as reader:
        return [
            (c.topic, c.msgtype, c.ext, c.digest, time, bytes(data))
            for c, time, data in reader.messages()
            if added == ("/restored/" in c.topic or "/weather/" in c.topic)
        ]


def parsed(path, topic):
    with AnyReader([path]) as reader:
        messages = reader.messages(reader.topics[topic].connections)
        return [reader.deserialize(data, c.msgtype) for c, _, data in messages]


def metadata(path):
    return yaml.safe_load((path / "metadata.yaml").read_text())["rosbag2_bagfile_information"]


def rewrite_metadata(path, values):
    (path / "metadata.yaml").write_text(yaml.safe_dump({"rosbag2_bagfile_information": values}))


def test_originals_are_kept_and_each_camera_gains_the_nodes_topics(paths):
    source, output = paths
    convert(source, output, topics=[FRONT, DOWN])
    assert records(output) == records(source)
    assert {record[0] for record in records(output, added=True)} == {
        *(f"/front/{name}" for name in ["restored/image", "restored/camera_info", *WEATHER]),
        *(f"/down/{name}" for name in ["restored/image/compressed", *WEATHER]),
    }
    topics = [
        FRONT,
        "/front/restored/image",
        "/front/restored/camera_info",
        "/front/weather/status",
    ]
    frames = list(zip(*(parsed(output, topic) for topic in topics), strict=True))
    assert len(frames) == 6
    for original, image, info, status in frames:
        assert repr(image.header) == repr(status.header) == repr(original.header)
        assert repr(info.header.stamp) == repr(original.header.stamp)
        assert (image.encoding, info.distortion_model) == ("bgr8", "plumb_bob")
        assert np.array_equal(image.data, 255 - original.data)
        assert {pair.key: pair.value for pair in status.status[0].values}["applied"] == "haze"
    assert [each.data for each in parsed(output, "/down/weather/haze_density")] == [0.5] * 6
    jpeg = parsed(output, "/down/restored/image/compressed")[5]
    assert difference(cv2.imdecode(jpeg.data, cv2.IMREAD_COLOR)[..., ::-1], 255 - scene(5)) < 2


def test_untouched_jpeg_is_not_compressed_again(paths):
    source, output = paths
    convert(source, output, untouched, topics=["down/image_raw"])
    restored = [r[-2:] for r in records(output, added=True) if "restored" in r[0]]
    assert restored == [r[-2:] for r in records(source) if r[0] == DOWN]


def test_several_cameras_are_listed_without_depth(paths):
    with pytest.raises(MediaError, match=f"(?s)2 cameras.*{DOWN}.*{FRONT}") as error:
        convert(*paths)
    assert "/front/depth" not in str(error.value)
    with pytest.raises(MediaError, match="is depth"):
        convert(*paths, topics=["/front/depth"])
    with pytest.raises(MediaError, match="not a camera"):
        convert(*paths, topics=["/battery"])


def test_stretch_cuts_every_topic_and_keeps_the_latched_one(paths):
    source, output = paths
    frames = convert(source, output, topics=[FRONT], stretch=Stretch(0.2, 0.4))
    assert [frame.time for frame in frames] == [0.2, 0.3]
    start, end = EPOCH + 2 * PERIOD, EPOCH + 4 * PERIOD
    (latched,) = [(*r[:4], start, r[5]) for r in records(source) if r[0] == "/robot_description"]
    expected = [latched, *(r for r in records(source) if start <= r[4] < end)]
    assert sorted(records(output), key=repr) == sorted(expected, key=repr)


def test_frames_carry_stamps_and_camera_info(paths):
    frames = list(read_frames(paths[0], topic=FRONT))
    assert np.array_equal(frames[3].rgb, scene(3))
    assert frames[3].stamp == pytest.approx(EPOCH / 1e9 + 0.295, abs=1e-6)
    assert frames[0].camera_info.width == 64


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.parametrize(("version", "compression"), [(8, "NONE"), (9, "FILE"), (9, "MESSAGE")])
def test_version_storage_and_compression_are_kept(tmp_path, storage, version, compression):
    source = write_bag(tmp_path / "in", storage, version=version, compression=compression)
    convert(source, tmp_path / "out", topics=[FRONT])
    for key in ("version", "storage_identifier", "compression_mode"):
        assert metadata(tmp_path / "out")[key] == metadata(source)[key]
    assert records(tmp_path / "out") == records(source)


def test_humble_bag_without_definitions_keeps_its_unknown_type(tmp_path):
    source = write_bag(tmp_path / "in", "sqlite3", version=8)
    with closing(sqlite3.connect(source / "in.db3")) as database:
        database.executescript(
            "DROP TABLE message_definitions; ALTER TABLE topics DROP type_description_hash;"
            "UPDATE schema SET schema_version = 3;"
        )
    values = metadata(source) | {"version": 5}
    for topic in values["topics_with_message_count"]:
        del topic["topic_metadata"]["type_description_hash"]
    rewrite_metadata(source, values)
    for output in (tmp_path / "out", tmp_path / "out.mcap"):
        convert(source, output, topics=[FRONT])
        assert records(output) == records(source)
    assert metadata(tmp_path / "out")["version"] == 5


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_definitions_encoded_as_unknown_lose_no_message(tmp_path, storage):
    source = write_bag(tmp_path / "in", storage)
    expected, file = records(source), next(source.glob("in.*"))
    file.write_bytes(file.read_bytes().replace(b"ros2msg", b"unknown"))
    convert(source, tmp_path / "out", topics=[FRONT])
    assert records(tmp_path / "out") == expected


@pytest.mark.parametrize(
    ("storage", "compression", "suffix", "mark"),
    [
        ("ros1", "LZ4", ".bag", ROS_LZ4_FRAME),
        ("ros1", "BZ2", ".bag", b"=bz2"),
        ("mcap", "STORAGE", "", b"zstd"),
    ],
)
def test_compressed_chunks_stay_compressed(tmp_path, storage, compression, suffix, mark):
    source = write_bag(tmp_path / f"in{suffix}", storage, compression=compression)
    convert(source, output := tmp_path / f"out{suffix or '.mcap'}", topics=[FRONT])
    assert mark in output.read_bytes()
    assert [record[-2:] for record in records(output)] == [
        record[-2:] for record in records(source)
    ]


def test_topic_whose_qos_differs_from_the_metadata_is_not_lost(tmp_path):
    source = write_bag(tmp_path / "in", "mcap")
    expected, values = [record[-2:] for record in records(source)], metadata(source)
    for topic in values["topics_with_message_count"]:
        topic["topic_metadata"]["offered_qos_profiles"] *= 2
    rewrite_metadata(source, values)
    convert(source, tmp_path / "out", topics=[FRONT])
    assert [record[-2:] for record in records(tmp_path / "out")] == expected


@pytest.mark.parametrize(
    ("storage", "described"),
    [("ros1", False), ("mcap", False), ("mcap", True), ("sqlite3", False), ("sqlite3", True)],
)
def test_split_bag_becomes_one(tmp_path, storage, described):
    ros1 = ".bag" if storage == "ros1" else ""
    whole = write_bag(tmp_path / f"whole{ros1}", storage)
    (split := tmp_path / "split").mkdir()
    names = []
    for name, numbers in (("flight_9", range(3)), ("flight_10", range(3, 6))):
        part = write_bag(tmp_path / f"{name}{ros1}", storage, numbers)
        file = part if ros1 else next(part.glob("flight*"))
        names.append(file.name)
        shutil.copy(file, split)
    if described:
        rewrite_metadata(split, metadata(whole) | {"relative_file_paths": names})
    frames = convert(split, tmp_path / f"out{ros1}", topics=[FRONT])
    assert [frame.name for frame in frames] == list("012345")
    without_hash = [
        [(*r[:3], *r[4:]) for r in records(p)] for p in (tmp_path / f"out{ros1}", whole)
    ]
    assert without_hash[0] == without_hash[1]


def test_names_that_break_a_uri_work(tmp_path):
    source = write_bag(tmp_path / "in", "sqlite3").rename(tmp_path / "flight #2? 50%20")
    convert(source, tmp_path / "out #2", topics=[FRONT])
    assert len(list(read_frames(tmp_path / "out #2", topic="/front/restored/image"))) == 6
    assert sorted(path.name for path in tmp_path.iterdir()) == [source.name, "out #2"]


def test_restoring_again_never_mixes_topics(tmp_path):
    convert(write_bag(tmp_path / "0", "mcap"), tmp_path / "1", topics=[FRONT])
    convert(tmp_path / "1", tmp_path / "2", topics=[FRONT])
    assert len(parsed(tmp_path / "2", "/front/restored/image")) == 6
    assert len(parsed(tmp_path / "2", f"{FRONT}/restored/image")) == 6
    with pytest.raises(MediaError, match="already"):
        convert(tmp_path / "2", tmp_path / "3", topics=[FRONT])


def test_damaged_frame_is_named_and_its_message_kept(tmp_path):
    source = write_bag(tmp_path / "in", "sqlite3")
    with closing(sqlite3.connect(source / "in.db3")) as database, database:
        cut = "UPDATE messages SET data = substr(data, 1, 99) WHERE timestamp = ?"
        database.execute(cut, [EPOCH + 2 * PERIOD])
    faults = []
    assert len(convert(source, tmp_path / "out", topics=[FRONT], on_error=faults.append)) == 5
    assert [str(fault).partition(":")[0] for fault in faults] == [f"{FRONT} at 0.200 s"]
    assert records(tmp_path / "out") == records(source)


def test_cut_off_bag_is_named_with_its_repair(paths):
    source, output = paths
    file = source if source.is_file() else next(source.glob("in.*"))
    file.write_bytes(file.read_bytes()[:20000])
    with pytest.raises(MediaError, match="reindex"):
        convert(source, output, topics=[FRONT])
    assert list(source.parent.iterdir()) == [source]


def test_overwrite_replaces_only_an_older_bag(tmp_path):
    source, output = write_bag(tmp_path / "in", "mcap"), write_bag(tmp_path / "out", "sqlite3")
    with pytest.raises(MediaError, match="exists"):
        convert(source, output, topics=[FRONT])
    convert(source, output, topics=[FRONT], overwrite=True)
    assert sorted(path.name for path in output.iterdir()) == ["metadata.yaml", "out.mcap"]
    (output / "notes.txt").write_text("mine")
    for given, target in [(source, output), (source, source), (source / "in.mcap", source)]:
        with pytest.raises(MediaError, match=r"more than a bag|the input"):
            convert(given, target, topics=[FRONT], overwrite=True)


def test_a_queue_depth_in_quotes_is_a_number():
    (profile,) = stored_qos((RELIABLE,), 9)
    assert read_qos([{**profile, "depth": "10"}]) == (RELIABLE,)
