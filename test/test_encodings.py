"""The same scene gives the same picture through every encoding."""

import pickle
import struct
import subprocess
import tracemalloc
import zlib
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ros_weather_restore.errors import FrameError
from ros_weather_restore.messages.encodings import DecodedImage, decode
from ros_weather_restore.messages.pixel_formats import FORMATS

COLOURS = np.array([[[200, 40, 30], [30, 180, 60]], [[40, 60, 210], [220, 210, 90]]], np.uint8)
SCENE = cv2.resize(COLOURS, (64, 48))
YUV = {
    "yuv422": "uyvy422",
    "uyvy": "uyvy422",
    "yuv422_yuy2": "yuyv422",
    "yuyv": "yuyv422",
    "nv12": "nv12",
    "nv21": "nv21",
    "nv24": "nv24",
}
PACKED = [name for name in FORMATS if name not in YUV]
GREY = ("mono8", "mono16", "8UC1")
SEEDED = settings(derandomize=True, deadline=None, max_examples=150, database=None)
CV_BRIDGE = """
import pickle, sys
from cv_bridge import CvBridge
from sensor_msgs.msg import Image
pictures = (CvBridge().imgmsg_to_cv2(Image(**f), "rgb8") for f in pickle.load(sys.stdin.buffer))
pickle.dump([picture.tobytes() for picture in pictures], sys.stdout.buffer)
"""


def shoot(rgb, encoding, padding=0, big_endian=False):
    """Return the Image that a camera of this encoding makes of `rgb`, without our own tables."""
    height, width = rgb.shape[:2]
    if encoding in YUV:
        frame = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(format=YUV[encoding])
        pairs = 2 * ((width + 1) // 2)
        widths = {"nv12": [width, pairs], "nv21": [width, pairs], "nv24": [width, 2 * width]}
        widths = widths.get(encoding, [2 * pairs])
        step = (widths[0] if encoding == "nv24" else max(widths)) + padding
        steps = [step, 2 * step if encoding == "nv24" else step]
        rows = [np.frombuffer(p, np.uint8).reshape(-1, p.line_size) for p in frame.planes]
        planes = zip(rows, widths, steps, strict=False)
        data = b"".join(np.pad(r[:, :w], ((0, 0), (0, s - w))).tobytes() for r, w, s in planes)
    else:
        name = (
            encoding.rstrip("168")
            if "UC" not in encoding
            else {"1": "mono", "3": "bgr", "4": "bgra"}[encoding[-1]]
        )
        if name.startswith("bayer"):
            tile = np.array(["rgb".index(c) for c in name[-4:]]).reshape(2, 2)
            samples = np.take_along_axis(
                rgb, np.tile(tile, (height, width))[:height, :width, None], 2
            )
        elif name == "mono":
            samples = (rgb @ [0.299, 0.587, 0.114]).round().astype(np.uint8)
        else:
            samples = np.dstack([rgb, np.full((height, width), 77, np.uint8)])
            samples = samples[..., ["rgba".index(c) for c in name]]
        if "16" in encoding:
            samples = (
                (samples.astype(int) * 257 + 100)
                .clip(0, 65535)
                .astype(">u2" if big_endian else "<u2")
            )
        rows = np.ascontiguousarray(samples).reshape(height, -1).view(np.uint8)
        step, data = rows.shape[1] + padding, np.pad(rows, ((0, 0), (0, padding))).tobytes()
    return SimpleNamespace(
        height=height,
        width=width,
        encoding=encoding,
        is_bigendian=int(big_endian),
        step=step,
        data=data,
    )


def compressed(format, samples, suffix):
    return SimpleNamespace(format=format, data=cv2.imencode(suffix, samples)[1].tobytes())


def distance(first, second):
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize("encoding", [name for name in FORMATS if name not in GREY])
@pytest.mark.parametrize("size", [(64, 48), (63, 47)])
def test_every_colour_encoding_shows_the_scene(encoding, size):
    scene = cv2.resize(COLOURS, size)
    assert distance(decode(shoot(scene, encoding)).rgb, scene) < 3


@pytest.mark.parametrize("encoding", YUV)
def test_yuv_decodes_as_pyav_does(encoding):
    frame = av.VideoFrame.from_ndarray(SCENE, "rgb24").reformat(format=YUV[encoding])
    assert distance(decode(shoot(SCENE, encoding)).rgb, frame.to_ndarray(format="rgb24")) < 2


def test_cv_bridge_agrees_with_our_decoding_and_reads_our_output():
    def system_python(code, data=b""):
        return subprocess.run(
            ["/usr/bin/python3", "-c", code], input=data, capture_output=True, env={}
        )

    if system_python("import cv_bridge, sensor_msgs").returncode:
        pytest.skip("needs Debian's python3-cv-bridge and python3-sensor-msgs")
    known = [name for name in [*PACKED, "yuv422"] if "UC" not in name]
    messages = [shoot(SCENE, name, big_endian=big) for name in known for big in (False, True)]
    frames = [decode(message, bit_depth=16) for message in messages]
    outputs = [frame.showing(frame.rgb.copy()).image_fields() for frame in frames]
    fields = [*map(vars, messages), *({**each, "data": each["data"].tobytes()} for each in outputs)]
    answer = system_python(CV_BRIDGE, pickle.dumps(fields))
    assert answer.returncode == 0, answer.stderr.decode()
    for each, frame, theirs in zip(fields, frames * 2, pickle.loads(answer.stdout), strict=True):
        difference = np.frombuffer(theirs, np.uint8).astype(int) - frame.rgb.ravel()
        assert np.abs(difference).max() <= 1, each["encoding"]


@SEEDED
@given(
    st.sampled_from([*FORMATS]),
    st.integers(1, 19),
    st.integers(1, 19),
    st.integers(1, 7),
    st.booleans(),
)
def test_padding_and_byte_order_change_nothing(encoding, width, height, padding, big_endian):
    rgb = np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)
    plain = decode(shoot(rgb, encoding), 16)
    assert plain.rgb.shape == rgb.shape
    assert np.array_equal(decode(shoot(rgb, encoding, padding, big_endian), 16).rgb, plain.rgb)


