"""A camera's H.264 and H.265 packets: every picture that comes out is the one that was sent."""

import functools
from fractions import Fraction
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ros_weather_restore.messages.annex_b import FrameNumbers, PacketHeaders
from ros_weather_restore.messages.video_colours import ColourConverter
from ros_weather_restore.messages.video_decoder import (
    AFTER_LOSS,
    NOT_ANNEX_B,
    NOT_BEGUN,
    VideoDecoder,
)
from ros_weather_restore.messages.video_encoder import VideoEncoder
from ros_weather_restore.messages.video_packets import video_codec

FRAMES = 60
STREAMS = {
    "h264": "keyint=10:bframes=0",
    "h264 long": "keyint=40:bframes=0:cqm=jvt:slices=2",
    "h264 b-frames": "keyint=10:bframes=3:b-adapt=0",
    "h264 open": "keyint=10:bframes=3:b-adapt=0:open-gop=1",
    "h264 interlaced": "keyint=10:bframes=0:interlaced=1",
    "h264 refresh": "keyint=10:bframes=0:intra-refresh=1",
    "hevc": "keyint=10:bframes=0:open-gop=0",
    "hevc open": "keyint=10:bframes=2:b-adapt=0",
}


@functools.cache
def packets(stream):
    """Each packet's frame number and bytes, in the order sent."""
    library = "x264" if stream.startswith("h264") else "x265"
    encoder = av.CodecContext.create(f"lib{library}", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 96, 64, "yuv420p"
    encoder.time_base = Fraction(1, 30)
    quiet = ":log-level=none" if library == "x265" else ""
    encoder.options = {f"{library}-params": f"{STREAMS[stream]}:scenecut=0{quiet}"}
    wide = cv2.resize(np.random.default_rng(0).integers(0, 255, (8, 40, 3), np.uint8), (320, 64))
    sent = []
    for number in range(FRAMES):
        frame = av.VideoFrame.from_ndarray(wide[:, 3 * number :][:, :96].copy(), format="rgb24")
        frame.pts = number
        sent += encoder.encode(frame)
    return [(packet.pts, bytes(packet)) for packet in sent + encoder.encode(None)]


@functools.cache
def truth(stream):
    decoder = av.CodecContext.create(stream[:4], "r")
    frames = [frame for _, data in packets(stream) for frame in decoder.decode(av.Packet(data))]
    return [frame.to_ndarray() for frame in frames + decoder.decode(None)]


def receive(stream, received):
    """Return the numbers of the frames shown, and the problems of the others by number."""
    decoder = VideoDecoder(stream[:4])
    answers = [each for n, data in received for each in decoder.decode(data, 100 + n / 30, n)]
    answers += decoder.finish()
    assert sorted(each.source for each in answers) == sorted({number for number, _ in received})
    shown = [each for each in answers if each.picture]
    for each in shown:
        assert np.array_equal(each.picture.to_ndarray(), truth(stream)[each.source]), each.source
    return [each.source for each in shown], {e.source: e.problem for e in answers if e.problem}


@pytest.mark.parametrize("stream", STREAMS)
def test_whole_stream_is_shown_in_order(stream):
    assert receive(stream, packets(stream)) == (list(range(FRAMES)), {})


@pytest.mark.parametrize("stream", STREAMS)
def test_stream_may_begin_between_key_frames(stream):
    shown, problems = receive(stream, packets(stream)[3:])
    assert shown == list(range(shown[0], FRAMES))
    assert shown[0] <= (40 if stream == "h264 long" else 20)
    assert set(problems.values()) == {NOT_BEGUN}


@pytest.mark.parametrize("stream", ["h264", "hevc"])
@pytest.mark.parametrize(
    ("lost", "resumes"), [([14], 20), ([10], 20), (range(6, 16), 20), (range(16, 26), 30)]
)
def test_nothing_is_trusted_from_a_loss_to_the_next_key_frame(stream, lost, resumes):
    shown, problems = receive(stream, [each for each in packets(stream) if each[0] not in lost])
    assert shown == [*range(lost[0]), *range(resumes, FRAMES)]
    assert problems == dict.fromkeys(range(lost[-1] + 1, resumes), AFTER_LOSS)


def test_loss_that_the_frame_counter_cannot_show_is_found():
    shown, _ = receive("h264 long", packets("h264 long")[:8] + packets("h264 long")[24:])
    assert shown == [*range(8), *range(40, FRAMES)]


def test_intra_refresh_recovers_without_a_key_frame():
    shown, _ = receive("h264 refresh", [each for each in packets("h264 refresh") if each[0] != 14])
    assert shown[:14] == list(range(14))
    assert shown[-30:] == list(range(30, FRAMES))


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(list(STREAMS)), st.sets(st.integers(0, 34), max_size=5))
def test_no_wrong_picture_follows_any_loss(stream, lost):
    shown, _ = receive(stream, [each for n, each in enumerate(packets(stream)) if n not in lost])
    assert shown[-9:] == list(range(FRAMES - 9, FRAMES))


