"""`weather-restore eval` scores a clip as a stream, against its twin or its median."""

import json

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from ros_weather_restore.cli.main import main
from ros_weather_restore.restorer import Restorer

SCENE = np.ascontiguousarray(data.coffee()[::4, ::4] // 2)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(folder, frames):
    folder.mkdir(parents=True)
    for number, rgb in enumerate(frames):
        Image.fromarray(rgb).save(folder / f"{number}.png")


def record(name, frames):
    with av.open(name, "w") as file:
        stream = file.add_stream("ffv1", 30, width=150, height=100, pix_fmt="bgr0")
        for rgb in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
        file.mux(stream.encode())


def evaluate(*words):
    return main(
        ["eval", *words, "--backend", "cpu", "--build-engines", "false", "--json", "s.json"]
    )


def scores():
    with open("s.json") as file:
        return json.load(file)


@pytest.mark.parametrize("words", [[".", "--sequence"], ["in.mkv", "--reference", "clear.mkv"]])
def test_pairs_are_streamed_and_scored_from_the_second_frame_on(tmp_path, words):
    frames = [SCENE + np.uint8(veil) for veil in (90, 10, 30)]
    save(tmp_path / "input", frames)
    save(tmp_path / "clear", [SCENE] * 3)
    record("in.mkv", frames)
    record("clear.mkv", [SCENE] * 3)
    assert evaluate(*words, "--weather", "haze") == 0
    rows = scores()["scores"]
    assert list(rows) == ["untouched", "haze stage alone", "haze", "auto"]
    assert rows["untouched"]["psnr"] == pytest.approx(20 * np.log10(255 / (10 * 30) ** 0.5))

    restorer = Restorer(backend="cpu", build_engines=False)
    streamed = [restorer.run_stage("haze", rgb, n / 30) for n, rgb in enumerate(frames)]
    expected = np.mean([cv2.PSNR(rgb, SCENE) for rgb in streamed[1:]])
    assert rows["haze stage alone"]["psnr"] == pytest.approx(expected, abs=0.05)
    assert not np.array_equal(streamed[1], restorer.run_stage("haze", frames[1]))


def test_against_the_median_flakes_count_and_an_even_veil_does_not(tmp_path):
    frames = [SCENE.copy() for _ in range(12)]
    for number, rgb in enumerate(frames):
        rgb[50, 20 + 10 * number] += 100
    frames[5] += 20
    save(tmp_path / "yard", frames)
    assert evaluate("yard", "--sequence", "--weather", "off") == 0
    one_flake = 10 * np.log10(255**2 * SCENE[..., 0].size / 100**2)
    assert scores()["scores"]["untouched"] == pytest.approx({"psnr": one_flake}, abs=0.05)
    assert scores()["frames"] == 11


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["pan.mkv"], "the camera or the scene moves"),
        (["pan.mkv", "--end", "0.1"], "a median needs 10 or more frames"),
        (["pan.mkv", "--weather", "haze"], "haze stays in a clip's median"),
        (["pan.mkv", "--reference", "short.mkv"], "differs from pan.mkv in length"),
        (["short.mkv", "--reference", "short.mkv"], "has one frame"),
        (["pan.mkv", "--every", "2"], "--every is for boxes"),
    ],
)
def test_a_clip_without_a_truth_is_refused(capsys, words, cause):
    record("pan.mkv", [np.roll(SCENE, 2 * number, 1) for number in range(12)])
    record("short.mkv", [SCENE])
    assert evaluate(*words) == 1
    assert cause in capsys.readouterr().err
