"""weather-restore adapt: fine-tune the networks on the user's own clear footage."""

from contextlib import closing
from pathlib import Path

from ros_weather_restore.cli.options import add_settings, parser_for
from ros_weather_restore.cli.train import add_plan, read_plan
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.networks import weights
from ros_weather_restore.recordings.sources import read_frames
from ros_weather_restore.restorer import Restorer
from ros_weather_restore.settings import CameraSettings, Settings
from ros_weather_restore.training import adaptation
from ros_weather_restore.training.data import Photos
from ros_weather_restore.training.loop import train
from ros_weather_restore.training.material import materials

RATE = 0.08


def _false_alarms(frames: list[Pixels], models: str) -> int:
    with closing(Restorer("off", models=models)) as restorer:
        return sum(restorer(frame).weather.label != "clear" for frame in frames)


def main(argv: list[str]) -> int:
    """Adapt, print the scores before and after, and keep only the weights that gained."""
    parser = parser_for("adapt")
    add = parser.add_argument
    add("--clear", type=Path, nargs="+", action="extend", required=True, metavar="RECORDING",
        help="videos, bags or folders from this camera, with nothing in the air")  # fmt: skip
    add("--topic", help="the camera, if a bag has several")
    add_settings(parser, Settings, without=Settings().as_dict().keys() - {"tier", "models"})
    add_settings(parser, CameraSettings)
    add_plan(parser, minutes=8)
    arguments = parser.parse_args(argv)
    settings, camera = Settings.pick(vars(arguments)), CameraSettings.pick(vars(arguments))
    plan, device = read_plan(arguments, RATE)
    names = ["classifier", "haze", f"rain_{settings.tier}", f"snow_{settings.tier}"]
    plan.refuse_to_overwrite(names)

    trained, aside = Photos([]), Photos([])
    most = max(2 * adaptation.FEWEST_FRAMES, adaptation.MOST_FRAMES // len(arguments.clear))
    for path in arguments.clear:
        frames = read_frames(path, topic=arguments.topic, bit_depth=camera.bit_depth)
        first, last = adaptation.stretches((frame.rgb for frame in frames), most, str(path))
        trained.clear.extend(first)
        aside.clear.extend(last)
    print(f"training on {len(trained.clear)} frames, and judging on {len(aside.clear)} later ones")

    alarms_before = _false_alarms(aside.clear, settings.models)
    material, validation = materials(trained, aside, device, plan.seed)
    tasks = adaptation.adaptation_tasks(names, material, settings.models)
    outcomes = train(tasks, material, validation, plan)
    print(*outcomes, sep="\n")
    if not any(outcome.kept for outcome in outcomes):
        print("Nothing gained, so keep the weights that you have.")
        return 0
    weights.copy_missing(settings.models, plan.output)
    alarms_after = _false_alarms(aside.clear, str(plan.output))
    print(f"false alarms on the frames set aside: {alarms_before} -> {alarms_after}")
    print(f"use the weights with models:={plan.output.resolve()}")
    return 0
