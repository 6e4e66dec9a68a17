"""Train several tasks side by side for a set time, with checkpoints to resume from."""

import contextlib
import io
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from tqdm import tqdm

from ros_weather_restore.errors import DataError
from ros_weather_restore.networks import weights
from ros_weather_restore.system.paths import write_whole
from ros_weather_restore.training.dataset import Dataset
from ros_weather_restore.training.optimiser import Optimiser
from ros_weather_restore.training.tasks.base import Task

CHECKPOINT_SECONDS = 120
WARM_UP_STEPS = 60
DECAY_SHARE = 0.7
CALIBRATION_SEED, VALIDATION_SEED = 0, 1
VALIDATION_BATCHES = 8


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train. `steps`, if not 0, replaces the clock: runs then repeat."""

    output: Path
    minutes: float
    steps: int = 0
    seed: int = 0
    rate: float = 1.0

    def checkpoint(self, name: str) -> Path:
        """Return the file from which the named task resumes."""
        return self.output / f"{name}.checkpoint"

    def refuse_to_overwrite(self, names: Iterable[str]) -> None:
        """Raise if the output holds weights that are not this run's own."""
        for name in names:
            path = weights.file_in(self.output, name)
            if path.exists() and not self.checkpoint(name).exists():
                raise DataError(f"{path} exists, and is from no unfinished run. Name a new folder.")


@dataclass(frozen=True)
class Verdict:
    """A task's validation scores before and after, and whether its weights were written."""

    name: str
    steps: int
    before: dict[str, float]
    after: dict[str, float]
    kept: bool

    def __str__(self) -> str:
        scores = ", ".join(f"{k} {self.before[k]:.3f} -> {v:.3f}" for k, v in self.after.items())
        verdict = "kept" if self.kept else "no better, so not kept"
        return f"{self.name}: {self.steps} steps; {scores}; {verdict}"


@contextlib.contextmanager
def _evaluating(task: Task, device: torch.device, seed: int) -> Iterator[None]:
    """Draw the same batches every time, and leave training's random numbers alone."""
    task.module.eval()
    with torch.random.fork_rng([0] if device.type == "cuda" else []), torch.no_grad():
        torch.manual_seed(seed)
        yield
    task.begin_training()


def validate(task: Task, dataset: Dataset) -> dict[str, float]:
    """Return the task's mean scores."""
    with _evaluating(task, dataset.device, VALIDATION_SEED):
        scores = [task.scores(dataset) for _ in range(VALIDATION_BATCHES)]
    return {key: float(torch.stack([s[key] for s in scores]).nanmean()) for key in scores[0]}


class Trainer:
    """A task in training. On a GPU its step is one CUDA graph on a stream of its own."""

    def __init__(
        self, task: Task, dataset: Dataset, validation: Dataset, schedule: Schedule
    ) -> None:
        self.task, self._dataset, self._validation, self._schedule = (
            task,
            dataset,
            validation,
            schedule,
        )
        task.to(dataset.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        task.begin_training()
        self._optimiser = Optimiser(task.parameters(), task.orthogonal, task.pretrained())
        self._checkpoint = schedule.checkpoint(task.name)
        self.steps, self.seconds, self.busy_seconds = 0, 0.0, 0.0
        self._before = validate(task, validation)
        if self._checkpoint.exists():
            state = torch.load(self._checkpoint, dataset.device, weights_only=True)
            task.load_state_dict(state["task"])
            self._optimiser.load_state_dict(state["optimiser"])
            self.steps, self.seconds, self._before = state["progress"]
        self._graph: torch.cuda.CUDAGraph | None = None
        if dataset.device.type == "cuda" and task.capturable:
            self._capture()

    def _step(self) -> None:
        self._optimiser.step(self.task.loss(self._dataset))

    def _capture(self) -> None:
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            for _ in range(2):
                self._step()
        with torch.cuda.graph(self._graph, stream=self._stream):
            self._step()

    @property
    def progress(self) -> float:
        """The share of the schedule that is done."""
        schedule = self._schedule
        return (
            self.steps / schedule.steps
            if schedule.steps
            else self.seconds / (60 * schedule.minutes)
        )

    @property
    def idle(self) -> bool:
        """Whether the last step has ended."""
        return self._graph is None or self._stream.query()

    def advance(self) -> None:
        """Start one step."""
        self.steps += 1
        shape = min(self.steps / WARM_UP_STEPS, 1) * min((1.002 - self.progress) / DECAY_SHARE, 1)
        rate = self.task.rate * self._schedule.rate * max(shape, 0.003)
        if self._graph is None:
            torch.manual_seed(self._schedule.seed * 2**32 + self.steps + VALIDATION_SEED)
            self._optimiser.rate.fill_(rate)
            self._step()
        else:
            with torch.cuda.stream(self._stream):
                self._optimiser.rate.fill_(rate)
                self._graph.replay()

    def save_checkpoint(self) -> None:
        """Write all that a later run needs to go on."""
        if self._graph is not None:
            self._stream.synchronize()
        state = {
            "task": self.task.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "progress": (self.steps, self.seconds, self._before),
        }
        torch.save(state, content := io.BytesIO())
        write_whole(self._checkpoint, content.getvalue())

    def finish(self) -> Verdict:
        """Calibrate, and write the weights if they beat those that training started from."""
        self.save_checkpoint()
        with _evaluating(self.task, self._validation.device, CALIBRATION_SEED):
            self.task.calibrate(self._validation, VALIDATION_BATCHES)
        task, after = self.task, validate(self.task, self._validation)
        kept = task.from_scratch or task.improved(self._before, after)
        if kept:
            origin = {"steps": self.steps, "seed": self._schedule.seed, "validation": after}
            weights.save(task.module, weights.file_in(self._schedule.output, task.name), origin)
        return Verdict(task.name, self.steps, self._before, after, kept)


def train(
    tasks: list[Task], dataset: Dataset, validation: Dataset, schedule: Schedule
) -> list[Verdict]:
    """Train until the schedule is done. After an interruption, the same call goes on."""
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    trainers = [Trainer(task, dataset, validation, schedule) for task in tasks]
    layout = "training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    clock = saved = time.monotonic()
    with tqdm(total=1.0, bar_format=layout, mininterval=1, disable=None) as bar:
        try:
            while waiting := [trainer for trainer in trainers if trainer.progress < 1]:
                ready = [trainer for trainer in waiting if trainer.idle]
                chosen = min(ready, key=lambda trainer: trainer.busy_seconds, default=None)
                if chosen is not None:
                    chosen.advance()
                elapsed, clock = time.monotonic() - clock, time.monotonic()
                for trainer in waiting:
                    trainer.seconds += elapsed
                    trainer.busy_seconds += elapsed * (trainer is chosen)
                bar.update(min(1, *(trainer.progress for trainer in trainers)) - bar.n)
                if clock - saved > CHECKPOINT_SECONDS:
                    saved = clock
                    for trainer in trainers:
                        trainer.save_checkpoint()
        except KeyboardInterrupt:
            for trainer in trainers:
                trainer.save_checkpoint()
            raise
    if dataset.device.type == "cuda":
        torch.cuda.synchronize()
    verdicts = [trainer.finish() for trainer in trainers]
    for task in tasks:
        schedule.checkpoint(task.name).unlink()  # Resuming a finished run would train nothing.
    return verdicts
