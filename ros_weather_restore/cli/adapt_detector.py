"""weather-restore adapt --detector: tune the dehazer, and keep it if the detector does better."""

from contextlib import closing
from dataclasses import replace

from ros_weather_restore.evaluation.detection.classes import Classes
from ros_weather_restore.evaluation.detection.detectors import Detector
from ros_weather_restore.evaluation.detection.loading import load_detector, network_of
from ros_weather_restore.evaluation.detection.scores import MEAN, Scoreboard
from ros_weather_restore.evaluation.detection.trials import RESTORED, run_trial
from ros_weather_restore.evaluation.tables import progress
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.networks import weights
from ros_weather_restore.recordings.frames import Frame, fail
from ros_weather_restore.recordings.restorers import CameraRestorers
from ros_weather_restore.restorer import Restorer
from ros_weather_restore.training.dataset import Dataset
from ros_weather_restore.training.loop import Schedule, train
from ros_weather_restore.training.tasks.detector import DetectorTask, FrozenDetector

HEAVY_HAZE = ("haze", 0.8)
# The weights wait here, so that the output never holds any that have not won.
CANDIDATE = "candidate"


def tune_dehazer(
    name: str, classes: Classes, sides: tuple[Dataset, Dataset], schedule: Schedule, models: str
) -> bool:
    """Train on the first side, judge on the second, and say whether the weights were kept."""
    dataset, validation = sides
    detect, aside = load_detector(name), list(validation.photos.clear)
    task = DetectorTask(models, FrozenDetector(network_of(detect, name), dataset.device))
    before = average_precision(aside, detect, classes, models)
    folder = schedule.output / CANDIDATE
    (verdict,) = train([task], dataset, validation, replace(schedule, output=folder))
    after = average_precision(aside, detect, classes, str(folder))

    kept, candidate = after > before, weights.file_in(folder, task.name)
    if kept:
        candidate.replace(weights.file_in(schedule.output, task.name))
    else:
        candidate.unlink()
    folder.rmdir()
    start, end = {"AP": before, **verdict.before}, {"AP": after, **verdict.after}
    print(replace(verdict, before=start, after=end, kept=kept))
    return kept


def average_precision(
    clear: list[Pixels], detect: Detector, classes: Classes, models: str
) -> float:
    """Return AP after dehazing heavy haze, against the detector's own boxes on the clear frames."""
    frames = [(Frame(str(number), rgb), None) for number, rgb in enumerate(clear)]
    with closing(Restorer("haze", models=models, build_engines=False)) as restorer:
        restore = CameraRestorers(restorer, fail)
        trial = run_trial(progress(frames, "detecting"), restore, detect, HEAVY_HAZE)
    return float(Scoreboard(trial, classes).matches[MEAN][RESTORED].precision()[0])
