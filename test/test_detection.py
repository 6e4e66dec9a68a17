"""Detection scores agree with pycocotools, and any callable can be the detector."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage import data

from ros_weather_restore.cli.main import main
from ros_weather_restore.errors import DataError, SettingsError
from ros_weather_restore.evaluation.detection.boxes import Matches
from ros_weather_restore.evaluation.detection.classes import Classes
from ros_weather_restore.evaluation.detection.detectors import DETR, Detection, DetectorError
from ros_weather_restore.evaluation.detection.labels import read_labels
from ros_weather_restore.evaluation.detection.loading import load_detector
from ros_weather_restore.evaluation.detection.scores import score_trial
from ros_weather_restore.evaluation.detection.trials import (
    labelled_frames,
    model_labelled,
    run_trial,
)
from ros_weather_restore.recordings.frames import Frame

CLASSES = {"person": 1, "car": 3, "truck": 8}
BLACK = np.zeros((32, 32, 3), np.uint8)
OBJECTS = [("car", [2, 2, 10, 8]), ("person", [20, 4, 4, 10]), ("person", [10, 12, 6, 20])]


def labelled(folder, pictures):
    """Write a black picture for each list of (class, [x, y, width, height]), and their boxes."""
    (folder / "input").mkdir(exist_ok=True)
    images, annotations = [], []
    for number, objects in enumerate(pictures):
        Image.fromarray(BLACK).save(folder / "input" / f"{number}.png")
        images.append({"id": 100 - number, "file_name": f"{number}.png"})
        annotations += [
            {"image_id": 100 - number, "category_id": CLASSES[name], "bbox": box}
            for name, box in objects
        ]
    categories = [{"id": number, "name": name} for name, number in CLASSES.items()]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (path := folder / "boxes.json").write_text(json.dumps(content))
    return path


def seen(objects, score=0.9):
    return [Detection((x, y, x + w, y + h), score, name) for name, (x, y, w, h) in objects]


def whitening(frame):
    result = SimpleNamespace(image=np.full_like(frame.rgb, 255), applied=("haze",))
    return SimpleNamespace(result=result)


def score_detector(boxes, restore, detect, added=None, classes=()):
    trial = run_trial(labelled_frames(read_labels(boxes)), restore, detect, added)
    return score_trial(trial, Classes(classes), "")


@settings(max_examples=15, derandomize=True, deadline=None)
@given(seed=st.integers(0, 10_000))
def test_a_resample_scores_as_pycocotools_scores_the_repeated_pictures(seed):
    rng = np.random.default_rng(seed)
    truths = [[OBJECTS[n] for n in rng.permutation(3)[: rng.integers(4)]] for _ in range(5)]
    truths[0] = OBJECTS
    found = [
        [
            seen([(name, box + rng.uniform(-1, 1, 4))], rng.random())[0]
            for name, box in (OBJECTS[n] for n in rng.integers(3, size=rng.integers(5)))
        ]
        for _ in truths
    ]
    draws, groups = rng.integers([1, 0, 0, 0, 0], 3), [["car"], ["person"]]
    truths = [model_labelled(seen(objects), 0) for objects in truths]
    weighted = Matches(truths, found, groups).resampled(draws[None])
    chosen = np.repeat(range(5), draws)
    expected = Matches([truths[n] for n in chosen], [found[n] for n in chosen], groups).precision()
    assert weighted[0] == pytest.approx(expected)


def test_gains_merge_vehicles_and_recall_is_by_height(tmp_path):
    def detect(rgb):
        return seen([("truck", OBJECTS[0][1]), *OBJECTS[1:]] if rgb.any() else OBJECTS[2:])

    scores = score_detector(labelled(tmp_path, [OBJECTS] * 4), whitening, detect)
    gains = {each.classes: each for each in scores.gains if each.measure == "AP50"}
    assert gains["vehicle"].points == pytest.approx({"untouched": 0, "restored": 100})
    assert gains["vehicle"].interval == pytest.approx((100, 100))
    assert gains["person"].points["untouched"] == pytest.approx(100 * 51 / 101)
    assert gains["mean of classes"].points["restored"] == pytest.approx(50)  # No car is found.
    assert scores.people == {
        "0 to 16": {"labelled": 4, "untouched": 0, "restored": 4},
        "16 to 32": {"labelled": 4, "untouched": 4, "restored": 4},
    }


def test_added_weather_reports_the_share_of_the_loss_that_comes_back(tmp_path):
    def detect(rgb):
        people = OBJECTS[1:]
        return seen(people if not rgb.any() else people[:1] if rgb.min() == 255 else [])

    boxes = labelled(tmp_path, [OBJECTS[1:]] * 3)
    gain = score_detector(boxes, whitening, detect, added=("haze", 0.5)).gains[0]
    assert (gain.lost, gain.recovered) == pytest.approx((1, 51 / 101))


def test_labels_that_match_no_class_are_refused_and_not_scored_as_zero(tmp_path):
    with pytest.raises(DetectorError, match=r"labels \(Auto\) are none of the classes"):
        score_detector(
            labelled(tmp_path, [OBJECTS]), whitening, lambda _: seen([("Auto", [0, 0, 1, 1])])
        )


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], ["person", "person", "walker", "car", "van", "traffic light"]),
        (["person"], ["person", "person"]),
        (["Person = walker,car"], ["person", "person", "person", "car"]),
        (["walker=person", "van=car"], ["walker", "walker", "walker", "van", "van"]),
        (["a=car", "b=van", "van=car"], ["b", "b"]),
        (["person", "pedestrian"], ["person", "pedestrian"]),
        (["vehicle", "traffic light"], ["vehicle", "vehicle", "traffic light"]),
    ],
)
def test_classes_are_chosen_and_joined(words, expected):
    names = ["Person", "pedestrian", "walker", "3", "van", "traffic_light"]
    boxes = Classes(words, {"3": "car"})(seen([(name, [0, 0, 1, 1]) for name in names]))
    assert [each.label for each in boxes] == expected


def test_an_alias_is_scored_as_its_class_and_other_boxes_as_false(tmp_path):
    def detect(rgb):
        extra = [("walker", [0, 0, 3, 3]), ("car", [0, 20, 3, 3])] if rgb.any() else []
        return seen([("walker", box) for _, box in OBJECTS[1:]]) + seen(extra, 0.6)

    boxes = labelled(tmp_path, [OBJECTS] * 2)
    scores = score_detector(boxes, whitening, detect, classes=["person=walker"])
    assert [each.classes for each in scores.gains[::2]] == ["person", "mean of classes"]
    assert scores.gains[0].points == pytest.approx({"untouched": 100, "restored": 100})
    assert scores.false_boxes == {"untouched": 0, "restored": 1}
    with pytest.raises(DataError, match=r"no box is a .persn.\. There are: car, person"):
        score_detector(boxes, whitening, detect, classes=["persn"])
    with pytest.raises(SettingsError, match="is not NAME or NAME=OTHER"):
        Classes(["person="])


def test_clear_footage_is_labelled_by_the_detectors_confident_boxes():
    def detect(rgb):
        if not rgb.any():
            return seen(OBJECTS[1:]) + seen(OBJECTS[:1], 0.3)
        return seen(OBJECTS[1:2] if rgb.min() == 255 else [])

    frames = [(Frame(str(n), BLACK, n / 30, n / 30), None) for n in range(6)]
    scores = score_trial(
        run_trial(frames, whitening, detect, ("haze", 0.5), every=2), Classes(), ""
    )
    assert (scores.pictures, scores.gains[0].classes) == (3, "person")
    expected = {"clear": 100, "untouched": 0, "restored": 100 * 51 / 101}
    assert scores.gains[-1].points == pytest.approx(expected)
    assert scores.gains[0].interval is None  # Frames of one second are one piece of evidence.
    with pytest.raises(DataError, match="sure of no object"):
        score_trial(run_trial(frames, whitening, detect, ("haze", 0.5), 0.95), Classes(), "")


def test_weather_is_added_to_a_folder_without_labels(tmp_path, monkeypatch, capsys):
    labelled(tmp_path, [[], []]).unlink()
    (tmp_path / "dark.py").write_text(
        "def find(rgb): return [] if rgb.any() else [(1, 1, 9, 9, 0.9, 'cat')]"
    )
    monkeypatch.setattr("sys.path", [*sys.path])
    words = ["--detector", f"{tmp_path}/dark.py:find", "--add-weather", "haze", "--weather", "off"]
    words += ["--backend", "cpu", "--build-engines", "false"]
    assert main(["eval", *words, "--classes", "cat", str(tmp_path)]) == 0
    row = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("| cat"))
    assert row.replace(" ", "") == "|cat|AP|100.0|0.0|0.0|+0.0|+0.0to+0.0|100%|0%|"


def test_damaged_boxes_and_missing_pictures_are_named(tmp_path):
    boxes = labelled(tmp_path, [OBJECTS])
    (tmp_path / "input" / "0.png").unlink()
    with pytest.raises(DataError, match=r"0\.png, which is missing"):
        read_labels(boxes)
    boxes.write_text("[]")
    with pytest.raises(DataError, match="not boxes in COCO format"):
        read_labels(boxes)


def test_a_module_in_the_current_folder_may_return_an_array(tmp_path, monkeypatch, capsys):
    labelled(tmp_path, [OBJECTS[:1]])
    (tmp_path / "car_finder.py").write_text(
        "import torch\ndef find(rgb):\n    rgb[:] = 0\n"
        "    return torch.tensor([[2, 2, 12, 10, 0.9, 3]])\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    options = ["--backend", "cpu", "--build-engines", "false", "--json", "scores.json"]
    assert main(["eval", ".", "--detector", "car_finder:find", *options]) == 0
    assert "| vehicle" in capsys.readouterr().out
    points = json.loads((tmp_path / "scores.json").read_text())["gains"][0]["points"]
    assert points == pytest.approx({"untouched": 100, "restored": 100})


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_package", "cannot load .*absent_package"),
        ("other = 1", "no function called 'find'"),
        ("def find(rgb): return 1 / 0", "raised ZeroDivisionError"),
        ("def find(rgb): pass", "must return rows of"),
        ("def find(rgb): return [(1, 2, 3, 4)]", "must return rows of"),
        ("def find(rgb): return [(50, 50, 10, 10, 0.9, 'car')]", "is not a box"),
    ],
)
def test_a_faulty_detector_is_named_with_its_fault(tmp_path, monkeypatch, source, cause):
    monkeypatch.setattr("sys.path", [*sys.path])
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(DetectorError, match=cause):
        load_detector(f"{tmp_path}/mine.py:find")(BLACK)


@pytest.mark.skipif(
    not try_to_load_from_cache(DETR, "model.safetensors"), reason="DETR has not been downloaded"
)
def test_detr_finds_the_astronaut_and_remembers_her(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    found = load_detector(DETR, remember=True)(data.astronaut())
    best = max(found, key=lambda each: each.score)
    assert (best.label, best.score) == ("person", pytest.approx(1, abs=0.05))
    assert best.box == pytest.approx((20, 15, 365, 510), abs=20)
    monkeypatch.setattr("ros_weather_restore.evaluation.detection.detr.Detr.__call__", None)
    assert load_detector(DETR, remember=True)(data.astronaut()) == found
