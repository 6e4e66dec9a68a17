"""Restore short streams of haze, rain and snow on the CPU's engines, in two environments.

    python scripts/flight_path.py --save frames.npz          # in one
    python scripts/flight_path.py --compare frames.npz       # in the other

It fails if an engine is missing, or if the two restore a stream differently.
"""

import argparse
import platform
import sys
from contextlib import closing

import cv2
import numpy as np

from ros_weather_restore import Restorer
from ros_weather_restore.backends.reference import FRAME_TOLERANCE
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.result import KINDS
from ros_weather_restore.synthesis import add_weather
from ros_weather_restore.system.paths import shipped

WIDTH, HEIGHT, FRAMES = 320, 240, 3


def panning_stream(kind: str) -> Pixels:
    """Return (FRAMES, HEIGHT, WIDTH, 3) of a photo that moves under the named weather."""
    photo = cv2.imread(str(shipped("samples") / "aero1.jpg"))[..., ::-1]
    views = [photo[:HEIGHT, 3 * index : 3 * index + WIDTH].copy() for index in range(FRAMES)]
    return np.stack([add_weather(view, kind, 0.5, seed=seed) for seed, view in enumerate(views)])


def restored(kind: str, stream: Pixels) -> Pixels:
    """Restore a stream. `prepare` raises unless every engine builds and matches plain torch."""
    with closing(Restorer(kind, backend="cpu")) as restorer:
        restorer.prepare(WIDTH, HEIGHT)
        return np.stack([restorer(rgb, index / 30).image for index, rgb in enumerate(stream)])


def save(path: str) -> None:
    """Write each stream and its restoration."""
    streams = {kind: panning_stream(kind) for kind in KINDS}
    np.savez(path, **{kind: [stream, restored(kind, stream)] for kind, stream in streams.items()})


def compare(path: str) -> None:
    """Restore the saved streams here, and exit with 1 if one differs."""
    print(f"{platform.machine()}, Python {platform.python_version()}, OpenCV {cv2.__version__}")
    for kind, (stream, expected) in np.load(path).items():
        difference = restored(kind, stream).astype(np.float32) - expected
        rms = np.sqrt(np.mean(difference**2))
        print(f"{kind}: {rms:.2f} grey levels RMS, {np.abs(difference).max():.0f} at most")
        if rms > FRAME_TOLERANCE:
            sys.exit(f"{kind} differs by more than {FRAME_TOLERANCE}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("--save", metavar="FILE")
    job.add_argument("--compare", metavar="FILE")
    arguments = parser.parse_args()
    if arguments.save:
        save(arguments.save)
    else:
        compare(arguments.compare)
