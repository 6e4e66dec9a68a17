"""A YOLO file is a detector: its boxes land on the picture, under its own class names."""

import os
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from ros_weather_restore.evaluation.detection.detectors import DetectorError
from ros_weather_restore.evaluation.detection.loading import load_detector
from ros_weather_restore.system.extras import needs

SIDE = 64
CELLS = 8 * 8 + 4 * 4 + 2 * 2
NAMES = {0: "walker", 1: "l'auto é"}
RED = np.full((64, 128, 3), (255, 0, 0), np.uint8)
# Centre, size and the two class scores: a box, its weaker double, another class there, and noise.
CANDIDATES = [
    [32, 32, 16, 8, 0.1, 0.9],
    [33, 32, 16, 8, 0.1, 0.8],
    [32, 32, 16, 8, 0.7, 0.0],
    [10, 20, 4, 4, 0.001, 0.001],
]


def export(path, output, shape=(1, 3, SIDE, SIDE), kind=TensorProto.FLOAT, **metadata):
    """Write a model that returns `output` times the brightest red of its input."""
    dtype = helper.tensor_dtype_to_np_dtype(kind)
    constants = {"output": np.asarray(output, dtype), "red": np.array(0)}
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["images", "red"], ["plane"], axis=1),
            helper.make_node("ReduceMax", ["plane"], ["peak"], keepdims=0),
            helper.make_node("Mul", ["output", "peak"], ["output0"]),
        ],
        "yolo",
        [helper.make_tensor_value_info("images", kind, shape)],
        [helper.make_tensor_value_info("output0", kind, np.shape(output))],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 12)])
    helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path)
    return str(path)


def v8(candidates, columns=6):
    rows = np.zeros((CELLS, columns))
    rows[: len(candidates), : len(candidates[0])] = candidates
    return rows.T[None]


def v5(candidates, columns=6):
    rows = np.insert(np.pad(v8(candidates, columns)[0].T, [(0, 2 * CELLS), (0, 0)]), 4, 0.95, 1)
    rows[:, 5:] /= 0.95
    return rows[None]


def with_masks(candidates):
    return np.concatenate([v8(candidates), np.ones((1, 32, CELLS))], axis=1)


def end_to_end(_):
    return [[[24, 28, 40, 36, 0.9, 1], [24, 28, 40, 36, 0.7, 0], [0] * 6]]


@pytest.mark.parametrize("layout", [v5, v8, with_masks, end_to_end])
@pytest.mark.parametrize(
    "options",
    [
        {"names": NAMES},
        {"names": list(NAMES.values()), "kind": TensorProto.FLOAT16, "shape": (2, 3, SIDE, SIDE)},
        {"names": NAMES, "shape": ("batch", 3, "height", "width"), "imgsz": [SIDE, SIDE]},
    ],
)
def test_every_layout_gives_the_same_objects(tmp_path, layout, options):
    found = load_detector(export(tmp_path / "best é.ONNX", layout(CANDIDATES), **options))(RED)
    assert [each.label for each in found] == ["l'auto é", "walker"]
    assert [each.score for each in found] == pytest.approx([0.9, 0.7], abs=1e-3)
    assert [each.box for each in found] == [(48, 24, 80, 40)] * 2


@pytest.fixture(scope="module")
def central_square(tmp_path_factory):
    path = tmp_path_factory.mktemp("yolo") / "square.onnx"
    return load_detector(export(path, v8([[32, 32, 16, 16, 0.9]], 5)))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 400), st.integers(1, 400))
def test_the_middle_of_the_canvas_is_the_middle_of_any_picture(central_square, width, height):
    (found,) = central_square(np.full((height, width, 3), 255, np.uint8))
    size, reach = np.array([width, height]), max(width, height) / 8
    corners = np.clip([size / 2 - reach, size / 2 + reach], 0, size).ravel()
    assert found.box == pytest.approx(corners, abs=max(width, height) / SIDE)


@pytest.mark.parametrize(("classes", "label"), [(80, "car"), (3, "class2")])
@pytest.mark.parametrize("layout", [v5, v8])
def test_without_names_eighty_classes_are_those_of_coco(tmp_path, layout, classes, label):
    output = layout([[32, 32, 8, 8, 0, 0, 0.9]], 4 + classes)
    assert load_detector(export(tmp_path / "a.onnx", output))(RED)[0].label == label


def test_one_class_of_v5_is_not_taken_for_finished_rows(tmp_path):
    (found,) = load_detector(export(tmp_path / "a.onnx", v5([[32, 32, 16, 8, 0.9]], 5)))(RED)
    assert (found.box, found.label) == ((48, 24, 80, 40), "class0")


def test_answers_are_remembered_for_the_files_content(tmp_path):
    for score in (0.9, 0.6, 0):
        name = export(tmp_path / "a.onnx", v8([[32, 32, 8, 8, score]]))
        found = load_detector(name, remember=True)(RED)
        assert sum(each.score for each in found) == pytest.approx(score)


def test_a_relative_cache_home_puts_nothing_in_the_current_folder(tmp_path, monkeypatch):
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", "cache")
    load_detector(export(tmp_path / "a.onnx", v8(CANDIDATES)), remember=True)(RED)
    assert list(work.iterdir()) == []
    assert (tmp_path / ".cache").is_dir()
    monkeypatch.setenv("XDG_CACHE_HOME", "cache")
    with needs("evaluation"):  # Where Hugging Face is imported, and reads it.
        assert "XDG_CACHE_HOME" not in os.environ


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"output": np.zeros((1, 1000))}, r"returns \(1, 1000\)"),
        ({"output": v8(CANDIDATES), "shape": (1, SIDE, SIDE, 3)}, r"takes \[1,64,64,3\]"),
        ({"output": v8(CANDIDATES), "task": "obb"}, "no upright boxes"),
        ({"output": v8(CANDIDATES), "names": "walker, car"}, "not a list or a dict"),
    ],
)
def test_another_kind_of_model_is_refused(tmp_path, options, cause):
    with pytest.raises(DetectorError, match=cause):
        load_detector(export(tmp_path / "a.onnx", **options))(RED)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent.onnx", "no such file"),
        ("yolov8n.pt", "no such file"),
        ("text.onnx", "not an ONNX model"),
        ("text.pt", "pip install ultralytics"),
        ("best.engine", "is not a YOLO .onnx or .pt file"),
    ],
)
def test_a_file_that_cannot_run_is_named(tmp_path, monkeypatch, name, cause):
    monkeypatch.setitem(sys.modules, "ultralytics", None)
    monkeypatch.setattr("os.environ", {})
    for text in ("text.onnx", "text.pt"):
        (tmp_path / text).write_text("version https://git-lfs")
    with pytest.raises(DetectorError, match=cause):
        load_detector(str(tmp_path / name))


def test_ultralytics_stays_offline_and_is_given_bgr(tmp_path, monkeypatch):
    def predict(bgr, **_):
        boxes = SimpleNamespace(data=torch.tensor([[1, 2, 3, 4, bgr[0, 0, 2] / 255, 0]]))
        return [SimpleNamespace(boxes=boxes, names=NAMES)]

    model = SimpleNamespace(task="detect", predict=predict, model=torch.nn.Identity())
    package = SimpleNamespace(YOLO=lambda _: model)
    monkeypatch.setitem(sys.modules, "ultralytics", package)
    monkeypatch.setattr("os.environ", environment := {})
    (tmp_path / "best.pt").touch()
    (found,) = load_detector(str(tmp_path / "best.pt"))(RED)
    assert (found.box, found.score, found.label) == ((1, 2, 3, 4), 1, "walker")
    assert environment == {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
