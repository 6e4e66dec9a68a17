"""COCO: one JSON file of images, categories and annotations."""

import json
from pathlib import Path
from typing import Any

from ros_weather_restore.errors import DataError
from ros_weather_restore.evaluation.detection.labels.truth import (
    GroundTruth,
    LabelledPicture,
    TrueBox,
    typed_name,
    typed_path,
)
from ros_weather_restore.recordings.files import list_files

USUAL_NAME = "boxes.json"


def read_folder(folder: Path) -> GroundTruth | None:
    """Read the folder's boxes.json, or else the one COCO file in or under it."""
    if (folder / USUAL_NAME).is_file():
        return read_file(folder / USUAL_NAME)
    files = list_files(folder, (".json",), recursive=True)
    files = [file for file in files if _is_coco(file.read_bytes())]
    if len(files) > 1:
        raise DataError(f"{folder} has several COCO files. Name one: {files[0]}, {files[1]}...")
    return read_file(files[0]) if files else None


def read_file(path: Path) -> GroundTruth:
    """Read a COCO file."""
    try:
        data = json.loads(path.read_bytes())
        names = {str(each["id"]): typed_name(each["name"]) for each in data["categories"]}
        pictures = {str(image["id"]): _picture(path, image) for image in data["images"]}
        for each in data["annotations"]:
            x, y, width, height = map(float, each["bbox"])
            name, crowd = names[str(each["category_id"])], bool(int(each.get("iscrowd") or 0))
            box = TrueBox.checked([x, y, x + width, y + height], name, ignored=crowd)
            pictures[str(each["image_id"])].boxes.append(box)
    except KeyError as error:
        raise DataError(f"{path}: not boxes in COCO format (no key or id {error}).") from error
    except (ValueError, TypeError, OverflowError) as error:
        raise DataError(f"{path}: not boxes in COCO format ({error}).") from error
    return GroundTruth(str(path), list(pictures.values()), names)


def _is_coco(content: bytes) -> bool:
    return b'"categories"' in content and b'"annotations"' in content


def _picture(path: Path, image: dict[str, Any]) -> LabelledPicture:
    folder, name = path.parent, typed_path(image["file_name"])
    above, split = folder.resolve().parent, path.stem.removeprefix("instances_")
    roots = [folder / "input", folder, folder / "images"]
    # COCO's own download and CVAT keep the file in annotations/, beside the pictures' folder.
    roots += [above / split, above / "images" / split, above / "images"]
    file = next((root / name for root in roots if (root / name).is_file()), folder / name)
    return LabelledPicture(file, [], (int(image.get("width") or 0), int(image.get("height") or 0)))
