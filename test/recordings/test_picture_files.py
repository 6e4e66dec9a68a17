import io
import os
import struct

import cv2
import numpy as np
import pytest
import skimage.data
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps, ImageSequence, JpegImagePlugin, PngImagePlugin
from PIL.ExifTags import GPS, IFD
from PIL.ExifTags import Base as Tag
from recording_kit import convert, difference, outcome_of, scene, untouched

from ros_weather_restore.recordings.files import MediaError, kind_of
from ros_weather_restore.recordings.frames import Stretch
from ros_weather_restore.recordings.pictures.reader import list_pictures, read_picture
from ros_weather_restore.recordings.sources import read_frames
from ros_weather_restore.settings import CameraSettings

XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><d GimbalPitchDegree="-90"/></x:xmpmeta>'


def drone_tags(orientation=1):
    exif = Image.Exif()
    exif[Tag.Make], exif[Tag.Orientation] = "Acme", orientation
    exif[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (47.0, 22.0, 30.5)}
    exif[IFD.Exif] = {Tag.DateTimeOriginal: "2024:11:03 07:15:00"}
    return exif.tobytes()


def save(path, pixels=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(scene() if pixels is None else pixels).save(path, **options)
    return path


def shown(path):
    with Image.open(io.BytesIO(path.read_bytes())) as image:
        return np.array(ImageOps.exif_transpose(image).convert("RGB"))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffixes", [".jpg .jpg", ".png .tif", ".tif .png", ".jpg .bmp"])
def test_rotated_picture_is_restored_upright_and_shown_upright(tmp_path, orientation, suffixes):
    first, second = suffixes.split()
    source = save(tmp_path / f"in{first}", exif=drone_tags(orientation))
    (frame,) = convert(source, tmp_path / f"out{second}")
    assert np.array_equal(frame.rgb, shown(source))
    assert difference(shown(tmp_path / f"out{second}"), 255 - shown(source)) < 1.5


@pytest.mark.parametrize("first", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("second", [".JPG", ".png", ".tiff", ".webp"])
def test_gps_exif_and_colour_profile_survive(tmp_path, first, second):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    source = save(tmp_path / f"in{first}", exif=drone_tags(), icc_profile=profile, xmp=XMP)
    convert(source, tmp_path / f"out{second}")
    with Image.open(tmp_path / f"out{second}") as image:
        exif = image.getexif()
        assert exif[Tag.Make] == "Acme"
        assert exif.get_ifd(IFD.GPSInfo)[GPS.GPSLatitude] == (47, 22, 30.5)
        assert exif.get_ifd(IFD.Exif)[Tag.DateTimeOriginal] == "2024:11:03 07:15:00"
        assert image.info["icc_profile"] == profile
        assert first in (".png", ".tif") or image.info["xmp"] == XMP


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_grey_and_alpha_are_kept(tmp_path, mode, suffix):
    image = Image.fromarray(np.dstack([scene(), scene()[..., 0]])).convert(mode)
    image.save(tmp_path / f"in{suffix}")
    convert(tmp_path / f"in{suffix}", tmp_path / f"out{suffix}")
    expected = 255 - np.array(image)
    if "A" in mode:
        expected[..., -1] = np.array(image)[..., -1]
    with Image.open(tmp_path / f"out{suffix}") as result:
        assert result.mode == mode
        assert np.array_equal(result, expected)


@pytest.mark.parametrize(
    ("suffix", "channels"),
    [(s, c) for s in (".png", ".tif", ".pnm") for c in (1, 3, 4) if (s, c) != (".pnm", 4)],
)
def test_sixteen_bits_keep_their_fine_steps(tmp_path, suffix, channels):
    deep = np.random.default_rng(0).integers(9000, 60000, (9, 12, channels), np.uint16).squeeze()
    cv2.imwrite(str(tmp_path / f"in{suffix}"), deep)
    convert(
        tmp_path / f"in{suffix}", tmp_path / f"out{suffix}", lambda f: outcome_of(f, f.rgb - 10)
    )
    expected = deep - 2570
    if channels == 4:
        expected[..., 3] = deep[..., 3]
    assert np.array_equal(cv2.imread(str(tmp_path / f"out{suffix}"), -1), expected)
    green = deep if channels == 1 else deep[..., 1]
    assert difference(read_picture(tmp_path / f"in{suffix}")[..., 1], green / 257) < 0.3


def test_bit_depth_scales_twelve_bit_pictures(tmp_path):
    source = save(tmp_path / "in.png", np.full((4, 4), 4095, np.uint16))
    assert next(read_frames(source, camera=CameraSettings(bit_depth=12))).rgb.min() == 255


@pytest.mark.parametrize(("mode", "name"), [("CMYK", "a.jpg"), ("CMYK", "a.tif"), ("P", "a.png")])
def test_cmyk_and_palettes_keep_their_colours(tmp_path, mode, name):
    Image.fromarray(scene()).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name)
    convert(tmp_path / name, tmp_path / "out")
    assert difference(shown(tmp_path / "out" / name), 255 - scene()) < 3


def test_untouched_picture_is_copied_byte_for_byte(tmp_path):
    source = save(tmp_path / "in.jpg", exif=drone_tags(6))
    convert(source, tmp_path / "out.jpg", untouched)
    assert (tmp_path / "out.jpg").read_bytes() == source.read_bytes()


def test_folder_keeps_names_and_natural_order_and_ignores_strays(tmp_path):
    names = [
        "day 1/a.png",
        "IMG_2.JPG",
        "img_10.jpeg",
        "туман 雾.png",
        os.fsdecode(b"\xe9t\xe9.png"),
    ]
    for name in names:
        save(tmp_path / "in" / name)
    for stray in ("._IMG_2.JPG", "Thumbs.db", "notes.txt", "flight.bag", "clip.mp4"):
        (tmp_path / "in" / stray).write_text("stray")
    frames = convert(tmp_path / "in", tmp_path / "out")
    assert [(frame.name, frame.stamp) for frame in frames] == [(name, None) for name in names]
    assert list_pictures(tmp_path / "out", recursive=True) == [tmp_path / "out" / n for n in names]


def test_output_inside_the_input_is_not_read_back(tmp_path):
    save(tmp_path / "a.png")
    for _ in range(2):
        assert len(convert(tmp_path, tmp_path / "out", overwrite=True)) == 1


def test_sequence_has_times_and_can_be_cut(tmp_path):
    for number in range(12):
        save(tmp_path / f"{number}.png")
    frames = read_frames(tmp_path, rate_hz=10, stretch=Stretch(0.9, 1.1))
    assert [(frame.name, frame.stamp) for frame in frames] == [("9.png", 0.9), ("10.png", 1.0)]
    assert kind_of(tmp_path) == "folder"


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.sampled_from([".jpg", ".png", ".tif", ".webp", ".bmp"]), st.data())
def test_damaged_picture_is_written_or_named(tmp_path_factory, suffix, data):
    folder = tmp_path_factory.mktemp("damaged")
    source = save(folder / f"in{suffix}", scene(0, 8, 8), exif=drone_tags(6))
    content = bytearray(source.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    source.write_bytes(content[: data.draw(st.none() | st.integers(0, len(content)))])
    faults = []
    convert(source, folder / f"out{suffix}", on_error=faults.append)
    assert (folder / f"out{suffix}").exists() != bool(faults)
    assert all(str(folder) in str(fault) for fault in faults)


def test_truncated_and_float_pictures_are_refused(tmp_path):
    cut = save(tmp_path / "cut.jpg", scene(0, 200, 200))
    cut.write_bytes(cut.read_bytes()[:-500])
    with pytest.raises(MediaError, match=r"cut\.jpg.*truncated"):
        read_picture(cut)
    with pytest.raises(MediaError, match="measurements"):
        read_picture(save(tmp_path / "heights.tif", np.ones((4, 4), np.float32)))


def photo(height=240, width=320):
    return cv2.resize(skimage.data.astronaut(), (width, height), interpolation=cv2.INTER_AREA)


def jpeg_of(pixels, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


def segment(marker, payload):
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def exif_with_thumbnail(thumbnail, order="<", after=b""):
    """An orientation, and then a second directory that points at the thumbnail."""
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8)
    first = struct.pack(f"{order}HHHIHHI", 1, Tag.Orientation, 3, 1, 6, 0, 26)
    second = struct.pack(f"{order}HHHIIHHIII", 2, 513, 4, 1, 56, 514, 4, 1, len(thumbnail), 0)
    return b"Exif\0\0" + header + first + second + thumbnail + after


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_with_zeros_inside_is_named_and_skipped(tmp_path, capfd, mode, progressive):
    source = tmp_path / "in.jpg"
    Image.fromarray(photo()).convert(mode).save(source, quality=95, progressive=progressive)
    data = source.read_bytes()
    for start in np.linspace(2000, len(data) - 4098, 8).astype(int):
        source.write_bytes(data[:start] + bytes(4096) + data[start + 4096 :])
        faults = []
        assert convert(source, tmp_path / "out.jpg", on_error=faults.append) == []
        assert str(source) in str(faults[0])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("spare", [bytes(700), b"\x12\x34\x56\x78\x11\x22\x33\x44\x55\x66"])
def test_jpeg_with_an_encoders_padding_is_read(tmp_path, spare):
    data = jpeg_of(photo())
    (tmp_path / "in.jpg").write_bytes(data[:-2] + spare + data[-2:])
    assert np.array_equal(read_picture(tmp_path / "in.jpg"), Image.open(io.BytesIO(data)))


def test_jpeg_keeps_thermal_data_iptc_comments_and_its_trailer(tmp_path):
    thermal = np.random.default_rng(0).bytes(60_000) + jpeg_of(scene())
    segments = [(0xE1, b"FLIR\0" + thermal), (0xE3, thermal), (0xE3, thermal[::-1])]
    segments += [(0xE4, b"calibration"), (0xED, b"Photoshop 3.0\0"), (0xFE, "туман".encode())]
    block, plain = b"".join(segment(*each) for each in segments), jpeg_of(scene())
    (source := tmp_path / "in.jpg").write_bytes(plain[:20] + block + plain[20:] + thermal)
    convert(source, tmp_path / "out.jpg")
    data = (tmp_path / "out.jpg").read_bytes()
    assert data.startswith(plain[:20] + block + b"\xff\xdb")
    assert data.endswith(b"\xff\xd9" + thermal)
    assert data.count(thermal) == 3
    assert difference(shown(tmp_path / "out.jpg"), 255 - scene()) < 1.5
    with pytest.raises(MediaError, match="lacks the APP1, APP3, APP4, APP13, COM segments"):
        convert(source, tmp_path / "out.png")


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
@pytest.mark.parametrize(("order", "after"), [("<", b""), (">", b"a maker's note")])
def test_thumbnail_shows_the_restored_picture(tmp_path, suffix, order, after):
    exif = exif_with_thumbnail(jpeg_of(scene(0, 24, 32)), order, after)
    convert(save(tmp_path / "in.jpg", exif=exif), tmp_path / f"out{suffix}")
    with Image.open(tmp_path / f"out{suffix}") as image:
        block = image.info["exif"].removeprefix(b"Exif\0\0")
        tags = image.getexif().get_ifd(IFD.IFD1)
    thumbnail = block[tags[Tag.JpegIFOffset] :][: tags[Tag.JpegIFByteCount]]
    assert thumbnail.endswith(b"\xff\xd9")
    assert difference(Image.open(io.BytesIO(thumbnail)), 255 - scene(0, 24, 32)) < 4
    assert block.find(after) == exif.removeprefix(b"Exif\0\0").find(after)


def test_appended_preview_is_redrawn_and_other_pictures_are_kept(tmp_path):
    appended = [Image.fromarray(scene(0, 24, 32)), Image.fromarray(photo(30, 30))]
    source = save(tmp_path / "in.jpg", format="MPO", save_all=True, append_images=appended)
    with Image.open(source) as image:
        entry = image.mpinfo[0xB002][1]
    size_and_offset = struct.pack("<II", entry["Size"], entry["DataOffset"])
    as_preview = struct.pack("<I", 0x010001) + size_and_offset
    source.write_bytes(source.read_bytes().replace(bytes(4) + size_and_offset, as_preview))
    convert(source, tmp_path / "out.jpg")
    before, after = (
        [np.array(page) for page in ImageSequence.Iterator(Image.open(io.BytesIO(p.read_bytes())))]
        for p in (source, tmp_path / "out.jpg")
    )
    assert difference(after[0], 255 - scene()) < 2
    assert difference(after[1], 255 - scene(0, 24, 32)) < 4
    assert np.array_equal(after[2], before[2])


def test_png_keeps_its_text_and_private_chunks(tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("Comment", "над лесом")
    chunks.add(b"prIv", b"pose", after_idat=True)
    convert(source := save(tmp_path / "in.png", pnginfo=chunks), tmp_path / "out.png")
    with Image.open(tmp_path / "out.png") as image:
        assert image.text == {"Comment": "над лесом"}
        assert image.private_chunks == [(b"prIv", b"pose")]
    with pytest.raises(MediaError, match="lacks the text chunks"):
        convert(source, tmp_path / "out.jpg")


@pytest.mark.parametrize("suffix", [".tif", ".png", ".webp"])
def test_pages_after_the_first_are_named(tmp_path, suffix):
    pages = [Image.fromarray(scene(number)) for number in (10, 20)]
    source = save(tmp_path / f"in{suffix}", save_all=True, append_images=pages, lossless=True)
    faults = []
    convert(source, tmp_path / f"out{suffix}", on_error=faults.append)
    assert f"{source} has 3 pages" in str(faults[0])
    assert difference(shown(tmp_path / f"out{suffix}"), 255 - scene()) < 1.5


def test_overviews_of_a_tiff_are_not_pages(tmp_path):
    with tifffile.TiffWriter(tmp_path / "in.tif") as file:
        file.write(scene())
        file.write(scene(0, 24, 32), subfiletype=1)
    assert len(convert(tmp_path / "in.tif", tmp_path / "out.tif")) == 1


@pytest.mark.parametrize(("mode", "subsampling"), [("RGB", 0), ("RGB", 1), ("RGB", 2), ("L", -1)])
def test_jpeg_keeps_its_channels_and_their_subsampling(tmp_path, mode, subsampling):
    Image.fromarray(scene()).convert(mode).save(tmp_path / "in.jpg", subsampling=subsampling)
    convert(tmp_path / "in.jpg", tmp_path / "out.jpg")
    with Image.open(tmp_path / "out.jpg") as image:
        assert (image.mode, JpegImagePlugin.get_sampling(image)) == (mode, subsampling)
    assert difference(shown(tmp_path / "out.jpg"), 255 - shown(tmp_path / "in.jpg")) < 1.5
