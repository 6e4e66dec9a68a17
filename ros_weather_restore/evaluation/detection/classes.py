"""Which classes count, and which names mean the same class."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from ros_weather_restore.errors import SettingsError
from ros_weather_restore.evaluation.detection.detectors import Detection

Box = TypeVar("Box", bound=Detection)

VEHICLES = ("vehicle", "car", "van", "bus", "truck")
# What COCO calls a class, then Pascal VOC, VisDrone and KITTI.
SYNONYMS = (
    ("person", "pedestrian", "people"),
    ("motorcycle", "motorbike", "motor"),
    ("airplane", "aeroplane"),
    ("couch", "sofa"),
    ("tv", "tvmonitor"),
    ("potted plant", "pottedplant"),
    ("dining table", "diningtable"),
)


class Classes:
    """Gives labels and detections the same names, whatever their case.

    `words` are those of `--classes`, such as `person=walker,car`. Without any, all classes count.
    `numbered` has the name of each number that a detector may give.
    """

    def __init__(
        self, words: Sequence[str] = (), numbered: Mapping[str, str] | None = None
    ) -> None:
        self._numbered = numbered or {}
        self._class_of: dict[str, str] = {}
        for group in (group for word in words for group in word.split(",") if group.strip()):
            self._join([_plain(name) for name in group.split("=")])
        self.chosen = list(dict.fromkeys(self._class_of.values()))
        """The classes that were asked for, each under the first of its names."""
        families = [*SYNONYMS, VEHICLES] if "vehicle" in self._class_of else SYNONYMS
        for family in families:
            meant = next((self._class_of[name] for name in family if name in self._class_of), None)
            for name in family:
                self._class_of.setdefault(name, meant or family[0])

    def __call__(self, boxes: Iterable[Box]) -> list[Box]:
        """Return the boxes that count, each labelled with its class."""
        renamed = (replace(each, label=self.class_of(each.label)) for each in boxes)
        return [each for each in renamed if not self.chosen or each.label in self.chosen]

    def class_of(self, label: str) -> str:
        """Return the class that a name or a number stands for."""
        name = _plain(label)
        if name not in self._class_of and label not in self._numbered.values():
            name = _plain(self._numbered.get(label, label))
        return self._class_of.get(name, name)

    def _join(self, names: list[str]) -> None:
        """Make one class of these names, and of all that earlier words joined them to."""
        if not all(names):
            raise SettingsError(f"--classes: {'='.join(names)!r} is not NAME or NAME=OTHER.")
        earlier = [self._class_of[name] for name in names if name in self._class_of]
        names = names + [name for name, owner in self._class_of.items() if owner in earlier]
        self._class_of |= dict.fromkeys(names, (earlier or names)[0])


def _plain(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())
