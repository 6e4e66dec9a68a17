"""Everything that a bag holds is kept, or its loss is named."""

import shutil
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
import skimage.data
import yaml
import zstandard
from mcap.reader import make_reader
from mcap.records import Attachment
from mcap.writer import CompressionType, IndexType, Writer
from recording_kit import DOWN, EPOCH, FRONT, PERIOD, convert, write_bag
from rosbags.rosbag2 import Reader

from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.sources import read_frames

STORAGES = {"mcap": ".mcap", "sqlite3": ".db3"}


def edit_metadata(folder, **changes):
    values = yaml.safe_load((folder / "metadata.yaml").read_text())
    values["rosbag2_bagfile_information"] |= changes
    (folder / "metadata.yaml").write_text(yaml.safe_dump(values))


def split_bag(tmp_path, storage, **options):
    """Two parts of three frames, of which metadata.yaml lists only the first."""
    folder = write_bag(tmp_path / "flight_0", storage, range(3), **options)
    later = write_bag(tmp_path / "flight_1", storage, range(3, 6), **options)
    shutil.copy(next(later.glob("flight_1.*")), folder)
    return folder


def restore(source, output):
    """Return the times of the frames in tenths of a second, and the faults."""
    faults = []
    frames = convert(source, output, topics=[FRONT], on_error=faults.append)
    return [round(10 * frame.time) for frame in frames], [str(fault) for fault in faults]


@pytest.mark.parametrize("storage", STORAGES)
def test_part_that_the_metadata_does_not_list_is_read(tmp_path, storage):
    assert restore(split_bag(tmp_path, storage), tmp_path / "out") == (list(range(6)), [])
    with Reader(tmp_path / "out") as reader:
        assert reader.topics["/battery"].msgcount == 6


def test_stranger_in_the_folder_and_missing_part_are_named(tmp_path):
    source = split_bag(tmp_path, "mcap")
    (source / "flight_1.mcap").rename(source / "restored.mcap")
    edit_metadata(source, relative_file_paths=["flight_0.mcap", "flight_1.mcap"])
    frames, (missing, stranger) = restore(source, tmp_path / "out")
    assert frames == [0, 1, 2]
    assert "flight_1.mcap is listed in metadata.yaml, but is missing" in missing
    assert "restored.mcap is not read" in stranger


@pytest.mark.parametrize("storage", STORAGES)
def test_unreadable_part_is_named_and_the_rest_is_restored(tmp_path, storage):
    source = split_bag(tmp_path, storage)
    (source / f"flight_2{STORAGES[storage]}").write_bytes(b"\0" * 100)
    frames, (fault,) = restore(source, tmp_path / "out")
    assert frames == list(range(6))
    assert f"flight_2{STORAGES[storage]} cannot be read" in fault


def test_unfinished_ros1_part_is_named(tmp_path):
    (source := tmp_path / "in").mkdir()
    data = write_bag(source / "flight_0.bag", "ros1").read_bytes()
    (source / "flight_1.bag.active").write_bytes(data[:20_000])
    frames, (fault,) = restore(source, tmp_path / "out.bag")
    assert frames == list(range(6))
    assert "flight_1.bag.active" in fault
    assert "rosbag reindex" in fault


@pytest.mark.parametrize("storage", STORAGES)
def test_empty_storage_identifier_is_read(tmp_path, storage):
    edit_metadata(source := write_bag(tmp_path / "in", storage), storage_identifier="")
    assert restore(source, tmp_path / "out") == (list(range(6)), [])
    assert f"storage_identifier: {storage}" in (tmp_path / "out" / "metadata.yaml").read_text()


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("compression", ["FILE", "MESSAGE"])
def test_compressed_parts_are_read_without_metadata(tmp_path, storage, compression):
    source = split_bag(tmp_path, storage, compression=compression)
    (source / "metadata.yaml").unlink()
    assert restore(source, tmp_path / "out") == (list(range(6)), [])
    assert restore(max(source.iterdir()), tmp_path / "one") == ([0, 1, 2], [])
    with Reader(tmp_path / "out") as reader:
        assert len(list(reader.messages(reader.topics["/battery"].connections))) == 6


def test_part_and_its_decompressed_copy_are_read_once(tmp_path):
    source = write_bag(tmp_path / "in", "mcap", compression="FILE")
    with zstandard.open(source / "in.mcap.zstd") as packed:
        (source / "in.mcap").write_bytes(packed.read())
    assert restore(source, tmp_path / "out") == (list(range(6)), [])


def test_messages_still_in_sqlites_log_are_read_and_the_input_is_unchanged(tmp_path):
    live = write_bag(tmp_path / "live", "sqlite3")
    with closing(sqlite3.connect(live / "live.db3")) as recorder:
        recorder.executescript(
            "PRAGMA journal_mode = WAL; INSERT INTO messages (topic_id, timestamp, data) "
            f"SELECT topic_id, timestamp + {6 * PERIOD}, data FROM messages;"
        )
        source = shutil.copytree(live, tmp_path / "cut off")
    before = {path: path.read_bytes() for path in source.iterdir()}
    assert restore(source, tmp_path / "out") == (list(range(12)), [])
    assert {path: path.read_bytes() for path in source.iterdir()} == before


