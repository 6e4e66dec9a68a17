"""On unlabelled footage: where detections differ after restoring, with stamps and crops."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ros_weather_restore.evaluation.detection.detectors import Detector
from ros_weather_restore.evaluation.detection.matching import Change, changes_between
from ros_weather_restore.evaluation.detection.tally import CroppedChange, Tally
from ros_weather_restore.evaluation.detection.tracks import LASTING_SECONDS, Linker, Track
from ros_weather_restore.evaluation.detection.trials import EveryNth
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

LINES, TRACKS, PAGE, CROPS = "changes.jsonl", "tracks.jsonl", "index.html", "crops"
SHOWN_IN_TERMINAL = 5
CROP_SIDE = 192
LEAST_CONTEXT = 48
BOX_COLOUR = (255, 210, 0)
CAUTION = (
    "These are differences, not benefits: without labels, what only one version shows may be an "
    "object or a false alarm. To measure, use labelled pictures, or --add-weather on clear footage."
)


def report_changes(
    request: Request,
    restorer: "Restorer",
    detector: Detector,
    output: Path | None = None,
    min_score: float = 0.5,
    every: int = 1,
) -> int:
    """Write the report's folder `output`, print its summary, and return the exit code."""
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
        frames, wanted = stack.enter_context(outcomes(request, job, restorer)), EveryNth(every)
        compared = (outcome for outcome in frames if wanted(outcome.frame))
        with (folder / TRACKS).open("wb") as lines:
            for topic, track in _follow(compared, detector, min_score, folder, tally):
                tally.count(track)
                lines.write(json_line(_track_facts(track) | ({"topic": topic} if topic else {})))
        settings = {"min_score": min_score, "every": every} | restorer.settings.as_dict()
        values = {"tally": tally, "faults": faults, "settings": settings}
        values |= {"caution": CAUTION, "counting": _counting(tally)}
        (folder / PAGE).write_bytes(render("changes.html", source=source.resolve().name, **values))
    _print_summary(tally, output / PAGE)
    return 1 if faults else 0


def _counting(tally: Tally) -> str:
    if tally.stream:
        brief = tally.total("brief")
        return f"Tracks that last under {LASTING_SECONDS:g} s are left out: {brief}."
    return "Stills have no tracks. If these are one camera's frames, add --sequence."


def _print_summary(tally: Tally, page: Path) -> None:
    totals = ", ".join(f"{tally.total(kind)} {title}" for kind, title in tally.TITLES)
    print(f"{tally.frames} frames compared, {tally.restored} of them restored.")
    print(f"{tally.unit.capitalize()}: {totals}. {_counting(tally)}\n")
    print(table(tally.HEADER, tally.rows()), end="\n\n")
    for kind, title in tally.TITLES[1:]:
        for _, shown in tally.largest(kind)[:SHOWN_IN_TERMINAL]:
            print(f"{title}: {shown.change.label}, {shown.change.scores}, in {shown.place!r}")
    print(f"{CAUTION}\nThe crops are in {page}")


def _check_output(output: Path, source: Path, *, overwrite: bool) -> None:
    if source.resolve().is_relative_to(output.resolve()):
        raise MediaError(f"{output} holds the input, which is never overwritten. Name another.")
    names = {path.name for path in output.iterdir()} if output.is_dir() else set()
    if output.is_file() or (names and names - {TRACKS} != {LINES, PAGE, CROPS}):
        raise MediaError(f"{output} is more than an older report. Name a new folder with -o.")
    check_outputs([output], [source], overwrite=overwrite)


def _follow(
    frames: Iterable[Outcome], detector: Detector, min_score: float, folder: Path, tally: Tally
) -> Iterator[tuple[str, Track]]:
    """Write each changed box's line and crop, and yield each camera's tracks as they end."""
    track_numbers, crop_numbers = itertools.count(1), itertools.count(1)
    linkers: dict[str, Linker] = defaultdict(lambda: Linker(track_numbers))
    with (folder / LINES).open("wb") as lines:
        for outcome in frames:
            frame, result = outcome.frame, outcome.result
            before = detector(frame.rgb)
            after = detector(result.image) if result.applied else before
            tally.frames += 1
            tally.restored += bool(result.applied)
            tally.stream = frame.time is not None
            changes, linker = changes_between(before, after, min_score), linkers[frame.topic]
            for change, track in zip(changes, linker.link(changes, frame), strict=True):
                if change.kind == "kept":
                    continue
                number = next(crop_numbers)
                name = f"{CROPS}/{number:06}_{change.kind}.jpg"
                crop = jpeg(_crop(frame.rgb, result.image, change))
                (folder / name).write_bytes(crop)
                tally.offer(track, CroppedChange((change.size, -number), change, frame.place, crop))
                more = {"applied": ",".join(result.applied), "crop": name, "track": track.number}
                lines.write(json_line(frame.identity() | _change_facts(change) | more))
            yield from ((frame.topic, track) for track in linker.ended(frame.time))
    for topic, linker in linkers.items():
        yield from ((topic, track) for track in linker.ended(None))


def _change_facts(change: Change) -> dict[str, object]:
    return {
        "change": change.kind,
        "label": change.label,
        "box": [round(corner, 1) for corner in change.box],
        "score_before": change.before and round(change.before, 4),
        "score_after": change.after and round(change.after, 4),
    }


def _track_facts(track: Track) -> dict[str, object]:
    return {
        "track": track.number,
        "change": track.kind,
        "label": track.label,
        "first": track.place,
        "frames_before": len(track.times["kept"]) + len(track.times["lost"]),
        "frames_after": len(track.times["kept"]) + len(track.times["gained"]),
    }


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
        halves.append(cv2.rectangle(scaled(part, scale), first, last, BOX_COLOUR))
    gap = np.full((len(halves[0]), 4, 3), 255, np.uint8)
    return np.hstack([halves[0], gap, halves[1]]).astype(np.uint8, copy=False)
