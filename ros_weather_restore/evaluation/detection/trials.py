"""Run a detector on frames, untouched and restored, and keep its answers beside the truth."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from ros_weather_restore.evaluation.detection.detectors import Detection, Detector
from ros_weather_restore.evaluation.detection.labels.truth import GroundTruth, TrueBox
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.messages.bit_depth import BitDepth
from ros_weather_restore.recordings.frames import Frame
from ros_weather_restore.recordings.pictures.reader import open_picture
from ros_weather_restore.recordings.steps import Outcome
from ros_weather_restore.synthesis import add_weather

CLEAR, UNTOUCHED, RESTORED = "clear", "untouched", "restored"

LabelledFrame = tuple[Frame, list[TrueBox] | None]
"""A frame with its objects, or with None if the detector is to label it."""


@dataclass
class Trial:
    """The truth of each picture, and its detections in each run, such as UNTOUCHED.

    Pictures with equal `moments` are too much alike to count as separate evidence.
    """

    truth: list[list[TrueBox]] = field(default_factory=list)
    runs: dict[str, list[list[Detection]]] = field(default_factory=lambda: defaultdict(list))
    moments: list[object] = field(default_factory=list)
    restored: int = 0

    def add(
        self, truth: list[TrueBox], found: dict[str, list[Detection]], moment: object = None
    ) -> None:
        """Add a picture, which without a `moment` is like no other."""
        self.moments.append(len(self.truth) if moment is None else moment)
        self.truth.append(truth)
        for run, detections in found.items():
            self.runs[run].append(detections)


class EveryNth:
    """Picks the first frame of each camera, and then every `step`th."""

    def __init__(self, step: int) -> None:
        self._step = step
        self._seen: Counter[str] = Counter()

    def __call__(self, frame: Frame) -> bool:
        self._seen[frame.topic] += 1
        return (self._seen[frame.topic] - 1) % self._step == 0


def labelled_frames(
    truth: GroundTruth, rate_hz: float | None = None, bit_depth: int = 0
) -> Iterator[tuple[Frame, list[TrueBox]]]:
    """Read the pictures: as stills, or with `rate_hz` as a sequence in the labels' order."""
    for number, picture in enumerate(truth.pictures):
        rgb = open_picture(picture.file, BitDepth(bit_depth)).rgb
        time = None if rate_hz is None else number / rate_hz
        yield Frame(picture.file.name, rgb, time, time), picture.boxes_on(rgb)


def model_labelled(found: Iterable[Detection], min_score: float) -> list[TrueBox]:
    """Take a detector's confident boxes for the truth."""
    return [TrueBox(each.box, 1.0, each.label) for each in found if each.score >= min_score]


def run_trial(
    frames: Iterable[LabelledFrame],
    restore: Callable[[Frame], Outcome],
    detect: Detector,
    added: tuple[str, float] | None = None,
    min_score: float = 0.5,
    every: int = 1,
) -> Trial:
    """Restore all frames, and detect in every Nth. `added` is a kind and strength of weather.

    The truth of an unlabelled frame is what the detector finds before the weather is added.
    """
    trial, wanted = Trial(), EveryNth(every)
    for number, (clear, truth) in enumerate(frames):
        frame = replace(clear, rgb=_under(added, clear, number)) if added else clear
        result = restore(frame).result
        if not wanted(frame):
            continue
        found = {CLEAR: detect(clear.rgb)} if added else {}
        found[UNTOUCHED] = detect(frame.rgb)
        found[RESTORED] = detect(result.image) if result.applied else found[UNTOUCHED]
        if truth is None:
            truth = model_labelled(found[CLEAR], min_score)
        second = None if frame.time is None else (frame.topic, int(frame.time))
        trial.add(truth, found, second)
        trial.restored += bool(result.applied)
    return trial


def _under(added: tuple[str, float], frame: Frame, number: int) -> Pixels:
    """On a stream, streaks and flakes are new in each frame, while the haze keeps its colour."""
    kind, strength = added
    steady = kind == "haze" and frame.stamp is not None
    return add_weather(frame.rgb, kind, strength, 0 if steady else number)
