"""Pascal VOC: an XML file a picture, beside it or in a folder such as Annotations/."""

import os
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from ros_weather_restore.errors import DataError
from ros_weather_restore.evaluation.detection.labels.truth import (
    GroundTruth,
    LabelledPicture,
    TrueBox,
    typed_path,
)
from ros_weather_restore.recordings.files import list_files
from ros_weather_restore.recordings.pictures.reader import list_pictures

PICTURE_FOLDERS = ("jpegimages", "images")
CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_folder(folder: Path) -> GroundTruth | None:
    """Read each annotation, and find its picture by the file's stem."""
    files = _annotations(folder)
    if not files and folder.resolve().name.lower() in PICTURE_FOLDERS:
        siblings = folder.resolve().parent.glob("[Aa]nnotations")
        files = [file for sibling in siblings for file in _annotations(sibling)]
    if not files:
        return None
    by_stem = defaultdict(list)
    for picture in list_pictures(folder, recursive=True):
        by_stem[picture.stem].append(picture)
    return GroundTruth(f"{folder} (Pascal VOC)", [_read(file, by_stem) for file in files])


def _annotations(folder: Path) -> list[Path]:
    """Leave out other XML, such as a camera's calibration."""
    files: list[Path] = []
    empty: list[Path] = []
    for file in list_files(folder, (".xml",), recursive=True):
        content = file.read_bytes().replace(b"\0", b"")  # In UTF-16, every second byte is zero.
        if b"<annotation" in content:
            files.append(file)
        elif not content.strip():
            empty.append(file)
    # An empty file among annotations is a damaged one, and its picture must not just drop out.
    return files + empty if files else []


def _read(file: Path, by_stem: dict[str, list[Path]]) -> LabelledPicture:
    try:
        root = ElementTree.parse(file).getroot()
        if root.tag != "annotation":
            raise ValueError(f"it starts with <{root.tag}>, not <annotation>")
        boxes = [_box(each) for each in root.findall("object")]
        width, height = (float(root.findtext(f"size/{side}") or 0) for side in ("width", "height"))
        size = round(width), round(height)
    except (ElementTree.ParseError, ValueError, OverflowError) as error:
        raise DataError(f"{file}: not boxes in Pascal VOC format ({error}).") from error
    # The name inside is often that from before the files were renamed.
    named = typed_path(root.findtext("filename", ""))
    pictures = by_stem.get(file.stem) or by_stem.get(named.stem)
    if not pictures:
        raise DataError(f"{file} has no picture called {file.stem}. Name a folder that holds both.")

    def nearness(picture: Path) -> tuple[int, bool]:
        shared = os.path.commonpath([picture.resolve(), file.resolve()])
        return len(shared), picture.name == named.name

    return LabelledPicture(max(pictures, key=nearness), boxes, size)


def _box(element: ElementTree.Element) -> TrueBox:
    texts = {tag: element.findtext(f"bndbox/{tag}", "").strip() for tag in CORNERS}
    texts["name"] = element.findtext("name", "").strip()
    for tag, text in texts.items():
        if not text:
            raise ValueError(f"an object has no <{tag}>")
    difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
    corners = [float(texts[tag]) for tag in CORNERS]
    return TrueBox.checked(corners, texts["name"], ignored=difficult)
