"""`weather-restore compare` tabulates, draws and keeps its hands off other files."""

import json
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage import data

from ros_weather_restore.cli.main import main
from ros_weather_restore.evaluation.samples import spread_of_stream
from ros_weather_restore.restorer import Restorer
from ros_weather_restore.stages import methods

CLEAR = np.ascontiguousarray(data.coffee()[::5, ::5])
HAZY = (0.5 * CLEAR + 110).astype(np.uint8)


@pytest.fixture(autouse=True)
def pair(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, rgb in (("hazy", HAZY), ("truth", CLEAR)):
        (tmp_path / folder).mkdir()
        Image.fromarray(rgb).save(tmp_path / folder / "cup $1$.png")


def compare(*words):
    return main(["compare", *words, "--backend", "cpu", "--build-engines", "false"])


def scores():
    with open("comparison/scores.json") as file:
        return json.load(file)


def test_all_methods_are_scored_against_the_reference_and_drawn(capsys):
    assert compare("hazy", "--reference", "truth") == 0
    rows = scores()["rows"]
    assert list(rows) == ["untouched", "default", *methods.NAMES["haze"]]
    assert rows["untouched"]["fidelity"]["psnr"] == pytest.approx(cv2.PSNR(HAZY, CLEAR))
    assert rows["dcp"]["fidelity"]["psnr"] > rows["untouched"]["fidelity"]["psnr"] + 3
    assert rows["dcp"]["fog_density"] < rows["untouched"]["fog_density"]
    assert f"{rows['dcp']['fidelity']['psnr']:.2f}" in capsys.readouterr().out

    sheet = np.asarray(Image.open("comparison/sheet.png"))
    tile = cv2.resize(CLEAR, (400, 267), interpolation=cv2.INTER_CUBIC)
    assert cv2.matchTemplate(sheet[:400, :900], tile, cv2.TM_SQDIFF_NORMED).min() < 1e-4
    assert Image.open("comparison/plot.png").size == (1080, 720)


def test_a_rain_method_implies_rain_and_the_default_has_two_tiers():
    assert compare("hazy/cup $1$.png", "--methods", "default,lpnet", "--size", "64x48") == 0
    assert list(scores()["rows"]) == ["untouched", "default", "default, quality", "lpnet"]
    assert (scores()["weather"], scores()["timed_size"]) == ("rain", [64, 48])
    assert scores()["rows"]["lpnet"]["fidelity"] is None


def test_a_detector_ranks_the_methods_by_average_precision(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.path", [*sys.path])
    (tmp_path / "hazy" / "cup $1$.txt").write_text("0 0.5 0.5 0.5 0.5")
    (tmp_path / "hazy" / "classes.txt").write_text("cup")
    (tmp_path / "mine.py").write_text(
        "def find(rgb): return [(30, 20, 90, 60, 0.9, 'mug')] if rgb.mean() < 150 else []"
    )
    options = ["--methods", "laplace,he", "--detector", "mine.py:find", "--classes", "cup=mug"]
    assert compare("hazy", *options) == 0
    ranks = {name: row["detection"]["ap"] for name, row in scores()["rows"].items()}
    assert list(ranks) == ["he", "untouched", "laplace"]
    assert list(ranks.values()) == pytest.approx([100, 0, 0])
    assert "AP50 cup" in capsys.readouterr().out


@pytest.mark.parametrize("contrast", [0, 1])
def test_contrast_reaches_the_default_dehazer(contrast):
    words = ["--reference", "truth", "--methods", "default", "--contrast", str(contrast)]
    assert compare("hazy", *words) == 0
    restorer = Restorer(backend="cpu", build_engines=False, contrast=contrast)
    expected = cv2.PSNR(restorer.run_stage("haze", HAZY), CLEAR)
    assert scores()["rows"]["default"]["fidelity"]["psnr"] == pytest.approx(expected, abs=0.01)


def test_a_video_is_sampled():
    video = cv2.VideoWriter("flight.avi", cv2.VideoWriter.fourcc(*"MJPG"), 30, HAZY.shape[1::-1])
    for _ in range(25):
        video.write(HAZY)
    video.release()
    assert compare("flight.avi", "--methods", "he", "clahe", "--frames", "4") == 0
    assert scores()["pictures"] == 4


def test_a_bad_picture_is_named_and_skipped_and_outputs_are_kept(tmp_path, capsys):
    (tmp_path / "hazy" / "broken.jpg").write_text("no picture")
    assert compare("hazy", "--methods", "he") == 1
    assert "broken.jpg" in capsys.readouterr().err
    assert compare("hazy", "--methods", "ahe") == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (scores()["pictures"], list(scores()["rows"])) == (1, ["untouched", "he"])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--methods", "dcp,lpnet"], "It is a rain_method"),
        (["--methods", "dpc"], "Did you mean dcp"),
        (["--reference", "truth/cup $1$.png"], "give a picture for a picture"),
        (["--reference", "absent"], "no such file"),
        (["--detector"], "needs COCO, YOLO or Pascal VOC labels"),
        (["--classes", "car"], "--classes is for --detector"),
        (["--frames", "0"], "--frames: '0' is not"),
    ],
)
def test_a_mistake_is_refused_before_any_work(tmp_path, capsys, words, cause):
    assert compare("hazy", *words) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "comparison").exists()


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 3000), st.integers(1, 40))
def test_a_stream_of_unknown_length_is_sampled_from_end_to_end(length, most):
    chosen = spread_of_stream(iter(range(length)), most)
    assert len(set(chosen)) == min(length, most)
    assert np.diff([0, *chosen, length]).max() <= 2 * length / len(chosen) + 1
