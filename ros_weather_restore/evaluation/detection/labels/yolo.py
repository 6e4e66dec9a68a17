"""YOLO: a text file a picture, in labels/ or beside it, and the classes' names in data.yaml."""

import re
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
from ros_weather_restore.recordings.pictures.reader import list_pictures
from ros_weather_restore.system.extras import needs

YAML_SUFFIXES = (".yaml", ".yml")
NAME_LISTS = ("classes.txt", "labels/classes.txt", "obj.names", "classes.names")
SPLITS = ("val", "test", "train")
# From images/val, or valid/images, up to the set's own folder.
FOLDERS_ABOVE = 2
ROW = re.compile(rb"^\W*\d+(\s+[01][.,]\d+){4}", re.MULTILINE)
# Tools round, and let a box lean over the picture's edge. Pixels would be far beyond this.
MOST_FRACTION = 1.5


def is_description(path: Path) -> bool:
    """Whether this is a data.yaml, under any name, and not such as a bag's metadata."""
    return path.suffix.lower() in YAML_SUFFIXES and bool(
        re.search(rb"\bnames\W*:", path.read_bytes())
    )


def read_description(path: Path) -> GroundTruth:
    """Read the first of a data.yaml's splits that is here; without one, its whole folder."""
    description = _parse(path)
    for split in SPLITS:
        if files := _split(path, description, split):
            return _read(f"{path} ({split})", files, description)
    return _read(str(path), list_pictures(path.parent, recursive=True), description)


def read_folder(folder: Path) -> GroundTruth | None:
    """Read a set's folder, or a part of it such as images/val."""
    if own := _description_in(folder):
        return read_description(own)
    files = list_pictures(folder, recursive=True)
    labelled = next(filter(None, map(_label_file, files)), None)
    if labelled is None:
        return None
    if labelled.parent in {file.absolute().parent for file in files} and not _hold_boxes(files):
        return None
    for place in (labelled.parent, folder, *folder.resolve().parents[:FOLDERS_ABOVE]):
        if described := _description_in(place):
            return _read(f"{folder} (YOLO)", files, _parse(described))
        for listed in filter(Path.is_file, (place / name for name in NAME_LISTS)):
            return _read(f"{folder} (YOLO)", files, {"names": _text(listed).strip().splitlines()})
    raise DataError(
        f"{folder} has YOLO labels, but not the names of their classes. Add a data.yaml such as "
        "`names: [person, car]`, or a classes.txt with a name a line."
    )


def _hold_boxes(pictures: list[Path]) -> bool:
    """Tell labels from other text beside pictures, such as captions."""
    return any(ROW.search(file.read_bytes()) for file in filter(None, map(_label_file, pictures)))


def _description_in(folder: Path) -> Path | None:
    found = [file for file in list_files(folder, YAML_SUFFIXES) if is_description(file)]
    return min(found, key=lambda file: file.stem != "data", default=None)


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as that.") from error


def _parse(path: Path) -> dict[str, Any]:
    with needs("evaluation"):
        from ruamel.yaml import YAML
        from ruamel.yaml.error import YAMLError
    try:
        description = YAML(typ="safe").load(_text(path))
    except YAMLError as error:
        raise DataError(f"{path} is not YAML: {error}") from error
    if not isinstance(description, dict) or not isinstance(description.get("names"), list | dict):
        raise DataError(f"{path}: `names` must list the classes, as in `names: [person, car]`.")
    return description


def _split(path: Path, description: dict[str, Any], split: str) -> list[Path]:
    """Return a split's pictures. It names folders, or text files that list pictures."""
    entries = description.get(split) or []
    roots = [path.parent / typed_path(description.get("path") or ".").expanduser(), path.parent]
    files = []
    for entry in entries if isinstance(entries, list) else [entries]:
        place = _locate(typed_path(entry), roots)
        if place.is_dir():
            files += list_pictures(place, recursive=True)
        elif place.is_file():
            lines = filter(str.strip, _text(place).splitlines())
            files += [_locate(typed_path(line), [place.parent, *roots]) for line in lines]
    return files


def _locate(path: Path, roots: list[Path]) -> Path:
    """Find a path that may be another machine's, or start with the `..` that Roboflow writes."""
    tails = [Path(*path.parts[start:]) for start in range(len(path.parts))] or [path]
    places = (root / tail for tail in tails for root in roots)
    return next(filter(Path.exists, places), roots[0] / path)


def _label_file(picture: Path) -> Path | None:
    """Return the text file of the same place under labels/ as under images/, or one beside it."""
    text = picture.absolute().with_suffix(".txt")
    places = [
        folder.with_name(name) / text.relative_to(folder)
        for folder in text.parents
        if folder.name.lower() in ("images", "input")
        for name in ("labels", "Labels")
    ]
    places += [text.parent / "labels" / text.name, text]
    return next(filter(Path.is_file, places), None)


def _read(origin: str, files: list[Path], description: dict[str, Any]) -> GroundTruth:
    listed = description["names"]
    pairs = listed.items() if isinstance(listed, dict) else enumerate(listed)
    names = {str(number): typed_name(name) for number, name in pairs}
    pictures = []
    for file in files:
        labels, boxes = _label_file(file), []
        # A picture without a file shows nothing, as YOLO has it.
        for number, line in enumerate(_text(labels).splitlines() if labels else [], start=1):
            try:
                if line.strip():
                    boxes.append(_box(line, names, keypoints="kpt_shape" in description))
            except ValueError as error:
                raise DataError(f"{labels}, line {number}: {error}.") from error
        pictures.append(LabelledPicture(file, boxes, relative=True))
    # An export without names calls its classes class0, class1 and so on.
    numbered = names | {f"class{number}": name for number, name in names.items()}
    return GroundTruth(origin, pictures, numbered)


def _box(line: str, names: dict[str, str], *, keypoints: bool) -> TrueBox:
    """Read a class with its centre and size, and maybe a score, or with its outline."""
    wanted = f"{line.strip()!r} is not `class x y width height`, in fractions of the picture"
    try:
        number, *values = (float(word.replace(",", ".")) for word in line.split())
    except ValueError:
        raise ValueError(wanted) from None
    if len(values) in (4, 5) or (keypoints and len(values) > 4):
        x, y, width, height = values[:4]
        corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    elif len(values) >= 6 and len(values) % 2 == 0:
        corners = [min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])]
    else:
        raise ValueError(wanted)
    if max(corners) > MOST_FRACTION:
        raise ValueError(wanted)
    if f"{number:g}" not in names:
        raise ValueError(f"class {number:g} has no name; those that have are {', '.join(names)}")
    return TrueBox.checked(corners, names[f"{number:g}"])
