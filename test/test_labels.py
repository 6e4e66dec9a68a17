"""COCO, YOLO and Pascal VOC labels, as their tools save them, give the same boxes."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from ros_weather_restore.errors import DataError
from ros_weather_restore.evaluation.detection.labels import read_labels
from ros_weather_restore.evaluation.detection.trials import labelled_frames

PICTURE = None
CAR = ("car", (10, 5, 30, 15))
ROW = "1 0.5 0.5 0.5 0.5\n"
NAMES = "names: [person, car]\n"
XML = """<annotation><filename>old name.jpg</filename>
<size><width>40</width><height>20</height></size>
<object><name> car </name><difficult>0</difficult>
<part><name>wheel</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>
<bndbox><xmin>10</xmin><ymin>5.0</ymin><xmax>30</xmax><ymax>15</ymax></bndbox></object></annotation>"""
COCO = json.dumps(
    {
        "images": [{"id": 7, "file_name": "a.png", "width": 40, "height": 20}],
        "categories": [{"id": 3, "name": "car"}],
        "annotations": [{"image_id": 7, "category_id": 3, "bbox": [10, 5, 20, 10]}],
    }
)
SPLIT = {
    "images/val/a.png": PICTURE,
    "labels/val/a.txt": ROW,
    "images/train/b.png": PICTURE,
    "labels/train/b.txt": ROW,
}
FLAT = {"images/a.png": PICTURE, "labels/a.txt": ROW, "data.yaml": NAMES}
VOC = {"JPEGImages/a.jpg": PICTURE, "Annotations/a.xml": XML, "SegmentationClass/b.png": PICTURE}


def objects(folder, files, source="."):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is PICTURE:
            Image.new("RGB", (40, 20)).save(folder / name)
        else:
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    truth = read_labels(folder / source)
    return truth and [
        [(each.label, pytest.approx(each.box, abs=1e-3)) for each in boxes if not each.ignored]
        for _, boxes in labelled_frames(truth)
    ]


@pytest.mark.parametrize(
    ("files", "source"),
    [
        (FLAT, "."),
        (FLAT, "data.yaml"),
        (FLAT, "images"),
        ({**SPLIT, "data.yaml": "train: images/train\nval: images/val\n" + NAMES}, "."),
        ({**SPLIT, "my.yml": "path: ../sets/x\nval: [images/val]\nnames:\n 0: a\n 1: car"}, "."),
        ({**SPLIT, "data.yaml": "val: C:\\Users\\me\\set\\images\\val\n" + NAMES}, "."),
        (
            {**SPLIT, "data.yaml": "val: v.txt\n" + NAMES, "v.txt": "./images/val/a.png\r\n\r\n"},
            ".",
        ),
        ({**SPLIT, "data.yaml": "val: images/val\n" + NAMES}, "images/train"),
        (
            {
                "valid/images/a.rf.1.JPG": PICTURE,
                "valid/labels/a.rf.1.txt": ROW,
                "train/images/b.png": PICTURE,
                "data.yaml": "train: ../train/images\nval: ../valid/images\n" + NAMES,
            },
            ".",
        ),
        ({"a.png": PICTURE, "a.txt": ROW, "classes.txt": "\ufeffperson\r\ncar\r\n"}, "."),
        ({"images/a.png": PICTURE, "labels/a.txt": ROW, "labels/classes.txt": "a\ncar"}, "."),
        ({"a.png": PICTURE, "labels/a.txt": ROW, "classes.txt": "a\ncar"}, "."),
        ({"data/a.png": PICTURE, "data/a.txt": ROW, "obj.names": "a\ncar"}, "."),
        ({**FLAT, "labels/a.txt": "\ufeff\r\n1.0\t0,5 5e-1  .5 0.5 0.93 \r\n\r\n"}, "."),
        ({**FLAT, "labels/a.txt": "1 0.25 0.25 0.75 0.5 0.5 0.75"}, "."),
        (
            {**FLAT, "labels/a.txt": ROW[:-1] + " 0 0", "data.yaml": NAMES + "kpt_shape: [1, 2]"},
            ".",
        ),
        (VOC, "."),
        (VOC, "JPEGImages"),
        ({"a.png": PICTURE, "a.xml": XML.encode("utf-16"), "camera.xml": "<storage/>"}, "."),
        ({"a.png": PICTURE, "a.xml": XML.replace(">40<", ">0<").replace("\n", "\r\n")}, "."),
        ({"input/a.png": PICTURE, "boxes.json": "\ufeff" + COCO}, "."),
        ({"a.png": PICTURE, "_annotations.coco.json": COCO, "notes.json": "{}"}, "."),
        ({"images/default/a.png": PICTURE, "annotations/instances_default.json": COCO}, "."),
        ({"x/a.png": PICTURE, "mine.JSON": COCO.replace("a.png", r"x\\a.png")}, "mine.JSON"),
        ({**FLAT, "notes.json": '{"categories": [], "info": {}}'}, "."),
    ],
)
def test_every_tools_layout_gives_the_same_box(tmp_path, files, source):
    assert objects(tmp_path, files, source) == [[CAR]]


def test_a_picture_without_a_label_file_shows_nothing(tmp_path):
    assert objects(tmp_path, {**FLAT, "images/b.png": PICTURE}) == [[CAR], []]


def test_difficult_objects_are_ignored(tmp_path):
    hard = {"b.png": PICTURE, "b.xml": XML.replace("difficult>0", "difficult>1")}
    assert objects(tmp_path, {"a.png": PICTURE, "a.xml": XML, **hard}) == [[CAR], []]


def test_captions_and_calibrations_are_no_labels(tmp_path):
    others = {"a.txt": "ALT 84 m", "camera.yaml": "width: 40", "a.xml": "<x/>", "a.json": "{}"}
    assert objects(tmp_path, {"a.png": PICTURE, **others}) is None


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_any_yolo_row_lands_on_its_pixels(tmp_path_factory, values):
    first, last = np.sort(np.reshape(values, (2, 2)), axis=0)
    row = "1 {:f} {:f} {:f} {:f}".format(*(first + last) / 2, *last - first)
    found = objects(tmp_path_factory.mktemp("yolo"), {**FLAT, "labels/a.txt": row})
    assert found == [[("car", (*first * (40, 20), *last * (40, 20)))]]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"images/a.png": PICTURE, "labels/a.txt": ROW}, "not the names of their classes"),
        ({"images/v/a.png": PICTURE, "labels/v/a.txt": "car 1 2 3 4"}, "not the names"),
        ({**FLAT, "labels/a.txt": ROW + "1 20 10 20 10"}, r"a\.txt, line 2: .* in fractions"),
        ({**FLAT, "labels/a.txt": "1 0.5 0.5 0.5"}, "is not `class x y width height`"),
        ({**FLAT, "labels/a.txt": "1 nan 0.5 0.5 0.5"}, "not a box"),
        ({**FLAT, "labels/a.txt": "2 0.5 0.5 0.5 0.5"}, "class 2 has no name"),
        ({**FLAT, "labels/a.txt": ROW.encode("utf-16")}, "not UTF-8"),
        ({**FLAT, "labels/a.txt": ""}, "holds no boxes"),
        ({**FLAT, "data.yaml": "names: [a"}, "is not YAML"),
        ({**FLAT, "data.yaml": "names: car"}, "must list the classes"),
        ({**VOC, "Annotations/a.xml": XML[:90]}, r"a\.xml: not boxes in Pascal VOC format"),
        ({**VOC, "Annotations/a.xml": XML.replace("<xmin>10</xmin>", "")}, "has no <xmin>"),
        ({**VOC, "Annotations/c.xml": XML}, r"c\.xml has no picture"),
        ({**VOC, "Annotations/a.xml": XML.replace(">40<", ">80<")}, "labels are for 80x20"),
        ({**VOC, "Annotations/b.xml": ""}, r"b\.xml: not boxes in Pascal VOC format"),
        ({**FLAT, "data.yaml": "names:\n 0: a\n 1:"}, "a class has no name"),
        ({"a.png": PICTURE, "boxes.json": COCO.replace('"car"', "null")}, "a class has no name"),
        ({"a.png": PICTURE, "boxes.json": COCO.replace("40", "Infinity")}, "not boxes in COCO"),
        ({"a.png": PICTURE, "boxes.json": COCO.replace("bbox", "box")}, "no key or id 'bbox'"),
        ({"a.png": PICTURE, "one.json": COCO, "two.json": COCO}, "several COCO files"),
    ],
)
def test_labels_that_cannot_be_trusted_are_refused(tmp_path, files, cause):
    with pytest.raises(DataError, match=cause):
        objects(tmp_path, files)
