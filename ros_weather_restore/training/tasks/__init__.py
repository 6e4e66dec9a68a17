"""One task for each network that `weather-restore train` makes."""

from pathlib import Path

from ros_weather_restore.networks import weights
from ros_weather_restore.networks.classifier import Classifier
from ros_weather_restore.networks.particles import ParticleRemover
from ros_weather_restore.networks.published import NETWORKS
from ros_weather_restore.training.dataset import Dataset
from ros_weather_restore.training.tasks.backbone import load_backbone
from ros_weather_restore.training.tasks.base import Task
from ros_weather_restore.training.tasks.classifier import ClassifierTask
from ros_weather_restore.training.tasks.haze import HazeTask
from ros_weather_restore.training.tasks.particles import ParticleTask
from ros_weather_restore.training.tasks.precipitation import PrecipitationTask
from ros_weather_restore.training.tasks.published import PublishedTask
from ros_weather_restore.training.tasks.stream import StreamTask
from ros_weather_restore.training.tasks.visibility import VisibilityTask

OURS = (
    "classifier",
    "visibility",
    "precipitation",
    "haze",
    "stream_fast",
    "stream_quality",
    "rain_fast",
    "snow_fast",
    "rain_quality",
    "snow_quality",
)
ABLATION = "haze_without_prior"
NAMES = (*OURS, *NETWORKS, ABLATION)


def make_task(name: str, dataset: Dataset, start: Path | None) -> Task:
    """Return the named task, with the weights in `start` if that folder has them.

    A quality-tier network in `start` also teaches its kind on the real photos.
    """

    def in_start(network: str) -> bool:
        return start is not None and weights.file_in(start, network).exists()

    task: Task
    if name == "classifier":
        task = ClassifierTask()
    elif name == "visibility":
        task = VisibilityTask()
    elif name == "precipitation":
        task = PrecipitationTask()
    elif name.startswith("stream_"):
        task = StreamTask(name.removeprefix("stream_"))
    elif name in ("haze", ABLATION):
        task = HazeTask(name, prior=name != ABLATION)
    elif name in NETWORKS:
        task = PublishedTask(name)
    else:
        kind, tier = name.split("_")
        task, teacher = ParticleTask(kind, tier), None
        if kind in dataset.photos.real and in_start(f"{kind}_quality"):
            teacher = weights.load(ParticleRemover("quality"), f"{kind}_quality", str(start))
        task.add_pairs(dataset, teacher)

    if in_start(name):
        weights.load(task.module, name, str(start)).requires_grad_(True)
        task.from_scratch = False
        if isinstance(task.module, Classifier):
            task.module.encoder.wake_levels()
    elif isinstance(task.module, Classifier):
        load_backbone(task.module.encoder.backbone)
    return task
