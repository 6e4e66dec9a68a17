"""weather-restore eval: score pairs, classes or a detector, by what the source holds."""

import argparse
import dataclasses
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ros_weather_restore.cli.options import add_settings, parser_for
from ros_weather_restore.cli.recording_options import add_recording_options, request_from
from ros_weather_restore.errors import DataError, SettingsError
from ros_weather_restore.evaluation.detection import changes
from ros_weather_restore.evaluation.detection.detectors import DETR
from ros_weather_restore.evaluation.tables import write_json
from ros_weather_restore.recordings.files import kind_of
from ros_weather_restore.recordings.staging import check_outputs
from ros_weather_restore.result import KINDS, LABELS
from ros_weather_restore.settings import Option, Settings
from ros_weather_restore.system.threads import limit_threads

if TYPE_CHECKING:
    from ros_weather_restore.restorer import Restorer

BOXES = "boxes.json"
LAYOUTS = (
    f"input/ and clear/ for pairs; {'/, '.join(LABELS)}/ for classes; input/ and {BOXES} for a "
    "detector; or, with --detector, any recording"
)
SCALE = Option("--scale", 1.0, "resize each picture by this factor first", limits=(0.05, 8))
JPEG = Option("--jpeg", 0, "recompress each picture at this quality first", limits=(1, 100))
SEVERITY = Option("--severity", 0.6, "the strength of the added weather", limits=(0, 1))

# The options that only some sources use. Ignoring one would give a score that misleads.
USED_BY = {
    "scale": ("classes",),
    "jpeg": ("classes",),
    "add_weather": ("boxes",),
    "severity": ("boxes",),
    "json": ("pairs", "classes", "boxes"),
    **dict.fromkeys(("output", "topic", "start", "end"), ("footage",)),
}


def _parser() -> argparse.ArgumentParser:
    parser = parser_for("eval")
    parser.add_argument("source", type=Path, nargs="?", metavar="SOURCE", help=LAYOUTS)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the scores here")
    add_settings(parser, Settings, without=["bypass"])
    classes = parser.add_argument_group("classes")
    classes.add_argument(SCALE.name, default=SCALE.default, help=SCALE.help)
    classes.add_argument(JPEG.name, metavar="QUALITY", help=JPEG.help)
    detector = parser.add_argument_group("detector")
    detector.add_argument(
        "--detector",
        nargs="?",
        const=DETR,
        metavar="MODULE:FUNCTION",
        help=f"compare detections, untouched and restored (default: {DETR})",
    )
    detector.add_argument(
        "--add-weather", choices=KINDS, help="put clear labelled pictures under synthetic weather"
    )
    detector.add_argument(SEVERITY.name, default=SEVERITY.default, help=SEVERITY.help)
    add = parser.add_argument_group("a detector on footage without labels").add_argument
    add("-o", "--output", type=Path, help="the report's folder (default: ./NAME_changes)")
    add("--min-score", type=float, default=0.5, help="what counts as detected (default: 0.5)")
    add("--every", type=int, default=1, metavar="N", help="detect in every Nth frame only")
    add_recording_options(parser)
    return parser


def main(argv: list[str]) -> int:
    """Print the scores of SOURCE."""
    parser = _parser()
    arguments = parser.parse_args(argv)
    if arguments.source is None and arguments.detector not in (None, DETR):
        # In `eval --detector FOLDER`, the option took the source for its own value.
        arguments.source, arguments.detector = Path(arguments.detector), DETR
    if arguments.source is None:
        parser.error("SOURCE is required")
    for option in (SCALE, JPEG, SEVERITY):
        name = option.name.removeprefix("--")
        if (given := getattr(arguments, name)) is not None:
            setattr(arguments, name, option.parse(given))
    settings = Settings.pick(vars(arguments))
    layout = _layout(arguments.source, arguments.detector)
    for name, layouts in USED_BY.items():
        if layout not in layouts and getattr(arguments, name) != parser.get_default(name):
            raise SettingsError(
                f"--{name.replace('_', '-')} is for {' or '.join(layouts)}, "
                f"and {arguments.source} is scored as {layout}."
            )
    if arguments.severity != SEVERITY.default and not arguments.add_weather:
        raise SettingsError("--severity is the strength of --add-weather, which is not given.")
    if arguments.json:
        inputs = [arguments.source, arguments.source / BOXES]
        check_outputs([arguments.json], inputs, overwrite=arguments.overwrite)

    from ros_weather_restore.evaluation.detection.loading import load_detector
    from ros_weather_restore.restorer import Restorer

    limit_threads(settings.threads)
    with closing(Restorer(**settings.as_dict())) as restorer:
        if layout == "footage":
            detector = load_detector(arguments.detector)
            request = request_from(arguments.source, arguments)
            return changes.report_changes(
                request, restorer, detector, arguments.output, arguments.min_score, arguments.every
            )
        scores = _score(layout, restorer, arguments)
    print(scores)
    if arguments.json:
        write_json(arguments.json, dataclasses.asdict(scores), overwrite=arguments.overwrite)
    return 0


def _layout(source: Path, detector: str | None) -> str:
    if source.suffix == ".json" or (source / BOXES).is_file():
        return "boxes"
    kind_of(source)
    if detector:
        return "footage"
    if (source / "input").is_dir() and (source / "clear").is_dir():
        return "pairs"
    if any((source / label).is_dir() for label in LABELS):
        return "classes"
    raise DataError(f"{source} holds nothing to score. It needs {LAYOUTS}.")


def _score(layout: str, restorer: "Restorer", arguments: argparse.Namespace) -> Any:
    source = arguments.source
    if layout == "pairs":
        from ros_weather_restore.evaluation.pairs import score_pairs

        return score_pairs(source, restorer)
    if layout == "classes":
        from ros_weather_restore.evaluation.classes import score_classes

        return score_classes(source, restorer, arguments.scale, arguments.jpeg)
    from ros_weather_restore.evaluation.detection.loading import load_detector
    from ros_weather_restore.evaluation.detection.scores import score_detector

    detector = load_detector(arguments.detector or DETR, remember=True)
    added = (arguments.add_weather, arguments.severity) if arguments.add_weather else None
    boxes = source / BOXES if source.is_dir() else source
    return score_detector(boxes, restorer, detector, added, arguments.min_score)
