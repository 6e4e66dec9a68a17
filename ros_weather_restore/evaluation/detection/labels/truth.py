"""Labelled pictures, whatever the format that they came in."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

from ros_weather_restore.errors import DataError
from ros_weather_restore.evaluation.detection.detectors import Detection
from ros_weather_restore.imaging.pixels import Pixels


@dataclass(frozen=True)
class TrueBox(Detection):
    """A labelled object. Finding or missing an `ignored` one, such as a crowd, counts nothing."""

    ignored: bool = False

    @classmethod
    def checked(cls, corners: list[float], label: str, *, ignored: bool = False) -> "TrueBox":
        """Return the box with these corners. Raises ValueError if there is none."""
        x0, y0, x1, y1 = corners
        if not all(map(math.isfinite, corners)) or x1 < x0 or y1 < y0:
            raise ValueError(f"the corners {corners} are not a box")
        if not label.strip():
            raise ValueError("a class has no name")
        return cls((x0, y0, x1, y1), 1.0, label, ignored)


@dataclass(frozen=True)
class LabelledPicture:
    """A file and its objects, in pixels or, if `relative`, in fractions of its sides.

    `size` is the width and height that the labels give the picture, or zeros.
    """

    file: Path
    boxes: list[TrueBox]
    size: tuple[int, int] = (0, 0)
    relative: bool = False

    def boxes_on(self, rgb: Pixels) -> list[TrueBox]:
        """Return the objects in the pixels of the upright picture."""
        height, width = rgb.shape[:2]
        if all(self.size) and self.size != (width, height):
            raise DataError(
                f"{self.file} is {width}x{height} when upright, but its labels are for "
                f"{self.size[0]}x{self.size[1]}. It was resized or turned: export the labels again."
            )
        if not self.relative:
            return self.boxes
        scaled = []
        for each in self.boxes:
            x0, y0, x1, y1 = each.box
            scaled.append(replace(each, box=(x0 * width, y0 * height, x1 * width, y1 * height)))
        return scaled


@dataclass(frozen=True)
class GroundTruth:
    """A set of pictures. `origin` says, for people, where it was found.

    `numbered` has the class of each number that a detector may give in place of a name.
    """

    origin: str
    pictures: list[LabelledPicture]
    numbered: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if all(box.ignored for picture in self.pictures for box in picture.boxes):
            raise DataError(f"{self.origin} holds no boxes.")
        for picture in self.pictures:
            if not picture.file.is_file():
                raise DataError(f"{self.origin} names {picture.file}, which is missing.")


def typed_name(name: object) -> str:
    """Return a class's name as text, which JSON and YAML may have read as a number or a null."""
    return "" if name is None else str(name).strip()


def typed_path(text: object) -> Path:
    """Return the path that a label file gives, which Windows writes with backslashes."""
    return Path(str(text).strip().replace("\\", "/"))
