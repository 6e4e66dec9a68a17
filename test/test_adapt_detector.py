"""`adapt --detector` learns through the user's network, and keeps only weights that win."""

import sys

import pytest
import torch
from PIL import Image
from skimage import data
from torch import nn

from ros_weather_restore.cli.main import main
from ros_weather_restore.errors import DataError
from ros_weather_restore.networks import weights
from ros_weather_restore.networks.dehazer import VeilEstimator
from ros_weather_restore.training.tasks.detector import FrozenDetector

CPU = torch.device("cpu")
# It finds its object in the clear frames, and in the restored ones of the listed judgements.
DETECTOR = """
import itertools, torch
calls = itertools.count()
def find(rgb):
    judgement, call = divmod(next(calls), 6)
    return [(1, 1, 9, 9, 0.9, "cup")] if call % 3 == 0 or judgement in {found_in} else []
find.network = torch.nn.Conv2d(3, 4, 8, 8)
"""


@pytest.fixture
def adapt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    monkeypatch.setattr("ros_weather_restore.training.loop.VALIDATION_BATCHES", 1)
    monkeypatch.setattr("ros_weather_restore.training.dataset.LAYERS", {"cpu": 2, "validation": 2})
    torch.set_num_threads(1)  # Two crawl when another program holds a core.
    (tmp_path / "sunny").mkdir()
    for number in range(10):
        Image.fromarray(data.coffee()[number::4, ::4]).save(f"sunny/{number}.png")

    def run(source, *more):
        (tmp_path / "mine.py").write_text(source)
        words = ["--clear", "sunny", "-o", "out", "--steps", "1", "--device", "cpu", *more]
        return main(["adapt", *words, "--detector", "mine.py:find"])

    return run


@pytest.mark.parametrize(
    ("found_in", "scores", "files"),
    [([1], "AP 0.000 -> 100.000", ["haze.safetensors"]), ([0, 1], "AP 100.000 -> 100.000", [])],
)
def test_the_dehazer_is_kept_only_if_it_wins(adapt, tmp_path, capsys, found_in, scores, files):
    assert adapt(DETECTOR.format(found_in=found_in)) == 0
    assert scores in capsys.readouterr().out
    assert [path.name for path in (tmp_path / "out").iterdir()] == files
    if files:
        tuned, shipped = (weights.load(VeilEstimator(), "haze", models) for models in ("out", ""))
        assert weights.digest(tuned.state_dict()) != weights.digest(shipped.state_dict())


@pytest.mark.parametrize(
    ("source", "more", "cause"),
    [
        ("def find(rgb): return []", [], "has no torch network"),
        (DETECTOR.format(found_in=[]).replace("0.9", "0.1"), [], "sure of no object"),
        ("", ["--rain", "sunny"], "tunes only the dehazer"),
    ],
)
def test_what_cannot_be_tuned_is_refused_before_training(
    adapt, tmp_path, capsys, source, more, cause
):
    assert adapt(source, *more) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_gradient_leads_to_the_clear_picture_and_leaves_the_users_network_alone():
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.SiLU(True), nn.Conv2d(8, 8, 3)
    )
    detector, clear = FrozenDetector(network, CPU), torch.rand(2, 3, 16, 16)
    veil = torch.tensor(0.5, requires_grad=True)
    detector.distance(clear.lerp(torch.ones(()), veil), clear).backward()
    assert veil.grad > 0
    assert detector.distance(clear, clear) == 0
    assert network.training
    assert network[0].weight.requires_grad
    assert network[1].num_batches_tracked == 0


class Detached(nn.Conv2d):
    def forward(self, rgb):
        return super().forward(rgb.detach())


@pytest.mark.parametrize(
    ("network", "cause"),
    [(Detached(3, 1, 1), "no gradient"), (nn.ReLU(), "no gradient"), (nn.Conv2d(1, 1, 1), "fails")],
)
def test_a_network_that_cannot_teach_is_refused(network, cause):
    with pytest.raises(DataError, match=cause):
        FrozenDetector(network, CPU)
