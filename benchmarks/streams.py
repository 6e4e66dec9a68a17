"""Score rain and snow on video: the real clips' labels and harm, and small moving targets.

    python benchmarks/streams.py DATA [SECTION...] [--SETTING VALUE...]

DATA holds test/{nturain,visdrone} and clips/.
"""

import argparse
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from aerial import pictures, report
from known_truth import contrast

from ros_weather_restore import Restorer
from ros_weather_restore.cli.options import add_settings
from ros_weather_restore.evaluation.clips import score_clip
from ros_weather_restore.evaluation.metrics import psnr
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.recordings.jobs import Request
from ros_weather_restore.recordings.sources import read_frames
from ros_weather_restore.settings import Settings
from ros_weather_restore.synthesis.scenes import in_weather

LABELLED = {
    "rain_yard.mp4": "rain",
    "rain_frames": "rain",
    "snow_birch.mp4": "snow",
    "snow_sunset.mp4": "snow",
}
SETTLING_SECONDS = 0.5
COLOURS = {"white": (245, 245, 245), "grey": (170, 170, 170), "dark": (25, 25, 30)}
COLOURS |= {"orange": (255, 120, 20), "blue": (30, 90, 230)}
SIZES = (3, 4, 6, 8, 12, 16, 32)
# Targets stand on a grid with this spacing, and move for this many frames.
SPACING, FRAMES = 100, 8
# A target fainter than this, in grey levels, cannot be seen to begin with.
VISIBLE = 20


def clips(data: Path, *patterns: str) -> list[Path]:
    """List the clips that match."""
    return [path for pattern in patterns for path in sorted(data.glob(f"clips/{pattern}"))]


def alone(restorer: Restorer, kind: str, frames: list[Pixels]) -> list[Pixels]:
    """Run one stage over a stream."""
    restorer.reset()
    return [restorer.run_stage(kind, rgb, 1 + k / 30) for k, rgb in enumerate(frames)]


def gains(data: Path, restorer: Restorer) -> None:
    """Score against clear twins, and against a still camera's median."""
    scored = {"test/nturain": "rain", "clips/rain_yard.mp4": "rain"}
    for name, kind in (
        scored | {f"clips/snow_{n}.mp4": "snow" for n in ("birch", "sunset")}
    ).items():
        settings = restorer.settings.changed(weather=kind)
        request = Request(data / name, rate_hz=30 if (data / name).is_dir() else None)
        print(name, score_clip(request, None, settings), sep=": ", flush=True)


def labels(data: Path, restorer: Restorer) -> None:
    """Count the labels under `auto`, and the frames of other clips that get a particle stage."""
    for path in clips(data, "rain_*", "snow_*", "clear_*", "fog_*"):
        restorer.reset()
        frames = list(read_frames(path))
        stamps = [k / 30 if frame.stamp is None else frame.stamp for k, frame in enumerate(frames)]
        results = [restorer(f.rgb, 1 + stamp) for f, stamp in zip(frames, stamps, strict=True)]
        late = [stamp - stamps[0] >= SETTLING_SECONDS for stamp in stamps]
        seen = [result.weather for result, counts in zip(results, late, strict=True) if counts]
        if path.name in LABELLED:
            report(f"{path.name}: right", (each.label == LABELLED[path.name] for each in seen))
        else:
            ran = (bool({"rain", "snow"} & {*result.applied}) for result in results)
            report(f"{path.name}: a particle stage", ran)
        rain, snow = np.mean([(w.rain_intensity, w.snow_intensity) for w in seen], axis=0)
        print(f"  {dict(Counter(w.label for w in seen))}; rain {rain:.2f}, snow {snow:.2f}")


def harm(data: Path, restorer: Restorer) -> None:
    """Force the stage on clips that have little or nothing for it to remove."""
    for path in clips(data, "clear_*", "fog_*", "rain_shelter.mp4", "snow_forest.mp4"):
        frames = [frame.rgb for frame in read_frames(path)]
        outputs = alone(restorer, "snow" if "snow" in path.name else "rain", frames)
        pairs = list(zip(frames, outputs, strict=True))[1:]
        decibels = np.mean([min(psnr(*pair), 60) for pair in pairs])
        worst = max(_largest_block_change(*pair) for pair in pairs)
        print(f"{path.name}: {decibels:.1f} dB from the input; worst block {worst:.1f}", flush=True)


def _largest_block_change(before: Pixels, after: Pixels) -> float:
    change = (after.astype(np.float32) - before).mean(2)
    return float(np.abs(cv2.blur(change, (16, 16))).max())


def targets(data: Path, restorer: Restorer) -> None:
    """Count the moving targets in falling snow that keep 80% of their contrast."""
    kept = targets_kept(pictures(data / "test/visdrone"), restorer)
    for colour in COLOURS:
        shares = (f"{size} px {np.mean(kept[colour, size]):.0%}" for size in SIZES)
        print(f"  {colour}: {', '.join(shares)}")
    smallest = {colour: 8 if colour in ("white", "grey") else 4 for colour in COLOURS}
    counted = (kept[colour, size] for colour, size in kept if size >= smallest[colour])
    report("any colour from 8 px, dark or coloured from 4 px", np.concatenate(list(counted)))


def targets_kept(scenes: list[Pixels], restorer: Restorer) -> dict[tuple[str, int], list[bool]]:
    """Drive targets over each scene at up to half their length a frame, and judge the last frame.

    A flake may hide a target, so its contrast is held against the lower of the clear frame's and
    the snowy frame's.
    """
    rng, kept = np.random.default_rng(0), defaultdict(list)
    designs = list(product(COLOURS, SIZES))
    for seed, scene in enumerate(scenes):
        frames, placed = [scene.copy() for _ in range(FRAMES)], []
        for top, left in product(*(range(40, side - 60, SPACING) for side in scene.shape[:2])):
            colour, size = designs[rng.integers(len(designs))]
            heading, speed = rng.uniform(0, 2 * np.pi), rng.uniform(0, size / 2)
            for age, frame in enumerate(reversed(frames)):
                x, y = left - age * speed * np.cos(heading), top - age * speed * np.sin(heading)
                cv2.rectangle(frame, (round(x), round(y), size, size), COLOURS[colour], -1)
            placed.append((colour, size, top, left))
        snowy = in_weather(frames, "snow", 0.5, seed)
        restored = alone(restorer, "snow", snowy)[-1]
        for colour, size, top, left in placed:
            clear, before, after = (
                contrast(each, top, left, size, size) for each in (frames[-1], snowy[-1], restored)
            )
            if clear >= VISIBLE:
                kept[colour, size].append(after >= 0.8 * min(clear, before))
    return kept


SECTIONS = {each.__name__: each for each in (gains, labels, harm, targets)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sections", nargs="*", default=SECTIONS, help=", ".join(SECTIONS))
    add_settings(parser, Settings)
    arguments = parser.parse_args()
    shared = Restorer(**Settings.pick(vars(arguments)).as_dict())
    for section in arguments.sections:
        SECTIONS[section](arguments.data, shared)
