"""Weights that users stored with any release open whole."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from skimage import data

from ros_weather_restore import Restorer
from ros_weather_restore.errors import WeightsError
from ros_weather_restore.networks import weights
from ros_weather_restore.networks.classifier import Classifier
from ros_weather_restore.networks.quantisation import quantised
from ros_weather_restore.networks.stream import StreamNetwork, StreamRemovers

# The names and shapes in a classifier of format 1, and the logits that the code which wrote that
# format gives for `seeded_tensors` and `seeded_views`.
RECORD = Path(__file__).with_name("classifier_format_1.json")


def seeded_tensors(shapes):
    rng, tensors = np.random.RandomState(0), {}
    for name, shape in shapes.items():
        values = rng.standard_normal(shape)
        if len(shape) > 1:
            values = 1.2 * values / np.sqrt(np.prod(shape[1:]))
        else:
            values = 0.1 * values + name.endswith(("weight", "running_var"))
        tensors[name] = torch.tensor(values, dtype=torch.float16 if shape else torch.int64)
    return tensors


def seeded_views():
    return torch.tensor(np.random.RandomState(1).randint(0, 256, (1, 7, 128, 128, 3), np.uint8))


def write(folder, tensors, version, name="classifier"):
    record = {"format_version": version, "sha256": weights.digest(tensors), "origin": "{}"}
    safetensors.torch.save_file(tensors, folder / f"{name}.safetensors", record)
    return str(folder)


@pytest.fixture
def format_1(tmp_path):
    return write(tmp_path, seeded_tensors(json.loads(RECORD.read_text())["shapes"]), "1")


def test_a_format_1_classifier_computes_what_it_did_and_keeps_its_thresholds(format_1):
    classifier = weights.load(Classifier(), "classifier", format_1)
    expected = json.loads(RECORD.read_text())["logits"]
    assert classifier(seeded_views()).flatten().tolist() == pytest.approx(expected, abs=1e-3)
    assert classifier.thresholds.tolist() == [1.5, -1.0, -0.5]


def test_visibility_is_measured_beside_a_format_1_classifier(format_1):
    restorer = Restorer("off", models=format_1, build_engines=False)
    assert restorer(data.coffee()).weather.visibility > 0.85
    assert restorer(data.coffee() // 40).weather.visibility < 0.05


def test_a_format_2_stream_network_serves_both_rain_and_snow(tmp_path):
    shapes = {f"network.{k}": v.shape for k, v in StreamNetwork("fast").state_dict().items()}
    tensors = seeded_tensors(shapes)
    folder = write(tmp_path, quantised(tensors), "2", "stream_fast")
    removers = weights.load(StreamRemovers("fast"), "stream_fast", folder)
    for remover in (removers.rain, removers.snow):
        for name, value in remover.state_dict().items():
            assert (value - tensors[name]).abs().max() <= tensors[name].abs().max() / 220, name


def test_thresholds_are_stored_in_the_file(tmp_path):
    classifier = weights.load(Classifier(), "classifier")
    classifier.thresholds.copy_(torch.tensor([-40.0, 40.0, 40.0]))
    weights.save(classifier, tmp_path / "classifier.safetensors", {})
    restorer = Restorer("off", models=tmp_path, build_engines=False)
    assert restorer(data.coffee()).weather.label == "haze"


def test_a_later_format_is_refused_by_its_number(tmp_path):
    with pytest.raises(WeightsError, match="format version 4, and this release reads 1, 2, 3"):
        weights.load(Classifier(), "classifier", write(tmp_path, {"a": torch.ones(1)}, "4"))


def test_another_network_of_format_1_is_not_taken_for_a_classifier(tmp_path):
    with pytest.raises(WeightsError, match="holds another network"):
        weights.load(Classifier(), "classifier", write(tmp_path, {"a": torch.ones(1)}, "1"))


def test_saving_moves_no_weight_by_more_than_half_a_step_of_eight_bits(tmp_path):
    torch.manual_seed(0)
    saved = Classifier()
    weights.save(saved, tmp_path / "classifier.safetensors", {})
    loaded = weights.load(Classifier(), "classifier", str(tmp_path)).state_dict()
    for name, value in saved.state_dict().items():
        assert (loaded[name] - value).abs().max() <= value.abs().max() / 220, name