@SEEDED
@given(
    st.sampled_from([*FORMATS, ""]),
    *[st.integers(0, 9)] * 2,
    st.integers(0, 40),
    st.integers(0, 300),
)
def test_any_message_decodes_to_its_size_or_names_its_fault(encoding, width, height, step, size):
    message = SimpleNamespace(
        height=height, width=width, encoding=encoding, is_bigendian=0, step=step, data=bytes(size)
    )
    try:
        rgb = decode(message).rgb
    except FrameError:
        return
    assert rgb.shape == (height, width, 3)
    assert size >= height * step >= height * width


@pytest.mark.parametrize("encoding", FORMATS)
def test_the_output_encoding_depends_on_the_input_encoding_alone(encoding):
    kept = ("rgb8", "bgr8", "rgba8", "bgra8", "mono8", "8UC1", "8UC3", "8UC4")
    expected = encoding if encoding in kept else "mono8" if encoding == "mono16" else "rgb8"
    message = shoot(SCENE, encoding)
    frame = decode(message, bit_depth=16)
    fields = frame.showing(frame.rgb.copy()).image_fields()
    assert frame.encoding == fields["encoding"] == expected
    if encoding in kept:
        assert (fields["data"].tobytes(), fields["step"]) == (message.data, message.step)


def test_the_significant_bits_of_mono16_are_given_and_never_guessed():
    data = np.array([0, 2048, 4095, 5000], "<u2").tobytes()
    message = SimpleNamespace(
        height=1, width=4, encoding="mono16", is_bigendian=0, step=8, data=data
    )
    assert not decode(message).restorable
    assert decode(message).image_fields()["data"].tobytes() == data
    assert decode(message, bit_depth=12).rgb[0, :, 0].tolist() == [0, 128, 255, 255]


