"""weather-restore train: make the networks from a folder of pictures."""

import argparse
from pathlib import Path

import torch

from ros_weather_restore.cli.options import parser_for
from ros_weather_restore.errors import BackendError, SettingsError
from ros_weather_restore.networks import weights
from ros_weather_restore.training.dataset import datasets
from ros_weather_restore.training.loop import Schedule, train
from ros_weather_restore.training.photos import read_folder
from ros_weather_restore.training.tasks import NAMES, OURS, make_task


def add_schedule(parser: argparse.ArgumentParser, minutes: float) -> None:
    """Add the options that `train` and `adapt` share."""
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, help="the folder for weights and checkpoints")
    add("--minutes", type=float, default=minutes, help="for all the networks (%(default)g)")
    add("--steps", type=int, default=0, help="train this many steps instead, repeatably on a CPU")
    add("--seed", type=int, default=0)
    add("--device", choices=("auto", "cpu", "cuda"), default="auto")


def read_schedule(arguments: argparse.Namespace, rate: float) -> tuple[Schedule, torch.device]:
    """Check those options, and seed the initial weights."""
    if not arguments.minutes > 0 or min(arguments.steps, arguments.seed) < 0 or not rate > 0:
        raise SettingsError("--minutes and --rate must be above 0, --steps and --seed not below.")
    gpu = torch.cuda.is_available()
    if arguments.device == "cuda" and not gpu:
        raise BackendError("--device cuda: torch sees no CUDA GPU. Use --device cpu.")
    torch.manual_seed(arguments.seed)
    schedule = Schedule(arguments.output, arguments.minutes, arguments.steps, arguments.seed, rate)
    return schedule, torch.device("cuda" if gpu and arguments.device != "cpu" else "cpu")


def main(argv: list[str]) -> int:
    """Train, and print each network's validation scores."""
    parser = parser_for("train")
    add = parser.add_argument
    add(
        "networks",
        nargs="*",
        metavar="NETWORK",
        help=f"of {', '.join(NAMES)} (the first {len(OURS)})",
    )
    add("--data", type=Path, required=True, help="clear pictures; docs/training.md has the layout")
    add("--start", type=Path, help="a folder of weights to go on from")
    add("--rate", type=float, default=1.0, help="scale the learning rates")
    add_schedule(parser, minutes=120)
    arguments = parser.parse_args(argv)
    if unknown := [name for name in arguments.networks if name not in NAMES]:
        parser.error(f"{unknown[0]} is not one of {', '.join(NAMES)}")
    names = list(dict.fromkeys(arguments.networks or OURS))
    if arguments.start:
        weights.locate(names[0], str(arguments.start))
    schedule, device = read_schedule(arguments, arguments.rate)
    schedule.refuse_to_overwrite(names)

    dataset, validation = datasets(*read_folder(arguments.data), device, schedule.seed)
    tasks = [make_task(name, dataset, arguments.start) for name in names]
    for task in tasks:
        if arguments.start and task.from_scratch:
            print(f"{task.name}: not in {arguments.start}, so it starts from scratch")
    for verdict in train(tasks, dataset, validation, schedule):
        print(verdict)
    weights.copy_missing(str(arguments.start or ""), schedule.output)
    return 0
