"""weather-restore compare: several methods on the same pictures, side by side."""

import argparse
import dataclasses
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from ros_weather_restore.cli.detector_options import (
    add_detector_options,
    refuse_classes_alone,
    source_from,
)
from ros_weather_restore.cli.options import add_settings, frame_size, parser_for
from ros_weather_restore.errors import DataError, SettingsError
from ros_weather_restore.evaluation.detection.classes import Classes
from ros_weather_restore.evaluation.detection.labels import read_labels
from ros_weather_restore.evaluation.detection.labels.truth import GroundTruth
from ros_weather_restore.recordings.command import Faults
from ros_weather_restore.recordings.staging import check_outputs, staged, writing
from ros_weather_restore.result import KINDS
from ros_weather_restore.settings import CameraSettings, Option, Settings
from ros_weather_restore.system.threads import limit_threads

SHEET, PLOT, SCORES = "sheet.png", "plot.png", "scores.json"
SHARED = ("backend", "contrast", "models", "threads", "build_engines")
FRAMES = Option("--frames", 20, "the most pictures to use, spread evenly", limits=(1, 100_000))


def _parser() -> argparse.ArgumentParser:
    parser = parser_for("compare")
    add = parser.add_argument
    add("input", type=Path, nargs="?", metavar="INPUT", help="a picture, folder, video or bag")
    add("--reference", type=Path, help="the clear picture, or a folder of them with the same stems")
    add(
        "--methods",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="names, `default` or .pt2 files, apart by commas or spaces (default: all)",
    )
    add(
        "--weather",
        choices=KINDS,
        help="the stage to compare (default: that of --methods, or haze)",
    )
    add("-o", "--output", type=Path, default=Path("comparison"), help="(default: ./comparison)")
    add(FRAMES.name, help=f"{FRAMES.help} (default: {FRAMES.default}; with --detector, all)")
    add("--size", type=frame_size, metavar="WxH", help="time at this size, not the first picture's")
    add("--topic", help="a bag's camera")
    add("--overwrite", action="store_true", help="replace existing outputs; never the input")
    add_detector_options(parser, "rank the methods by AP on labelled pictures")
    add_settings(parser, CameraSettings)
    add_settings(parser, Settings, without=set(Settings().as_dict()).difference(SHARED))
    return parser


def main(argv: list[str]) -> int:
    """Print the table, and write the contact sheet, the plot and the scores."""
    parser = _parser()
    arguments = parser.parse_args(argv)
    source = source_from(parser, arguments, "input")
    refuse_classes_alone(arguments)
    truth = _labels(source, arguments.reference) if arguments.detector else None
    classes = Classes(arguments.classes, truth.numbered if truth else None)
    shared = {name: getattr(arguments, name) for name in SHARED}
    camera = CameraSettings.pick(vars(arguments))
    most = len(truth.pictures) if truth else int(FRAMES.default)
    if arguments.frames is not None:
        most = int(FRAMES.parse(arguments.frames))
    sheet, plot, numbers = outputs = [arguments.output / name for name in (SHEET, PLOT, SCORES)]
    inputs = [source, *filter(None, [arguments.reference])]
    check_outputs(outputs, inputs, overwrite=arguments.overwrite)

    from ros_weather_restore.evaluation import figures
    from ros_weather_restore.evaluation.comparison import compare
    from ros_weather_restore.evaluation.detection.loading import load_detector
    from ros_weather_restore.evaluation.samples import choose_samples, labelled_samples
    from ros_weather_restore.evaluation.tables import write_json
    from ros_weather_restore.restorer import Restorer

    kind, names = _chosen(arguments.weather, arguments.methods or [])
    limit_threads(Settings.pick(shared).threads)
    faults = Faults()
    detect = load_detector(arguments.detector, remember=True) if truth else None
    if truth:
        samples = labelled_samples(truth, most, camera)
    else:
        reference, topic = arguments.reference, arguments.topic
        samples = choose_samples(source, reference, most, topic, camera, faults)
    with ExitStack() as stack:
        restorers = {
            label: stack.enter_context(closing(Restorer(kind, **shared, **variant)))
            for label, variant in _variants(kind, names).items()
        }
        comparison = compare(samples, restorers, kind, arguments.size, detect, classes)
    print(comparison)
    for path, draw in ((sheet, figures.contact_sheet), (plot, figures.quality_against_speed)):
        with staged(path, overwrite=arguments.overwrite) as draft, writing(path):
            draw(comparison, draft)
    scores = dataclasses.asdict(comparison)
    del scores["tiles"]
    write_json(numbers, scores, overwrite=arguments.overwrite)
    print(f"wrote {', '.join(map(str, outputs))}")
    return 1 if faults else 0


def _labels(source: Path, reference: Path | None) -> GroundTruth:
    if reference:
        raise SettingsError("--detector ranks by AP, and --reference by PSNR. Give one of them.")
    truth = read_labels(source)
    if truth is None:
        raise DataError(f"--detector needs COCO, YOLO or Pascal VOC labels, and {source} has none.")
    return truth


def _chosen(weather: str | None, words: Iterable[str]) -> tuple[str, list[str]]:
    """Return the kind of weather, and the methods to run for it."""
    from ros_weather_restore.stages import methods

    names = [name.strip() for word in words for name in word.split(",") if name.strip()]
    implied = (kind for name in names for kind in KINDS if name.lower() in methods.NAMES[kind])
    kind = weather or next(implied, "haze")
    everything = ["default", *methods.NAMES[kind]]
    names = [
        each for name in names or ["all"] for each in (everything if name == "all" else [name])
    ]
    for name in names:
        methods.check_name(kind, name)
    return kind, names


def _variants(kind: str, names: list[str]) -> dict[str, dict[str, Any]]:
    """Return each row's label, and the settings that give it."""
    variants = {}
    for name in names:
        variants[name] = {f"{kind}_method": name}
        if name.lower() == "default" and kind != "haze":
            variants["default, quality"] = {"tier": "quality"}
    return variants
