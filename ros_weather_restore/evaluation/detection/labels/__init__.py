"""Boxes in COCO, YOLO or Pascal VOC format."""

from pathlib import Path

from ros_weather_restore.evaluation.detection.labels import coco, voc, yolo
from ros_weather_restore.evaluation.detection.labels.truth import GroundTruth
from ros_weather_restore.recordings.files import kind_of


def read_labels(source: Path) -> GroundTruth | None:
    """Return the labelled pictures of a folder or a label file; None for unlabelled footage."""
    if source.is_file() and source.suffix.lower() == ".json":
        return coco.read_file(source)
    if source.is_file() and yolo.is_description(source):
        return yolo.read_description(source)
    if kind_of(source) != "folder":
        return None
    return coco.read_folder(source) or yolo.read_folder(source) or voc.read_folder(source)