def test_packet_that_is_cut_short_counts_as_lost():
    received = [(n, data[: len(data) // 2] if n == 14 else data) for n, data in packets("h264")]
    assert receive("h264", received)[1] == dict.fromkeys(range(14, 20), AFTER_LOSS)


def test_parameter_sets_may_come_in_a_message_of_their_own():
    (_, first), *rest = packets("h264")
    cut = first.index(b"\0\0\1\x65")
    assert receive("h264", [(0, first[:cut]), (0, first[cut:]), *rest])[0] == list(range(FRAMES))


def test_packet_in_the_form_of_mp4_is_named():
    (answer,) = VideoDecoder("h264").decode(b"\0\0\0\x05\x65\x88\x84\x21\xa0", 1.0, "packet")
    assert (answer.picture, answer.problem) == (None, NOT_ANNEX_B)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(["h264", "hevc"]), st.integers(0, 255), st.binary(max_size=40))
def test_stream_recovers_from_any_garbage(stream, unit, garbage):
    decoder = VideoDecoder(stream)
    decoder.decode(b"\0\0\1" + bytes([unit]) + garbage, 0.0, None)
    answers = [each for n, data in packets(stream)[:12] for each in decoder.decode(data, 0.0, n)]
    assert np.array_equal(answers[-1].picture.to_ndarray(), truth(stream)[11])


def test_frame_counter_is_found_after_custom_scaling_lists():
    def code(value):
        return f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1)

    high_profile = f"{100:08b}{30:016b}{code(0)}{code(1)}{code(0)}{code(0)}0"
    # The first list rises by 2 and then falls to 0; the seventh has all of its 64 steps.
    lists = "1" + "1" + code(3) + code(20) + "0" * 5 + "1" + code(1) * 64 + "0"
    bits = high_profile + lists + code(3) + code(2) + code(1) + "0" + code(5) + code(3) + "1" * 8
    unit = int(bits[: len(bits) // 8 * 8], 2).to_bytes(len(bits) // 8, "big")
    numbers = FrameNumbers()
    assert not numbers.skips(PacketHeaders.of(b"\0\0\1\x67" + unit, "h264"))
    assert numbers.cycle == 2**7


@pytest.mark.parametrize(
    ("declared", "codec"),
    [
        *((name, "h264") for name in ("h264", "H.264", "libx264", "h264;nv12;bgr8;rgb8")),
        *((name, "hevc") for name in ("h265", "hevc_nvenc", "libx265")),
        *((name, None) for name in ("jpeg", "bgr8; png compressed bgr8", "av1", "")),
    ],
)
def test_codec_is_known_by_any_of_its_names(declared, codec):
    assert video_codec(SimpleNamespace(format=declared)) == codec
    assert video_codec(SimpleNamespace(encoding=declared)) == codec


@pytest.mark.parametrize("stream", ["h264 b-frames", "hevc"])
def test_encoded_stream_can_be_joined_at_each_key_frame_without_delay(stream):
    decoder, encoder, sent = VideoDecoder(stream[:4]), VideoEncoder(stream[:4]), []
    for number, data in packets(stream)[:25]:
        for each in decoder.decode(data, 0.0, number):
            sent.append(encoder.encode(SimpleNamespace(pts=0), each.picture, None))
    assert [fields["pts"] for fields in sent if fields["flags"]] == [0, 10, 20]
    viewer = av.CodecContext.create(stream[:4], "r")
    viewer.thread_count = 1
    for number, fields in enumerate(sent[10:], 10):
        (picture,) = viewer.decode(av.Packet(fields["data"].tobytes()))
        assert np.abs(picture.to_ndarray().astype(int) - truth(stream)[number]).mean() < 3


@pytest.mark.parametrize("colorspace", [1, 2, 5, 6, 9], ids=["709", "none", "470", "601", "2020"])
@pytest.mark.parametrize("color_range", [0, 1, 2], ids=["none", "limited", "full"])
@pytest.mark.parametrize("size", [(2, 2), (6, 10), (48, 64)])
def test_colours_come_back_from_the_encoders_format(colorspace, color_range, size):
    encoder = SimpleNamespace(pix_fmt="yuv420p", colorspace=colorspace, color_range=color_range)
    for colour in np.random.default_rng(0).integers(0, 256, (20, 3), np.uint8):
        picture = ColourConverter().for_encoder(np.full((*size, 3), colour), encoder)
        planes = picture.to_ndarray().ravel().astype(float)
        y, u, v = planes[0], planes[size[0] * size[1]] - 128, planes[-1] - 128
        if color_range != 2:
            y, u, v = (y - 16) * 255 / 219, u * 255 / 224, v * 255 / 224
        # The inverse matrices of BT.709, BT.2020 and BT.601.
        red, green_u, green_v, blue = {
            1: (1.5748, 0.1873, 0.4681, 1.8556),
            9: (1.4746, 0.1646, 0.5714, 1.8814),
        }.get(colorspace, (1.402, 0.3441, 0.7141, 1.772))
        rgb = np.array([y + red * v, y - green_u * u - green_v * v, y + blue * u])
        assert np.abs(rgb - colour).max() <= 3
