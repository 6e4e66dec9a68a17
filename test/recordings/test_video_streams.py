"""Telemetry, timecode and a video's other streams are kept."""

import json
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recording_kit import convert, difference, scene, write_video

from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.frames import Stretch
from ros_weather_restore.recordings.sources import read_frames
from ros_weather_restore.recordings.video.timecode import advanced

TELEMETRY = [b"\x06\x0e\x2b\x34" + bytes([number]) * (20 + number) for number in range(10)]
MILLISECOND = Fraction(1, 1000)


def write_flight(path, data_codec=None, timecode=None, prepare=None):
    with av.open(path, "w") as container:
        video = container.add_stream("libx264", 25, {"bf": "0"}, width=64, height=48)
        if timecode:
            video.metadata["timecode"] = timecode
        if data_codec:
            data = container.add_data_stream(data_codec)
            data.time_base = MILLISECOND
        if prepare:
            prepare(container)
        for number, payload in enumerate(TELEMETRY):
            container.mux(video.encode(av.VideoFrame.from_ndarray(scene(number), format="rgb24")))
            if data_codec:
                packet = av.Packet(payload)
                packet.stream, packet.time_base, packet.duration = data, MILLISECOND, 40
                packet.pts = packet.dts = 40 * number
                container.mux(packet)
        container.mux(video.encode(None))
    return path


@pytest.mark.parametrize(("suffix", "codec"), [(".ts", "klv"), (".mp4", "bin_data")])
def test_telemetry_stays_in_a_container_that_holds_it(tmp_path, suffix, codec):
    source = write_flight(tmp_path / f"in{suffix}", codec, "01:02:03:04")
    convert(source, output := tmp_path / f"out{suffix}")
    with av.open(output) as container:
        assert container.streams.data[0].name == codec
        packets = [packet for packet in container.demux(data=0) if packet.size]
        assert [bytes(packet) for packet in packets] == TELEMETRY
        assert [float(p.pts * p.time_base) for p in packets] == pytest.approx(np.arange(10) / 25)
    assert sorted(tmp_path.iterdir()) == [source, output]


@pytest.mark.parametrize("names", ["klv.ts out.mp4", "klv.ts out.mov", "dji.mp4 out.mp4"])
def test_other_telemetry_goes_to_files_beside_the_video(tmp_path, names):
    source, output = (tmp_path / name for name in names.split())
    write_flight(source, "klv" if source.suffix == ".ts" else "bin_data")
    source.write_bytes(source.read_bytes().replace(b"gpmd", b"djmd"))
    convert(source, output, stretch=Stretch(0.08))
    index = tmp_path / f"{output.name}.streams.jsonl"
    stream, *packets = map(json.loads, index.read_text().splitlines())
    data = (tmp_path / stream["file"]).read_bytes()
    assert data == b"".join(TELEMETRY[2:])
    assert [data[each["offset"] :][: each["size"]] for each in packets] == TELEMETRY[2:]
    assert [each["time"] for each in packets] == pytest.approx(np.arange(8) / 25)
    output.unlink()
    with pytest.raises(MediaError, match=r"stream1\.bin exists"):
        convert(source, output)


@pytest.mark.parametrize("suffix", [".mov", ".mp4", ".mkv"])
def test_timecode_is_kept_and_follows_the_cut(tmp_path, suffix):
    source = write_flight(tmp_path / "in.mov", timecode="01:02:59:23")
    convert(source, output := tmp_path / f"out{suffix}", stretch=Stretch(0.2))
    with av.open(output) as container:
        tags = {key.lower(): value for key, value in container.streams.video[0].metadata.items()}
    assert tags["timecode"] == "01:03:00:03"
    assert sorted(tmp_path.iterdir()) == [source, output]


def test_timecode_goes_beside_a_transport_stream(tmp_path):
    convert(write_flight(tmp_path / "in.mov", timecode="01:02:03:04"), tmp_path / "out.ts")
    stream = json.loads((tmp_path / "out.ts.streams.jsonl").read_text().splitlines()[0])
    assert stream["tags"]["timecode"] == "01:02:03:04"


DROP_FRAME = [
    f"00:{minute:02}:{second:02};{frame:02}"
    for minute in range(21)
    for second in range(60)
    for frame in range(30)
    if second or frame > 1 or minute % 10 == 0
]


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, 18_000), st.integers(0, 19_000) | st.sampled_from([1800, 17_982]))
def test_drop_frame_timecode_skips_two_numbers_a_minute(first, frames):
    rate = Fraction(30_000, 1001)
    assert advanced(DROP_FRAME[first], frames / float(rate), rate) == DROP_FRAME[first + frames]


def test_attachments_and_chapters_are_kept(tmp_path):
    def prepare(container):
        container.add_attachment("lens.txt", "text/plain", b"fx 912")
        chapter = {"id": 1, "start": 200, "end": 400, "time_base": MILLISECOND}
        container.set_chapters([chapter | {"metadata": {"title": "landing"}}])

    source = write_flight(tmp_path / "in.mkv", prepare=prepare)
    convert(source, tmp_path / "out.mkv", stretch=Stretch(0.08))
    with av.open(tmp_path / "out.mkv") as container:
        assert container.streams.attachments[0].data == b"fx 912"
        (chapter,) = container.chapters()
    assert chapter["metadata"] == {"title": "landing"}
    assert float(chapter["start"] * chapter["time_base"]) == pytest.approx(0.12)
    convert(source, tmp_path / "out.mp4")
    assert (tmp_path / "out.mp4.stream1.bin").read_bytes() == b"fx 912"


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_cover_picture_is_kept(tmp_path, suffix):
    cover = []

    def prepare(container):
        stream = container.add_stream("mjpeg", 25, width=32, height=24, pix_fmt="yuvj420p")
        stream.disposition = av.stream.Disposition.attached_pic
        (packet,) = stream.encode(av.VideoFrame.from_ndarray(scene(0, 24, 32), format="rgb24"))
        cover.append(bytes(packet))
        container.mux(packet)

    source = write_flight(tmp_path / "in.mp4", prepare=prepare)
    convert(source, tmp_path / f"out{suffix}", stretch=Stretch(0.08))
    assert any(cover[0] in path.read_bytes() for path in tmp_path.glob("out*"))
    assert len(list(read_frames(tmp_path / f"out{suffix}"))) == 8


def test_rotated_video_is_turned_upright_where_no_tag_can_say_so(tmp_path):
    source = write_video(tmp_path / "in.mp4", range(0, 200, 40), rotation=90)
    convert(source, tmp_path / "out.ts")
    first = next(read_frames(tmp_path / "out.ts"))
    assert difference(first.rgb, 255 - np.rot90(scene())) < 2.5


def test_a_tag_that_is_not_utf_8_stops_nothing(tmp_path):
    source = write_flight(tmp_path / "in.mp4", prepare=lambda c: c.metadata.update(title="cafe"))
    source.write_bytes(source.read_bytes().replace(b"cafe", "café".encode("latin-1")))
    convert(source, output := tmp_path / "out.mp4")
    assert len(list(read_frames(output))) == len(TELEMETRY)
    with av.open(output) as container:
        assert container.metadata["title"].startswith("caf")
