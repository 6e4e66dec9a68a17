"""What real cameras send: shallow data in deep containers, padded planes, other YUV, damage."""

from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from skimage import data as photos

from ros_weather_restore.cli.main import main
from ros_weather_restore.errors import FrameError
from ros_weather_restore.messages.encodings import ImageDecoder, decode
from ros_weather_restore.recordings.sources import read_frames
from ros_weather_restore.settings import CameraSettings

PHOTO = cv2.resize(photos.astronaut(), (96, 72), interpolation=cv2.INTER_AREA)
PHOTO[0, 0] = 255
# Y, U and V of pure red, green and blue, as in the standards' colour bars.
BARS = {
    ("bt601", "limited"): [(81, 90, 240), (145, 54, 34), (41, 240, 110)],
    ("bt709", "limited"): [(63, 102, 240), (173, 42, 26), (32, 240, 118)],
    ("bt601", "full"): [(76, 85, 255), (150, 44, 21), (29, 255, 107)],
    ("bt709", "full"): [(54, 99, 255), (182, 30, 12), (18, 255, 116)],
}


def image(data, encoding, size, step):
    width, height = size
    return SimpleNamespace(
        height=height, width=width, encoding=encoding, is_bigendian=0, step=step, data=data
    )


def exposed(bits, exposure=1.0, rgb=PHOTO):
    return (rgb / 255 * exposure * (2**bits - 1)).round().astype("<u2")


def deep(samples, encoding="rgb16"):
    return image(samples.tobytes(), encoding, samples.shape[1::-1], samples[0].nbytes)


def worst(first, second):
    return np.abs(first.astype(int) - second).max()


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_the_depth_of_colour_and_bayer_is_found_from_the_data(bits):
    frame = decode(deep(exposed(bits)))
    assert (frame.bit_depth, worst(frame.rgb, PHOTO)) == (bits, 0)
    mosaic = PHOTO[..., 1]
    shallow = decode(image(mosaic.tobytes(), "bayer_rggb8", (96, 72), 96))
    assert worst(decode(deep(exposed(bits, rgb=mosaic), "bayer_rggb16")).rgb, shallow.rgb) == 0


def test_opaque_alpha_says_nothing_of_the_depth():
    samples = np.dstack([exposed(12), np.full(PHOTO.shape[:2], 65535, "<u2")])
    assert decode(deep(samples, "rgba16")).bit_depth == 12


def test_the_depth_only_rises_and_a_dark_frame_stays_dark():
    decoder = ImageDecoder(CameraSettings())
    stream = [exposed(12, 0.05), exposed(12), exposed(12, 0.2), exposed(16), exposed(12)]
    frames = [decoder.decode(deep(each)) for each in stream]
    assert [each.bit_depth for each in frames] == [0, 12, 12, 16, 16]
    assert [each.rgb.max() for each in frames] == [1, 255, 51, 255, 16]


def test_a_night_scene_sets_no_depth():
    lamp = exposed(16, 0.003)
    lamp[:4, :4] = 3999
    dusk = (PHOTO // 20).astype("<u2")
    for samples in (lamp, dusk * 257, dusk << 8, exposed(10, 0.05) << 6, exposed(10, 0)):
        frame = decode(deep(samples))
        assert frame.bit_depth == 0
        assert frame.rgb.max() <= 16


def test_a_given_depth_overrides_the_data():
    frame = decode(deep(exposed(10)), bit_depth=12)
    assert (frame.bit_depth, frame.rgb.max()) == (12, 64)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_twelve_bit_colour_file_is_found_named_and_kept_at_its_depth(tmp_path, capsys, suffix):
    source, output = tmp_path / f"in{suffix}", tmp_path / f"out{suffix}"
    cv2.imwrite(str(source), exposed(12)[..., ::-1])
    assert worst(next(read_frames(source)).rgb, PHOTO) == 0
    assert (
        main(["run", str(source), "-o", str(output), "--weather=haze", "--build-engines=no"]) == 0
    )
    assert "use 12 bits" in capsys.readouterr().out
    assert 2048 < cv2.imread(str(output), cv2.IMREAD_UNCHANGED).max() <= 4095


def test_a_sequence_keeps_its_depth_and_stills_each_find_their_own(tmp_path):
    for number, samples in enumerate([exposed(12), exposed(10), exposed(12)[..., 0]]):
        cv2.imwrite(str(tmp_path / f"{number}.png"), samples)
    assert [each.bit_depth for each in read_frames(tmp_path, rate_hz=30)] == [12, 12, 0]
    assert [each.bit_depth for each in read_frames(tmp_path)] == [12, 10, 0]
    assert list(read_frames(tmp_path))[2].skipped


@pytest.mark.parametrize(("rows", "chroma_rows"), [(1080, 540), (1088, 544), (1088, 540)])
def test_planes_padded_to_1088_rows_show_the_same_picture(rows, chroma_rows):
    rgb = cv2.resize(PHOTO, (128, 1080))
    planes = av.VideoFrame.from_ndarray(rgb, "rgb24").to_ndarray(format="nv12")
    padded = np.zeros((rows + chroma_rows, 128), np.uint8)
    padded[:1080], padded[rows : rows + 540] = planes[:1080], planes[1080:]
    expected = cv2.cvtColor(planes, cv2.COLOR_YUV2RGB_NV12)
    assert worst(decode(image(padded.tobytes(), "nv12", (128, 1080), 128)).rgb, expected) == 0


@pytest.mark.parametrize("encoding", ["uyvy", "yuyv", "nv12", "nv21", "nv24"])
@pytest.mark.parametrize(("matrix", "span"), BARS)
def test_yuv_keeps_its_colours_in_each_matrix_and_range(encoding, matrix, span):
    y, u, v = np.array(BARS[matrix, span], np.uint8).T  # Each bar is 2x2 pixels.
    luma = [np.dstack([y, y])] * 2
    planes = {
        "uyvy": [np.dstack([u, y, v, y])] * 2,
        "yuyv": [np.dstack([y, u, y, v])] * 2,
        "nv12": [*luma, np.dstack([u, v])],
        "nv21": [*luma, np.dstack([v, u])],
        "nv24": [*luma, *[np.dstack([u, v, u, v])] * 2],
    }[encoding]
    message = image(b"".join(each.tobytes() for each in planes), encoding, (6, 2), planes[0].size)
    rgb = ImageDecoder(CameraSettings(yuv_matrix=matrix, yuv_range=span)).decode(message).rgb
    assert worst(rgb, 255 * np.eye(3, dtype=int).repeat(2, 0)) <= 2


def test_a_jpeg_that_lost_bytes_from_its_middle_is_refused(capfd):
    data = cv2.imencode(".jpg", PHOTO)[1].tobytes()
    with pytest.raises(FrameError, match="damaged"):
        decode(SimpleNamespace(format="jpeg", data=data[:2000] + data[2600:]))
    assert capfd.readouterr().err == ""


def test_a_grey_jpeg_stays_mono():
    data = cv2.imencode(".jpg", PHOTO[..., 0])[1].tobytes()
    frame = decode(SimpleNamespace(format="jpeg", data=data))
    assert (frame.encoding, frame.samples.shape) == ("mono8", (72, 96))
