"""On unlabelled footage: the detections that restoring gains and loses, with stamps and crops."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ros_weather_restore.errors import SettingsError
from ros_weather_restore.evaluation.detection.detectors import Detector
from ros_weather_restore.evaluation.detection.matching import Change, changes_between
from ros_weather_restore.evaluation.tables import table
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.imaging.resizing import scaled
from ros_weather_restore.recordings.command import Faults, open_job, outcomes, tidy_exit
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.jobs import Request
from ros_weather_restore.recordings.reports.page import jpeg, json_line, render
from ros_weather_restore.recordings.staging import check_outputs, staged, writing
from ros_weather_restore.recordings.steps import Outcome

if TYPE_CHECKING:
    from ros_weather_restore.restorer import Restorer

LINES, PAGE, CROPS = "changes.jsonl", "index.html", "crops"
SHOWN_ON_PAGE = 48
SHOWN_IN_TERMINAL = 5
CROP_SIDE = 192
LEAST_CONTEXT = 48
BOX_COLOURS = {"gained": (0, 200, 130), "lost": (255, 70, 40)}


@dataclass(frozen=True, order=True)
class CroppedChange:
    """A change with its crop, ordered by size and then by earliness."""

    rank: tuple[float, int]
    change: Change = field(compare=False)
    place: str = field(compare=False)
    crop: bytes = field(compare=False)


class Tally:
    """Counts by label, and the largest changes."""

    HEADER = ("label", "before", "after", "kept", "gained", "lost")

    def __init__(self) -> None:
        self.frames = self.restored = 0
        self.counts: Counter[tuple[str, str]] = Counter()
        self._heaps: dict[str, list[CroppedChange]] = {"lost": [], "gained": []}

    def show(self, shown: CroppedChange) -> None:
        """Keep a change if it is among the largest of its kind."""
        heap = self._heaps[shown.change.kind]
        heapq.heappush(heap, shown)
        if len(heap) > SHOWN_ON_PAGE:
            heapq.heappop(heap)

    def largest(self, kind: str) -> list[CroppedChange]:
        """Return the kept changes of a kind, largest first."""
        return sorted(self._heaps[kind], reverse=True)

    def total(self, kind: str) -> int:
        """Return the count of a kind over all labels."""
        return sum(count for (_, each), count in self.counts.items() if each == kind)

    def rows(self) -> Iterator[tuple[str | int, ...]]:
        """Yield a row of `HEADER` for each label."""
        for label in sorted({label for label, _ in self.counts}):
            kept, gained, lost = (self.counts[label, kind] for kind in ("kept", "gained", "lost"))
            yield label, kept + lost, kept + gained, kept, gained, lost


def report_changes(
    request: Request,
    restorer: "Restorer",
    detector: Detector,
    output: Path | None = None,
    min_score: float = 0.5,
    every: int = 1,
) -> int:
    """Write the report's folder `output`, print its summary, and return the exit code."""
    if every < 1 or not math.isfinite(min_score):
        raise SettingsError("--every is a whole number from 1, and --min-score a finite one.")
    source = request.source
    output = output or Path(f"{source.resolve().stem}_changes")
    _check_output(output, source, overwrite=request.overwrite)
    faults, tally = Faults(), Tally()
    request = replace(request, ignored=output, on_error=faults)
    with tidy_exit(), ExitStack() as stack:
        job = stack.enter_context(open_job(request))
        folder = stack.enter_context(staged(output, overwrite=request.overwrite))
        stack.enter_context(writing(output))
        (folder / CROPS).mkdir(parents=True)
        frames = _every(every, stack.enter_context(outcomes(request, job, restorer)))
        _compare(frames, detector, min_score, folder, tally)
        settings = {"min_score": min_score, "every": every}
        settings |= restorer.settings.as_dict()
        values = {"tally": tally, "faults": faults, "settings": settings}
        (folder / PAGE).write_bytes(render("changes.html", source=source.resolve().name, **values))
    print(
        f"{tally.frames} frames compared, {tally.restored} of them restored: "
        f"{tally.total('gained')} detections gained, {tally.total('lost')} lost, "
        f"{tally.total('kept')} kept.\n\n{table(tally.HEADER, tally.rows())}\n"
    )
    for kind in ("lost", "gained"):
        for shown in tally.largest(kind)[:SHOWN_IN_TERMINAL]:
            print(f"{kind}: {shown.change.label}, {shown.change.scores}, in {shown.place!r}")
    print(f"A gain may be a false alarm. Judge by the crops in {output / PAGE}")
    return 1 if faults else 0


def _check_output(output: Path, source: Path, *, overwrite: bool) -> None:
    if source.resolve().is_relative_to(output.resolve()):
        raise MediaError(f"{output} holds the input, which is never overwritten. Name another.")
    names = {path.name for path in output.iterdir()} if output.is_dir() else set()
    if output.is_file() or (names and names != {LINES, PAGE, CROPS}):
        raise MediaError(f"{output} is more than an older report. Name a new folder with -o.")
    check_outputs([output], [source], overwrite=overwrite)


def _every(step: int, frames: Iterable[Outcome]) -> Iterator[Outcome]:
    seen: Counter[str] = Counter()
    for outcome in frames:
        if seen[outcome.frame.topic] % step == 0:
            yield outcome
        seen[outcome.frame.topic] += 1


def _compare(
    frames: Iterable[Outcome], detector: Detector, min_score: float, folder: Path, tally: Tally
) -> None:
    number = 0
    with (folder / LINES).open("wb") as lines:
        for outcome in frames:
            frame, result = outcome.frame, outcome.result
            before = detector(frame.rgb)
            after = detector(result.image) if result.applied else before
            tally.frames += 1
            tally.restored += bool(result.applied)
            for change in changes_between(before, after, min_score):
                tally.counts[change.label, change.kind] += 1
                if change.kind == "kept":
                    continue
                number += 1
                name = f"{CROPS}/{number:06}_{change.kind}.jpg"
                crop = jpeg(_crop(frame.rgb, result.image, change))
                (folder / name).write_bytes(crop)
                tally.show(CroppedChange((change.size, -number), change, frame.place, crop))
                facts = {
                    "change": change.kind,
                    "label": change.label,
                    "box": [round(corner, 1) for corner in change.box],
                    "score_before": change.before and round(change.before, 4),
                    "score_after": change.after and round(change.after, 4),
                    "applied": ",".join(result.applied),
                    "crop": name,
                }
                lines.write(json_line(frame.identity() | facts))


def _crop(before: Pixels, after: Pixels, change: Change) -> Pixels:
    """Return the box and its surroundings in both pictures, side by side."""
    size = np.array(before.shape[1::-1])
    corners = np.reshape(change.box, (2, 2)).clip(0, size)
    side = max(1.6 * np.ptp(corners, axis=0).max(), LEAST_CONTEXT)
    window = np.minimum(side, size).astype(int)
    left, top = origin = (corners.mean(axis=0) - window / 2).clip(0, size - window).astype(int)
    scale = CROP_SIDE / window.max()
    first, last = ((corners - origin) * scale).round().astype(int).tolist()
    halves = []
    for picture in (before, after):
        part = picture[top : top + window[1], left : left + window[0]]
        halves.append(cv2.rectangle(scaled(part, scale), first, last, BOX_COLOURS[change.kind]))
    gap = np.full((len(halves[0]), 4, 3), 255, np.uint8)
    return np.hstack([halves[0], gap, halves[1]]).astype(np.uint8, copy=False)