@pytest.mark.parametrize("encoding", ["nv12", "nv24"])
def test_a_step_that_counts_the_chroma_plane_is_understood(encoding):
    message = shoot(SCENE, encoding)
    message.step = len(message.data) // message.height
    assert distance(decode(message).rgb, SCENE) < 3


@pytest.mark.parametrize("codec", ["jpeg", "png"])
@pytest.mark.parametrize(
    ("format", "encoding"),
    [
        ("", "bgr8"),
        ("{}", "bgr8"),
        ("bgr8; {} compressed bgr8", "bgr8"),
        ("rgb8; {} compressed bgr8", "rgb8"),
    ],
)
def test_compressed_frames_decode_under_any_format_string(codec, format, encoding):
    frame = decode(compressed(format.format(codec), SCENE[..., ::-1], f".{codec}"))
    assert distance(frame.rgb, SCENE) < 3
    ours = frame.compressed_fields(codec)
    assert ours["format"] == f"{encoding}; {codec} compressed bgr8"
    assert distance(cv2.imdecode(ours["data"], cv2.IMREAD_COLOR)[..., ::-1], SCENE) < 4


def test_a_compressed_mosaic_and_swapped_channels_come_out_in_colour():
    mosaic = np.frombuffer(shoot(SCENE, "bayer_grbg8").data, np.uint8).reshape(48, 64)
    assert (
        distance(decode(compressed("bayer_grbg8; png compressed ", mosaic, ".png")).rgb, SCENE) < 3
    )
    assert distance(decode(compressed("rgb8; png compressed rgb8", SCENE, ".png")).rgb, SCENE) == 0


@pytest.mark.parametrize("format", ["16UC1; png compressed ", "32FC1; compressedDepth png"])
def test_compressed_depth_is_refused(format):
    with pytest.raises(FrameError, match="is depth"):
        decode(compressed(format, np.zeros((4, 4), np.uint16), ".png"))


@SEEDED
@given(st.sampled_from(["jpeg", "png"]), st.floats(0, 0.98))
def test_a_file_cut_short_anywhere_is_refused(codec, share):
    data = DecodedImage.of(SCENE).compressed_fields(codec)["data"]
    with pytest.raises(FrameError, match=r"corrupt|neither"):
        decode(SimpleNamespace(format=codec, data=data[: int(share * len(data))]))


@pytest.mark.parametrize("codec", ["jpeg", "png"])
def test_garbage_in_the_middle_is_refused_without_a_line_from_opencv(codec, capfd):
    noise = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)
    data = DecodedImage.of(noise).compressed_fields(codec)["data"]
    data[5000:7000] = noise.ravel()[:2000]
    with pytest.raises(FrameError, match="corrupt"):
        decode(SimpleNamespace(format=codec, data=data))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("option", [cv2.IMWRITE_JPEG_PROGRESSIVE, cv2.IMWRITE_JPEG_RST_INTERVAL])
def test_a_progressive_or_restarting_jpeg_with_padding_after_it_decodes(option):
    data = cv2.imencode(".jpg", SCENE[..., ::-1], [option, 1])[1].tobytes() + bytes(99)
    assert distance(decode(SimpleNamespace(format="", data=data)).rgb, SCENE) < 3


def test_a_claim_to_be_huge_is_refused_before_any_allocation():
    message = compressed("png", SCENE, ".png")
    header = b"IHDR" + struct.pack(">II", 8193, 8193) + message.data[24:29]
    message.data = (
        message.data[:12] + header + struct.pack(">I", zlib.crc32(header)) + message.data[33:]
    )
    tracemalloc.start()
    with pytest.raises(FrameError, match="8193x8193 is above the limit"):
        decode(message)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6
