"""The options of the commands that run a detector."""

import argparse
from pathlib import Path

from ros_weather_restore.errors import SettingsError
from ros_weather_restore.evaluation.detection.detectors import DETR, FORMS, MODEL_SUFFIXES


def add_detector_options(parser: argparse.ArgumentParser, purpose: str) -> None:
    """Add --detector and --classes."""
    add = parser.add_argument_group("detector").add_argument
    add("--detector", nargs="?", const=DETR, help=f"{purpose}: {FORMS}, which is the default")
    add(
        "--classes",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME[=OTHER]",
        help="the classes that count; `=` joins the names of one, as in person=walker,car",
    )


def source_from(
    parser: argparse.ArgumentParser, arguments: argparse.Namespace, name: str = "source"
) -> Path:
    """Return the positional argument, which an option just before it may have taken."""
    source = getattr(arguments, name)
    if source is None and arguments.classes and Path(arguments.classes[-1]).exists():
        source = Path(arguments.classes.pop())
    named = arguments.detector or DETR
    if source is None and named != DETR and not named.lower().endswith(MODEL_SUFFIXES):
        source, arguments.detector = Path(named), DETR
    if source is None:
        parser.error(f"{name.upper()} is required")
    return source


def refuse_classes_alone(arguments: argparse.Namespace) -> None:
    """Raise if --classes would be ignored."""
    if arguments.classes and not arguments.detector:
        raise SettingsError("--classes is for --detector, which is not given.")
