"""weather-restore eval: score pairs, clips, classes or a detector, by what the source holds."""

import argparse
import dataclasses
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ros_weather_restore.cli.detector_options import add_detector_options, source_from
from ros_weather_restore.cli.options import add_settings, parser_for
from ros_weather_restore.cli.recording_options import add_recording_options, request_from
from ros_weather_restore.errors import DataError, SettingsError
from ros_weather_restore.evaluation.detection.classes import Classes
from ros_weather_restore.evaluation.detection.detectors import DETR
from ros_weather_restore.evaluation.detection.labels import read_labels
from ros_weather_restore.evaluation.detection.labels.coco import USUAL_NAME
from ros_weather_restore.evaluation.detection.labels.truth import GroundTruth
from ros_weather_restore.evaluation.tables import progress, write_json
from ros_weather_restore.recordings.command import Faults
from ros_weather_restore.recordings.files import kind_of
from ros_weather_restore.recordings.jobs import Request
from ros_weather_restore.recordings.staging import check_outputs
from ros_weather_restore.result import KINDS, LABELS
from ros_weather_restore.settings import Option, Settings
from ros_weather_restore.system.threads import limit_threads

if TYPE_CHECKING:
    from ros_weather_restore.restorer import Restorer

LAYOUTS = (
    f"input/ and clear/ for pairs; {'/, '.join(LABELS)}/ for classes; COCO, YOLO or Pascal VOC "
    "labels for a detector; a video, a bag or a --sequence from a still camera; or, with "
    "--detector, any recording"
)
SCALE = Option("--scale", 1.0, "resize each picture by this factor first", limits=(0.05, 8))
JPEG = Option("--jpeg", 0, "recompress each picture at this quality first", limits=(1, 100))
SEVERITY = Option("--severity", 0.6, "the strength of the added weather", limits=(0, 1))
MIN_SCORE = Option("--min-score", 0.5, "what counts as detected", limits=(-1e6, 1e6))
EVERY = Option("--every", 1, "detect in every Nth frame only", limits=(1, 1e6))

# The options that only some sources use. Ignoring one would give a score that misleads.
FOOTAGE, CLEAR_FOOTAGE = "footage in weather with --detector", "clear footage with --detector"
DETECTING = ("boxes", CLEAR_FOOTAGE, FOOTAGE)
USED_BY = {
    "scale": ("classes",),
    "jpeg": ("classes",),
    "reference": ("a clip",),
    "add_weather": ("boxes", CLEAR_FOOTAGE),
    "severity": ("boxes", CLEAR_FOOTAGE),
    "json": ("pairs", "a clip", "classes", "boxes", CLEAR_FOOTAGE),
    "output": (FOOTAGE,),
    **dict.fromkeys(("classes", "min_score", "every"), DETECTING),
    **dict.fromkeys(("topic", "start", "end"), ("a clip", CLEAR_FOOTAGE, FOOTAGE)),
}


def _parser() -> argparse.ArgumentParser:
    parser = parser_for("eval")
    add = parser.add_argument
    add("source", type=Path, nargs="?", metavar="SOURCE", help=LAYOUTS)
    add("--json", type=Path, metavar="FILE", help="also write the scores here")
    add("--reference", type=Path, metavar="CLIP", help="a clip's clear twin, frame for frame")
    add_settings(parser, Settings, without=["bypass"])
    add = parser.add_argument_group("classes").add_argument
    add(SCALE.name, default=SCALE.default, help=SCALE.help)
    add(JPEG.name, metavar="QUALITY", help=JPEG.help)
    add_detector_options(parser, "compare detections, untouched and restored")
    add = parser.add_argument_group("with a detector").add_argument
    add("--add-weather", choices=KINDS, help="put clear footage under synthetic weather")
    for option in (SEVERITY, MIN_SCORE, EVERY):
        add(option.name, default=option.default, help=f"{option.help} (default: {option.default})")
    add("-o", "--output", type=Path, help="without labels, the report (default: ./NAME_changes)")
    add_recording_options(parser)
    return parser


