import av
import numpy as np
import pytest
from recording_kit import convert, difference, scene, untouched, write_video

from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.frames import Stretch
from ros_weather_restore.recordings.sources import read_frames

UNEVEN = [0, 40, 80, 200, 233, 266, 700, 710, 800, 840]


def decoded(path):
    with av.open(f"file:{path}") as container:
        return list(container.decode(video=0))


def sound(path):
    with av.open(f"file:{path}") as container:
        packets = [packet for packet in container.demux(audio=0) if packet.size]
        return [(float(packet.pts * packet.time_base), bytes(packet)) for packet in packets]


@pytest.mark.parametrize("suffix", [".MP4", ".mov", ".mkv"])
def test_uneven_times_and_sound_are_kept(tmp_path, suffix):
    source = write_video(tmp_path / f"in{suffix}", UNEVEN)
    output = tmp_path / f"out{suffix}"
    convert(source, output)
    assert [frame.time for frame in decoded(output)] == [frame.time for frame in decoded(source)]
    assert np.diff([frame.time for frame in decoded(output)]) == pytest.approx(
        np.diff(UNEVEN) / 1e3
    )
    assert sound(output) == sound(source)


@pytest.mark.parametrize("colours", [(1, 1), (6, 1), (1, 2)], ids=["709", "601", "709 full"])
@pytest.mark.parametrize("size", [(48, 64), (45, 63)])
def test_colours_are_kept(tmp_path, colours, size):
    source = write_video(tmp_path / "in.mp4", UNEVEN, lambda n: scene(n, *size), colours=colours)
    frames = convert(source, tmp_path / "out.mp4")
    last = decoded(tmp_path / "out.mp4")[-1]
    assert (last.colorspace, last.color_range) == colours
    assert difference(frames[-1].rgb, scene(9, *size)) < 2
    assert difference(last.to_ndarray(format="rgb24"), 255 - scene(9, *size)) < 2.5


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_rotated_video_is_restored_upright_and_keeps_its_tag(tmp_path, degrees):
    source = write_video(tmp_path / "in.mp4", UNEVEN, rotation=degrees)
    frames = convert(source, tmp_path / "out.mp4")
    assert difference(frames[0].rgb, np.rot90(scene(), degrees // 90)) < 2
    first = decoded(tmp_path / "out.mp4")[0]
    assert first.rotation == decoded(source)[0].rotation != 0
    assert difference(first.to_ndarray(format="rgb24"), 255 - scene()) < 2.5


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
@pytest.mark.parametrize("start", [0.5, 7.5])
def test_stretch_starts_between_key_frames_with_its_sound(tmp_path, suffix, start):
    source = write_video(tmp_path / f"in{suffix}", range(0, 16000, 100))
    convert(source, tmp_path / "out.mp4", untouched, stretch=Stretch(start, start + 1))
    frames = decoded(tmp_path / "out.mp4")
    assert [frame.time for frame in frames] == pytest.approx(np.arange(10) / 10, abs=1e-3)
    assert difference(frames[0].to_ndarray(format="rgb24"), scene(int(start * 10))) < 2.2
    times = [time for time, _ in sound(tmp_path / "out.mp4")]
    assert -0.01 <= times[0] < 0.13
    assert 0.87 < times[-1] < 1.01


@pytest.mark.parametrize("suffix", [".webm", ".m2ts", ".ts"])
def test_other_containers_keep_every_frame_and_the_rate(tmp_path, suffix):
    source = write_video(tmp_path / "12:30 flight.mp4", range(0, 400, 40), sound=False)
    convert(source, tmp_path / f"out{suffix}")
    times = [frame.time for frame in read_frames(tmp_path / f"out{suffix}")]
    assert times == pytest.approx(np.arange(10) * 0.04)


def test_bare_h264_gets_even_times(tmp_path):
    source = write_video(tmp_path / "in.h264", range(0, 400, 40), sound=False)
    convert(source, tmp_path / "out.mp4")
    times = [frame.time for frame in decoded(tmp_path / "out.mp4")]
    assert times == pytest.approx(np.arange(10) * 0.04)


def test_video_cut_short_keeps_its_frames_and_is_named(tmp_path):
    with av.open(tmp_path / "in.mp4", "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("mpeg4", 25, width=64, height=48)
        for number in range(40):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(scene(number), format="rgb24")))
        container.mux(stream.encode(None))
    (source := tmp_path / "cut.mp4").write_bytes((tmp_path / "in.mp4").read_bytes()[:-600])
    faults = []
    frames = convert(source, tmp_path / "out.mp4", on_error=faults.append)
    assert 0 < len(frames) == len(decoded(tmp_path / "out.mp4")) < 40
    assert "cut.mp4 is cut short" in str(faults[-1])


def test_sound_is_never_dropped_silently(tmp_path):
    source = write_video(tmp_path / "in.mp4", UNEVEN)
    with pytest.raises(MediaError, match="cannot hold the aac sound"):
        convert(source, tmp_path / "out.webm")
    assert list(tmp_path.iterdir()) == [source]


def test_damaged_video_is_named(tmp_path):
    source = write_video(tmp_path / "in.mp4", UNEVEN)
    source.write_bytes(source.read_bytes()[:900])
    with pytest.raises(MediaError, match=r"in\.mp4: not a video"):
        convert(source, tmp_path / "out.mp4")
