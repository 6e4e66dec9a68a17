"""Metrics have their textbook values, and `weather-restore eval` scores pairs and classes."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

from ros_weather_restore.cli.main import main
from ros_weather_restore.evaluation import fog, metrics
from ros_weather_restore.evaluation.classes import reshoot, score_classes
from ros_weather_restore.result import LABELS, Weather

PLAIN = ["--backend", "cpu", "--build-engines", "false"]


def flat(colour, size=(16, 16)):
    return np.full((*size, 3), colour, np.uint8)


def save(path, rgb):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rgb).save(path)


def hazy(clear, transmission):
    return np.rint(clear * transmission + 225 * (1 - transmission)).astype(np.uint8)


def test_psnr_is_on_rgb_for_haze_and_on_studio_range_luma_for_rain():
    clear, bluer = flat(100), flat((100, 100, 130))
    on_rgb, on_luma = (metrics.fidelity(bluer, clear, kind).psnr for kind in ("haze", "rain"))
    assert on_rgb == pytest.approx(20 * np.log10(255 / (30 / 3**0.5)))
    assert on_luma == pytest.approx(20 * np.log10(255 / (30 * 0.114 * 219 / 255)), abs=0.01)


def test_ssim_of_flat_pictures_is_its_luminance_term():
    expected = (2 * 100 * 50 + 2.55**2) / (100**2 + 50**2 + 2.55**2)
    assert metrics.ssim(flat(100), flat(50)) == pytest.approx(expected, abs=1e-3)


def test_the_extremes_of_the_scores():
    assert metrics.ciede2000(flat(0), flat(255)) == pytest.approx(100, abs=0.01)
    assert metrics.fidelity(flat(9), flat(9), "haze") == metrics.Fidelity(100, 1, 0)
    assert np.isnan(metrics.ssim(flat(9, (4, 40)), flat(9, (4, 40))))


@pytest.mark.parametrize("photo", [data.coffee, data.astronaut, data.chelsea])
def test_fog_density_rises_with_the_veil_and_ignores_resolution(photo):
    readings = [fog.fog_density(hazy(photo(), t)) for t in (1, 0.7, 0.4, 0.2)]
    assert readings == sorted(readings)
    assert readings[-1] > 1.5 * readings[0]
    larger = cv2.resize(hazy(photo(), 0.4), None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    assert fog.fog_density(larger) == pytest.approx(readings[2], rel=0.1)


@pytest.mark.parametrize("size", [(1, 1), (1, 900), (33, 47)])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_fog_density_is_finite_on_tiny_and_flat_frames(size, level):
    assert 0 < fog.fog_density(flat(level, size)) < 20


def test_pairs_are_matched_by_stem_and_scored_beside_auto(tmp_path, capsys):
    clear = data.coffee()[::3, ::3]
    levels = (0.4, 0.6, 0.8)
    for t in levels:
        save(tmp_path / "input" / f"scène {t}.PNG", hazy(clear, t))
        save(tmp_path / "clear" / f"scène {t}.bmp", clear)
    (tmp_path / "input" / "notes.txt").touch()
    (tmp_path / "input" / "scène 0.4.txt").write_text("0 0.5 0.5 0.1 0.1")  # No detector is named.
    report = tmp_path / "scores.json"
    options = ["--weather", "haze", "--haze-method", "dcp", "--json", str(report), *PLAIN]
    assert main(["eval", str(tmp_path), *options]) == 0

    scores = json.loads(report.read_text())
    untouched = np.mean([cv2.PSNR(hazy(clear, t), clear.copy()) for t in levels])
    assert list(scores["scores"]) == ["untouched", "haze", "auto"]
    assert scores["scores"]["untouched"]["psnr"] == pytest.approx(untouched)
    assert scores["scores"]["haze"]["psnr"] > untouched + 3
    assert scores["restored"]["haze"] == 3
    assert f"{untouched:.2f}" in capsys.readouterr().out
    assert main(["eval", str(tmp_path), *options]) == 1
    assert "--overwrite" in capsys.readouterr().err


def test_classes_weigh_each_class_alike_and_count_altered_clear_pictures(tmp_path):
    def restorer(rgb, restore):
        label = LABELS[rgb[0, 0, 0]]
        image = rgb + np.uint8(10) if restore and label != "clear" else rgb
        return SimpleNamespace(image=image, weather=Weather(label, 1, 0, 0, 0))

    for truth, said in {"clear": [0, 0, 0, 1], "rain": [2, 3]}.items():
        for index, label in enumerate(said):
            save(tmp_path / truth / f"{index}.png", flat(label))
    scores = score_classes(tmp_path, restorer)
    assert scores.balanced_accuracy == (3 / 4 + 1 / 2) / 2
    assert scores.confusion["rain"] == {"clear": 0, "haze": 0, "rain": 1, "snow": 1, "unknown": 0}
    assert scores.mistakes == {"clear/3.png": "haze", "rain/1.png": "snow"}
    assert scores.clear_identical == 3 / 4
    assert "28.1 dB (clear/3.png)" in str(scores)


def test_classes_run_from_the_command_line_rescaled_and_recompressed(tmp_path, capsys):
    save(tmp_path / "clear" / "cup.png", data.coffee())
    options = ["--scale", "0.5", "--jpeg", "50", "--weather", "off", *PLAIN]
    assert main(["eval", str(tmp_path), *options]) == 0
    assert "bit-identical: 100.0%" in capsys.readouterr().out
    assert reshoot(flat((200, 30, 30)), 0.5, 50) == pytest.approx(
        flat((200, 30, 30), (8, 8)), abs=5
    )


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        ({}, [], "nothing to score"),
        ({"input/a.png": 16, "clear/b.png": 16}, [], "a.png has no clear twin"),
        ({"input/a.png": 16, "clear/a.png": 20}, [], "is 16x16, but its clear twin"),
        ({"input/a.png": 16, "clear/a.png": 16}, ["--jpeg", "50"], "--jpeg is for classes"),
        ({"input/a.png": 16, "clear/a.png": 16}, ["--add-weather", "rain"], "is for boxes"),
        ({"haze/a.png": 16}, ["--scale", "0"], "--scale: '0' is not a number from"),
    ],
)
def test_a_folder_or_option_that_would_mislead_is_refused(tmp_path, capsys, files, options, cause):
    for name, side in files.items():
        save(tmp_path / name, flat(90, (side, side)))
    assert main(["eval", str(tmp_path), *options, *PLAIN]) == 1
    assert cause in capsys.readouterr().err