def main(argv: list[str]) -> int:
    """Print the scores of SOURCE."""
    parser = _parser()
    arguments = parser.parse_args(argv)
    source = source_from(parser, arguments)
    for option in (SCALE, JPEG, SEVERITY, MIN_SCORE, EVERY):
        name = option.name.removeprefix("--").replace("-", "_")
        if (given := getattr(arguments, name)) is not None:
            setattr(arguments, name, option.parse(given))
    settings, faults = Settings.pick(vars(arguments)), Faults()
    request = request_from(source, arguments, on_error=faults)
    layout, truth = _layout(request, arguments)
    for name, layouts in USED_BY.items():
        if layout not in layouts and getattr(arguments, name) != parser.get_default(name):
            raise SettingsError(
                f"--{name.replace('_', '-')} is for {' or '.join(layouts)}, "
                f"and {source} is scored as {layout}."
            )
    if arguments.severity != SEVERITY.default and not arguments.add_weather:
        raise SettingsError("--severity is the strength of --add-weather, which is not given.")
    if arguments.json:
        inputs = [source, source / USUAL_NAME, *filter(None, [arguments.reference])]
        inputs += [Path(truth.origin)] if truth else []
        check_outputs([arguments.json], inputs, overwrite=arguments.overwrite)

    from ros_weather_restore.restorer import Restorer

    limit_threads(settings.threads)
    with closing(Restorer(**settings.as_dict())) as restorer:
        if layout == FOOTAGE:
            return _report_changes(request, restorer, arguments)
        if layout in DETECTING:
            scores = _score_detector(request, truth, restorer, arguments)
        else:
            scores = _score_pictures(layout, request, restorer, arguments)
    print(scores)
    if arguments.json:
        write_json(arguments.json, dataclasses.asdict(scores), overwrite=arguments.overwrite)
    return 1 if faults else 0


def _layout(request: Request, arguments: argparse.Namespace) -> tuple[str, GroundTruth | None]:
    """Say how the source is scored, and return its boxes if that is by them."""
    source = request.source
    if not arguments.detector and not (source / USUAL_NAME).is_file():
        if (source / "input").is_dir() and (source / "clear").is_dir():
            return "a clip" if request.rate_hz else "pairs", None
        if any((source / label).is_dir() for label in LABELS):
            return "classes", None
    if truth := read_labels(source):
        return "boxes", truth
    if arguments.detector:
        return CLEAR_FOOTAGE if arguments.add_weather else FOOTAGE, None
    if request.rate_hz or kind_of(source) in ("video", "bag"):
        return "a clip", None
    raise DataError(f"{source} holds nothing to score. It needs {LAYOUTS}.")


def _score_pictures(
    layout: str, request: Request, restorer: "Restorer", arguments: argparse.Namespace
) -> Any:
    from ros_weather_restore.evaluation import classes, clips, pairs

    if layout == "pairs":
        return pairs.score_pairs(request.source, restorer)
    if layout == "a clip":
        return clips.score_clip(request, arguments.reference, restorer.settings)
    return classes.score_classes(request.source, restorer, arguments.scale, arguments.jpeg)


def _report_changes(request: Request, restorer: "Restorer", arguments: argparse.Namespace) -> int:
    from ros_weather_restore.evaluation.detection.changes import report_changes
    from ros_weather_restore.evaluation.detection.loading import load_detector

    classes, detect = Classes(arguments.classes), load_detector(arguments.detector)
    chosen = (lambda rgb: classes(detect(rgb))) if classes.chosen else detect
    options = arguments.output, arguments.min_score, arguments.every
    return report_changes(request, restorer, chosen, *options)


def _score_detector(
    request: Request, truth: GroundTruth | None, restorer: "Restorer", arguments: argparse.Namespace
) -> Any:
    from ros_weather_restore.evaluation.detection import trials
    from ros_weather_restore.evaluation.detection.loading import load_detector
    from ros_weather_restore.evaluation.detection.scores import score_trial
    from ros_weather_restore.evaluation.samples import requested_frames
    from ros_weather_restore.recordings.restorers import CameraRestorers

    classes = Classes(arguments.classes, truth.numbered if truth else None)
    detect = load_detector(arguments.detector or DETR, remember=True)
    frames: Iterable[trials.LabelledFrame]
    if truth:
        frames = trials.labelled_frames(truth, request.rate_hz, request.camera.bit_depth)
    else:
        frames = ((frame, None) for frame in requested_frames(request))
    frames = progress(frames, "detecting", len(truth.pictures) if truth else None)
    added = (arguments.add_weather, arguments.severity) if arguments.add_weather else None
    options = added, arguments.min_score, arguments.every
    with closing(CameraRestorers(restorer, request.on_error)) as restore:
        trial = trials.run_trial(frames, restore, detect, *options)
    origin = truth.origin if truth else "the detector's own, on the clear frames"
    return score_trial(trial, classes, origin, arguments.min_score)
