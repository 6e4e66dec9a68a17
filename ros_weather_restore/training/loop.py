"""Train several tasks side by side for a set time, with checkpoints to resume from."""

import io
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import torch
from tqdm import tqdm

from ros_weather_restore.errors import DataError
from ros_weather_restore.networks import weights
from ros_weather_restore.system.paths import write_whole
from ros_weather_restore.training.material import Material
from ros_weather_restore.training.optimiser import Optimiser
from ros_weather_restore.training.tasks.base import Task

CHECKPOINT_SECONDS = 120
WARM_UP_STEPS = 60
DECAY_SHARE = 0.7
VALIDATION_SEED = 1
VALIDATION_BATCHES = 8


@dataclass(frozen=True)
class Plan:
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
class Outcome:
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


def validate(task: Task, material: Material) -> dict[str, float]:
    """Return the task's mean scores on batches that are the same every time."""
    task.module.eval()
    with torch.random.fork_rng([0] if material.device.type == "cuda" else []), torch.no_grad():
        torch.manual_seed(VALIDATION_SEED)
        scores = [task.scores(material) for _ in range(VALIDATION_BATCHES)]
    task.begin_training()
    return {key: float(torch.stack([s[key] for s in scores]).nanmean()) for key in scores[0]}


class Job:
    """A task in training. On a GPU its step is one CUDA graph on a stream of its own."""

    def __init__(self, task: Task, material: Material, validation: Material, plan: Plan) -> None:
        self.task, self._material, self._validation, self._plan = task, material, validation, plan
        task.to(material.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimiser = Optimiser(task.parameters(), task.orthogonal, task.pretrained())
        self._checkpoint = plan.checkpoint(task.name)
        self.steps, self.seconds, self.busy_seconds = 0, 0.0, 0.0
        self._before = validate(task, validation)
        if self._checkpoint.exists():
            state = torch.load(self._checkpoint, material.device, weights_only=True)
            task.load_state_dict(state["task"])
            self._optimiser.load_state_dict(state["optimiser"])
            self.steps, self.seconds, self._before = state["progress"]
        self._graph: torch.cuda.CUDAGraph | None = None
        if material.device.type == "cuda":
            self._capture()

    def _step(self) -> None:
        self._optimiser.step(self.task.loss(self._material))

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
        """The share of the plan that is done."""
        plan = self._plan
        return self.steps / plan.steps if plan.steps else self.seconds / (60 * plan.minutes)

    @property
    def idle(self) -> bool:
        """Whether the last step has ended."""
        return self._graph is None or self._stream.query()

    def advance(self) -> None:
        """Start one step."""
        self.steps += 1
        shape = min(self.steps / WARM_UP_STEPS, 1) * min((1.002 - self.progress) / DECAY_SHARE, 1)
        rate = self.task.rate * self._plan.rate * max(shape, 0.003)
        if self._graph is None:
            torch.manual_seed(self._plan.seed * 2**32 + self.steps + VALIDATION_SEED)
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

    def finish(self) -> Outcome:
        """Write the weights if they beat those that training started from."""
        self.save_checkpoint()
        task, after = self.task, validate(self.task, self._validation)
        kept = task.from_scratch or task.improved(self._before, after)
        if kept:
            origin = {"steps": self.steps, "seed": self._plan.seed, "validation": after}
            weights.save(task.module, weights.file_in(self._plan.output, task.name), origin)
        return Outcome(task.name, self.steps, self._before, after, kept)


def train(tasks: list[Task], material: Material, validation: Material, plan: Plan) -> list[Outcome]:
    """Train until the plan is done. After an interruption, the same call goes on."""
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    jobs = [Job(task, material, validation, plan) for task in tasks]
    layout = "training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    clock = saved = time.monotonic()
    with tqdm(total=1.0, bar_format=layout, mininterval=1, disable=None) as bar:
        try:
            while waiting := [job for job in jobs if job.progress < 1]:
                ready = [job for job in waiting if job.idle]
                chosen = min(ready, key=lambda job: job.busy_seconds, default=None)
                if chosen is not None:
                    chosen.advance()
                elapsed, clock = time.monotonic() - clock, time.monotonic()
                for job in waiting:
                    job.seconds += elapsed
                    job.busy_seconds += elapsed * (job is chosen)
                bar.update(min(1, *(job.progress for job in jobs)) - bar.n)
                if clock - saved > CHECKPOINT_SECONDS:
                    saved = clock
                    for job in jobs:
                        job.save_checkpoint()
        except KeyboardInterrupt:
            for job in jobs:
                job.save_checkpoint()
            raise
    if material.device.type == "cuda":
        torch.cuda.synchronize()
    outcomes = [job.finish() for job in jobs]
    for task in tasks:
        plan.checkpoint(task.name).unlink()  # Resuming a finished run would train nothing.
    return outcomes
