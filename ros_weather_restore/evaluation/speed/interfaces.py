"""Time a case through Python, the node and `run`, each in a process of its own."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ros_weather_restore.errors import BackendError
from ros_weather_restore.evaluation.speed.cases import (
    EXPECTED,
    FRAME_RATE,
    WARM_UP,
    Case,
    Timing,
    repeat,
)
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.restorer import Restorer
from ros_weather_restore.system.memory import resident_mb
from ros_weather_restore.system.threads import limit_threads

# The camera leaves the node this much time for each frame, over what Python took.
HEADROOM = 2.5
# About 1080p at 30 Hz. Larger frames are sent less often.
MOST_PIXELS_A_SECOND = 6e7


def through_python(case: Case, seconds: float) -> Timing:
    """Stream the case through `Restorer(weather="auto")`, after filling the engine cache."""
    settings: dict[str, Any] = case.settings
    with closing(Restorer(**settings)) as restorer:
        restorer.prepare(*case.size)
    frames = case.frames()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_stream, case, frames, seconds, time.time()).result()


def _stream(case: Case, frames: list[Pixels], seconds: float, launched: float) -> Timing:
    settings: dict[str, Any] = case.settings
    restorer = Restorer(**settings)
    limit_threads(restorer.settings.threads)
    restorer.prepare(*case.size)
    restorer(frames[0], stamp=0.5)
    start_s = time.time() - launched
    steps = []

    def work(index: int) -> None:
        result = restorer(frames[index % len(frames)], stamp=1 + index / FRAME_RATE)
        steps.append(result.milliseconds if result.applied == EXPECTED[case.weather] else None)

    for index in range(-WARM_UP, 0):
        work(index)
    times = repeat(work, seconds)
    counted = [(ms, step) for ms, step in zip(times, steps[WARM_UP:], strict=True) if step]
    names = counted[0][1] if counted else {}
    shares = {name: np.median([step[name] / ms for ms, step in counted]) for name in names}
    notes = ", ".join(f"{name} {share:.0%}" for name, share in shares.items() if share > 0.02)
    peak_mb = resident_mb(os.getpid(), peak=True)
    return Timing([ms for ms, _ in counted], len(times), notes, peak_mb, start_s)


def through_node(case: Case, seconds: float, python_ms: float) -> Timing:
    """Time from the camera's topic to the restored one, at a rate that the case can hold."""
    from ros_weather_restore.ros.tools.timing import time_node  # Needs rclpy.

    pixels = case.size[0] * case.size[1]
    rate = min(FRAME_RATE, 1000 / (HEADROOM * python_ms), MOST_PIXELS_A_SECOND / pixels)
    settings = {**case.settings, "max_latency_ms": 10_000}
    count = max(10, round(seconds * rate))
    found = time_node(case.frames(), settings, EXPECTED[case.weather], count=count, rate_hz=rate)
    notes = f"at {rate:.0f} Hz; relay {np.median(found.relay_ms):.1f} ms"
    if found.node_ms:
        notes += f"; the node adds {found.overhead_ms:.1f} ms"
    return Timing(found.node_ms, found.sent, notes, found.peak_mb, found.first_frame_s)


def through_run(case: Case, seconds: float, python_ms: float) -> Timing:
    """Time from one written file to the next, for a sequence of JPEG files."""
    count = int(np.clip(1000 * seconds / python_ms, 10, 100))
    files = [cv2.imencode(".jpg", frame[..., ::-1])[1].tobytes() for frame in case.frames()]
    with tempfile.TemporaryDirectory() as scratch:
        source, output, report = (Path(scratch, name) for name in ("in", "out", "report.jsonl"))
        source.mkdir()
        for index in range(count):
            (source / f"{index:04}.jpg").write_bytes(files[index % len(files)])
        options = [f"--{name}={value}" for name, value in case.settings.items()]
        command = [sys.executable, "-m", "ros_weather_restore", "run", str(source), "--sequence"]
        command += ["-o", str(output), "--report", str(report), *options]
        launched = time.time()
        if (ended := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise BackendError(f"`run` failed: {ended.stderr.strip()}")
        ran = [json.loads(line)["applied"] for line in report.read_text().splitlines()]
        written = [file.stat().st_mtime for file in sorted(output.glob("*.jpg"))]
    expected = ",".join(EXPECTED[case.weather])
    gaps = [
        1000 * gap for gap, what in zip(np.diff(written), ran[1:], strict=True) if what == expected
    ]
    notes = f"mean {np.mean(gaps):.1f} ms" if gaps else ""
    return Timing(gaps, count - 1, notes, start_s=written[0] - launched)
