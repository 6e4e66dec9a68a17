"""Whatever is missing from a video file is named, and nothing else is."""

import functools
import io
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recording_kit import convert, difference, panning, scene, untouched, write_video

from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.frames import Stretch
from ros_weather_restore.recordings.sources import read_frames

FRAMES = 60
KINDS = {
    "mkv": ("matroska", "libx264"),
    "webm": ("webm", "libvpx-vp9"),
    "avi": ("avi", "mpeg4"),
    "ts": ("mpegts", "libx264"),
    "hevc.ts": ("mpegts", "libx265"),
    "flv": ("flv", "libx264"),
    "wmv": ("asf", "wmv2"),
    "mpg": ("mpeg", "mpeg2video"),
}


@functools.cache
def encoded(kind, first=0, frames=FRAMES, size=(48, 64)):
    muxer, codec = KINDS[kind]
    options = {"g": "10", "x265-params": "log-level=none", "deadline": "realtime"}
    if kind == "avi":
        options["qmax"] = "2"  # So that the header's 6 kB are not most of the file.
    with av.open(file := io.BytesIO(), "w", format=muxer) as container:
        stream = container.add_stream(codec, 25, options, height=size[0], width=size[1])
        for number in range(first, first + frames):
            frame = av.VideoFrame.from_ndarray(panning(number, *size), format="rgb24")
            frame.pts, frame.time_base = number, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return file.getvalue()


def read(path, data, **options):
    path.write_bytes(data)
    faults = []
    frames = list(read_frames(path, on_error=faults.append, **options))
    return frames, [str(fault) for fault in faults]


@pytest.mark.parametrize("kind", KINDS)
def test_whole_file_has_no_fault(tmp_path, kind):
    frames, faults = read(tmp_path / f"in.{kind}", encoded(kind))
    assert (len(frames), faults) == (FRAMES, [])


@pytest.mark.parametrize("kind", ["mkv", "avi", "webm", "ts"])
def test_half_a_file_is_restored_as_far_as_it_goes_and_named(tmp_path, kind):
    (source := tmp_path / f"half.{kind}").write_bytes(encoded(kind)[: len(encoded(kind)) // 2 + 1])
    faults = []
    frames = convert(source, tmp_path / f"out.{kind}", on_error=faults.append)
    assert 10 < len(frames) == len(list(read_frames(tmp_path / f"out.{kind}"))) < FRAMES
    assert f"{source} is cut short" in str(faults[-1])


def test_transport_stream_without_whole_groups_of_frames_is_named(tmp_path):
    frames, faults = read(tmp_path / "in.ts", encoded("ts", 10, 20) + encoded("ts", 50, 20))
    assert len(frames) == 40
    assert faults == [f"{tmp_path / 'in.ts'}: frames from 0.68 to 1.52 s are missing or damaged."]
    assert (
        read(tmp_path / "in.ts", (tmp_path / "in.ts").read_bytes(), stretch=Stretch(1.6))[1] == []
    )


# An MPEG program stream counts nothing, and has no time for most of its frames.
ACCOUNTABLE = [kind for kind in KINDS if kind != "mpg"]


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(ACCOUNTABLE), st.floats(0.35, 0.75), st.floats(0.02, 0.2), st.booleans())
def test_missing_frames_never_go_unnamed(tmp_path_factory, kind, place, share, zeroed):
    data = encoded(kind)
    start, length = (int(len(data) * each) // 188 * 188 for each in (place, share))
    hole = bytes(length) if zeroed else b""
    path = tmp_path_factory.getbasetemp() / f"holed.{kind}"
    frames, faults = read(path, data[:start] + hole + data[start + length :])
    assert len(frames) == FRAMES or faults
    assert np.all(np.diff([frame.time for frame in frames]) > 0)


def test_stream_that_begins_between_key_frames_says_so(tmp_path):
    with av.open(io.BytesIO(encoded("ts"))) as container:
        fourth = [packet.pos for packet in container.demux()][3]
    frames, faults = read(tmp_path / "in.ts", encoded("ts")[fourth:])
    assert len(frames) == 50
    assert "begins between key frames: its first 7 frames" in faults[0]


def test_segments_of_one_recording_join_without_a_fault(tmp_path):
    frames, faults = read(tmp_path / "in.ts", encoded("ts", 10, 23) + encoded("ts", 33, 20))
    assert faults == []
    assert [frame.time for frame in frames] == pytest.approx(np.arange(43) / 25)


@pytest.mark.parametrize("suffix", [".ts", ".mp4", ".mkv"])
@pytest.mark.parametrize("first_starts", [0, 100_000], ids=["same clock", "later clock"])
def test_joined_transport_streams_keep_their_sound_in_step(tmp_path, suffix, first_starts):
    def part(name, start):
        write_video(tmp_path / "part.ts", range(0, 2000, 40))
        options = {"output_ts_offset": f"{start}ms"}
        with av.open(tmp_path / "part.ts") as old, av.open(name, "w", options=options) as new:
            copies = [new.add_stream_from_template(stream) for stream in old.streams]
            for packet in old.demux():
                if packet.size:
                    packet.stream = copies[packet.stream.index]
                    new.mux(packet)
        return name.read_bytes()

    def times(path):
        with av.open(path) as container:
            packets = [packet for packet in container.demux() if packet.size]
            return [
                sorted(float(p.pts * p.time_base) for p in packets if p.stream.type == kind)
                for kind in ("video", "audio")
            ]

    joined = part(tmp_path / "a.ts", first_starts) + part(tmp_path / "b.ts", 0)
    (tmp_path / "in.ts").write_bytes(joined)
    convert(tmp_path / "in.ts", tmp_path / f"out{suffix}")
    (picture, sound), (all_pictures, all_sound) = map(
        times, (tmp_path / "b.ts", tmp_path / f"out{suffix}")
    )
    assert (len(all_pictures), len(all_sound)) == (100, 2 * len(sound))
    assert 0.03 < min(np.diff(all_pictures)) <= max(np.diff(all_pictures)) < 0.25
    assert all_sound[-1] - all_pictures[-1] == pytest.approx(sound[-1] - picture[-1], abs=0.002)


def test_each_part_keeps_its_size_or_the_run_is_refused(tmp_path):
    source = tmp_path / "in.ts"
    source.write_bytes(encoded("ts", 0, 10) + encoded("ts", 0, 10, (64, 96)))
    convert(source, tmp_path / "out.ts")
    frames = list(read_frames(tmp_path / "out.ts"))
    assert [frame.rgb.shape[:2] for frame in frames] == [(48, 64)] * 10 + [(64, 96)] * 10
    assert difference(frames[-1].rgb, 255 - list(read_frames(source))[-1].rgb) < 6
    with pytest.raises(MediaError, match=r"from 64x48 to 96x64 at 0\.40 s.*\.ts output"):
        convert(source, tmp_path / "out.mp4")
    assert not (tmp_path / "out.mp4").exists()
    assert len(convert(source, tmp_path / "out.mp4", stretch=Stretch(0.4))) == 10


def test_slow_video_loses_no_frame_before_the_end_of_a_stretch(tmp_path):
    source = write_video(tmp_path / "in.mp4", range(0, 200_000, 10_000), scene, sound=False)
    assert len(convert(source, None, untouched, stretch=Stretch(0, 95))) == 10
