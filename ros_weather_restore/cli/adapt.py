"""weather-restore adapt: fine-tune the networks on the user's own footage."""

from contextlib import closing
from pathlib import Path

from ros_weather_restore.cli.detector_options import add_detector_options, refuse_classes_alone
from ros_weather_restore.cli.options import add_settings, parser_for
from ros_weather_restore.cli.train import add_schedule, read_schedule
from ros_weather_restore.errors import SettingsError
from ros_weather_restore.evaluation.detection.classes import Classes
from ros_weather_restore.networks import weights
from ros_weather_restore.recordings.command import Faults
from ros_weather_restore.recordings.sources import read_frames
from ros_weather_restore.restorer import Restorer
from ros_weather_restore.result import KINDS, LABELS
from ros_weather_restore.settings import CameraSettings, Settings
from ros_weather_restore.training import adaptation
from ros_weather_restore.training.adaptation import FilmedFrame
from ros_weather_restore.training.dataset import datasets
from ros_weather_restore.training.loop import train

RATE = 0.08


def _mistakes(frames: dict[str, list[FilmedFrame]], models: str) -> dict[str, int]:
    """Count the frames of each label that get another."""
    with closing(Restorer("off", models=models)) as restorer:
        return {
            label: sum(restorer(each.photo).weather.label != label for each in group)
            for label, group in frames.items()
        }


def main(argv: list[str]) -> int:
    """Adapt, print the scores before and after, and keep only the weights that gained."""
    parser = parser_for("adapt")
    add = parser.add_argument
    add("--clear", type=Path, nargs="+", action="extend", required=True, metavar="RECORDING",
        help="videos, bags or folders from this camera, with nothing in the air")  # fmt: skip
    for kind in KINDS:
        add(f"--{kind}", type=Path, nargs="+", action="extend", default=[], metavar="FOOTAGE",
            help=f"recordings with real {kind} in every frame")  # fmt: skip
    add("--topic", help="the camera, if a bag has several")
    add_settings(parser, Settings, without=Settings().as_dict().keys() - {"tier", "models"})
    add_settings(parser, CameraSettings)
    add_schedule(parser, minutes=8)
    add_detector_options(parser, "tune only the dehazer, for this torch detector")
    arguments = parser.parse_args(argv)
    refuse_classes_alone(arguments)
    classes = Classes(arguments.classes)
    if arguments.detector and (arguments.rain or arguments.snow):
        raise SettingsError("--detector tunes only the dehazer. Adapt to rain and snow without it.")
    settings, camera = Settings.pick(vars(arguments)), CameraSettings.pick(vars(arguments))
    schedule, device = read_schedule(arguments, RATE)
    removers = [f"{network}_{settings.tier}" for network in ("stream", "rain", "snow")]
    names = ["classifier", "precipitation", "haze", *removers]
    schedule.refuse_to_overwrite(["haze"] if arguments.detector else names)

    trained: dict[str, list[FilmedFrame]] = {}
    aside: dict[str, list[FilmedFrame]] = {}
    faults = Faults()
    for label in LABELS:
        paths = getattr(arguments, label)
        for path in paths:
            most = max(2 * adaptation.FEWEST_FRAMES, adaptation.MOST_FRAMES // len(paths))
            frames = read_frames(path, topic=arguments.topic, camera=camera, on_error=faults)
            footage = adaptation.footage_of(frame.rgb for frame in frames)
            first, last = adaptation.stretches(footage, most, str(path))
            trained.setdefault(label, []).extend(first)
            aside.setdefault(label, []).extend(last)
    for label, group in trained.items():
        print(
            f"{label}: training on {len(group)} frames, judging on {len(aside[label])} later ones"
        )

    before = _mistakes(aside, settings.models)
    photos = adaptation.as_photos(trained), adaptation.as_photos(aside)
    sides = dataset, validation = datasets(*photos, device, schedule.seed)
    if arguments.detector:
        from ros_weather_restore.cli.adapt_detector import tune_dehazer  # Needs `evaluation`.

        gained = tune_dehazer(arguments.detector, classes, sides, schedule, settings.models)
    else:
        tasks = [adaptation.adaptation_task(name, dataset, settings.models) for name in names]
        verdicts = train(tasks, dataset, validation, schedule)
        print(*verdicts, sep="\n")
        gained = any(verdict.kept for verdict in verdicts)
    if not gained:
        print("Nothing gained, so keep the weights that you have.")
        return 1 if faults else 0
    weights.copy_missing(settings.models, schedule.output)
    for label, after in _mistakes(aside, str(schedule.output)).items():
        what = "false alarms" if label == "clear" else f"{label} missed"
        print(f"{what} on the frames set aside: {before[label]} -> {after}")
    print(f"use the weights with models:={schedule.output.resolve()}")
    return 1 if faults else 0