@pytest.mark.parametrize("text", ["", "a: [", "rosbag2_bagfile_information: {version: 5}"])
def test_damaged_metadata_is_named_with_the_way_out(tmp_path, text):
    ((source := write_bag(tmp_path / "in", "mcap")) / "metadata.yaml").write_text(text)
    with pytest.raises(MediaError, match=r"metadata\.yaml is not a bag's metadata.*Move it away"):
        convert(source, tmp_path / "out", topics=[FRONT])


def rich_mcap(tmp_path, first_time=EPOCH, **options):
    """The usual bag as the `mcap` library writes it, with all else that the format can hold."""
    plain = write_bag(tmp_path / "plain", "mcap") / "plain.mcap"
    with plain.open("rb") as old, (tmp_path / "in.mcap").open("wb") as new:
        writer, channels = Writer(new, chunk_size=5000, **options), {}
        writer.start("ros2")
        writer.add_attachment(5, 7, "calibration.yaml", "text/yaml", b"fx: 912")
        writer.add_metadata("airframe", {"serial": "<A7>"})
        for number, (schema, channel, message) in enumerate(make_reader(old).iter_messages()):
            if channel.id not in channels:
                key = writer.register_schema(schema.name, schema.encoding, schema.data)
                tags = channel.metadata | {"publisher": "gimbal"}
                channels[channel.id] = writer.register_channel(channel.topic, "cdr", key, tags)
            time = message.log_time - EPOCH + first_time
            writer.add_message(channels[channel.id], time, message.data, EPOCH - number, number + 1)
        writer.add_message(writer.register_channel("/notes", "json", 0), time, b"{}", 3, 4)
        writer.finish()
    return tmp_path / "in.mcap"


def contents(path):
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        messages = [
            (c.topic, c.metadata.get("publisher"), m.log_time, m.publish_time, m.sequence, m.data)
            for _, c, m in reader.iter_messages()
            if "/restored/" not in c.topic and "/weather/" not in c.topic
        ]
        records = {each.name: each.metadata for each in reader.iter_metadata()}
        return messages, list(reader.iter_attachments()), records["airframe"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": CompressionType.LZ4},
        {"use_chunking": False},
        {"use_statistics": False, "index_types": IndexType.NONE, "first_time": 0},
        {"repeat_schemas": False, "index_types": IndexType.NONE},
    ],
    ids=["zstd", "lz4", "no chunks", "no index", "no schemas in the summary"],
)
def test_mcap_keeps_attachments_metadata_publish_times_and_sequences(tmp_path, options):
    source = rich_mcap(tmp_path, **options)
    assert restore(source, tmp_path / "out") == (list(range(6)), [])
    messages, attachments, airframe = contents(tmp_path / "out" / "out.mcap")
    assert messages == contents(source)[0]
    assert attachments == [Attachment(5, 7, "calibration.yaml", "text/yaml", b"fx: 912")]
    assert airframe == {"serial": "<A7>"}


def test_what_sqlite_cannot_hold_is_named(tmp_path):
    _, (fault,) = restore(rich_mcap(tmp_path), tmp_path / "out.db3")
    assert "attachments and metadata records, publish times, sequence numbers" in fault


@pytest.mark.parametrize("damage", ["cut off", "changed"])
def test_damaged_mcap_is_restored_as_far_as_it_goes_and_named(tmp_path, damage):
    source = rich_mcap(tmp_path, compression=CompressionType.NONE)
    data = source.read_bytes()
    place = len(data) * 6 // 10
    source.write_bytes(
        data[:place] + (b"\1" * 8 + data[place + 8 :] if damage == "changed" else b"")
    )
    frames, (fault,) = restore(source, tmp_path / "out.mcap")
    assert frames in ([0, 1, 2], [0, 1, 2, 3])
    assert "in.mcap cannot be read to its end" in fault
    assert len(contents(tmp_path / "out.mcap")[1]) == 1


def test_jpeg_that_is_damaged_inside_is_named(tmp_path, capfd):
    photo = cv2.resize(skimage.data.astronaut(), (160, 120))
    source = write_bag(tmp_path / "in", "mcap", range(2), lambda _: photo)
    jpeg = cv2.imencode(".jpg", np.ascontiguousarray(photo[..., ::-1]))[1].tobytes()
    damaged = jpeg[:2000] + bytes(4096) + jpeg[6096:]
    (source / "in.mcap").write_bytes((source / "in.mcap").read_bytes().replace(jpeg, damaged, 1))
    faults = []
    assert [frame.name for frame in read_frames(source, topic=DOWN, on_error=faults.append)] == [
        "1"
    ]
    assert f"{DOWN} at 0.000 s: the JPEG is damaged" in str(faults[0])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("suffix", STORAGES.values())
def test_custom_data_of_a_bare_file_is_kept(tmp_path, suffix):
    edit_metadata(source := write_bag(tmp_path / "in", "mcap"), custom_data={"pilot": "Zoë: #1"})
    convert(source, tmp_path / f"bare{suffix}", topics=[FRONT])
    convert(tmp_path / f"bare{suffix}", tmp_path / "out", topics=[DOWN], notes={"run": "2"})
    values = yaml.safe_load((tmp_path / "out" / "metadata.yaml").read_bytes())
    assert values["rosbag2_bagfile_information"]["custom_data"] == {"pilot": "Zoë: #1", "run": "2"}
