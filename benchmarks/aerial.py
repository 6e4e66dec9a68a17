"""Score the weather decision and the diagnostics on what a drone sees.

    python benchmarks/aerial.py DATA [SECTION...] [--SETTING VALUE...]

DATA holds test/{aerial_clear,weather,reside,real_haze,visdrone} and clips/.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from spoilers import CURVES, OCCLUDERS, clouded, occluded, through_curve, veiled

from ros_weather_restore import Restorer
from ros_weather_restore.cli.options import add_settings
from ros_weather_restore.evaluation.metrics import psnr
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.recordings.pictures.reader import list_pictures, read_picture
from ros_weather_restore.recordings.sources import read_frames
from ros_weather_restore.result import LABELS
from ros_weather_restore.settings import Settings


def pictures(folder: Path) -> list[Pixels]:
    """Read a folder, in the order of its names."""
    return [read_picture(path) for path in list_pictures(folder, recursive=True)]


def report(what: str, passed: Iterable[bool]) -> float:
    """Print how many passed, and return their share."""
    passed = list(passed)
    print(f"{what}: {sum(passed)} of {len(passed)}, {np.mean(passed):.1%}", flush=True)
    return float(np.mean(passed))


def clear_air(data: Path, restorer: Restorer) -> None:
    """Clear photos should come back as they are, also through a flat video curve."""
    for name in ("aerial_clear", "weather/clear"):
        results = map(restorer, pictures(data / "test" / name))
        right = (r.weather.label == "clear" and r.usable and not r.applied for r in results)
        report(f"{name}: untouched, clear and usable", right)
    photos = pictures(data / "test/weather/clear")
    for curve in CURVES:
        altered = (bool(restorer(through_curve(photo, curve)).applied) for photo in photos)
        report(f"weather/clear altered in {curve}", altered)


def labels(data: Path, restorer: Restorer) -> None:
    """Score real photos upright and on their side, and how true `confidence` is."""
    photos = {label: pictures(data / "test/weather" / label) for label in LABELS}
    for turns in (0, 1):
        recalls, stated, right = [], [], []
        for label, group in photos.items():
            found = [restorer(np.rot90(photo, turns)).weather for photo in group]
            stated += [each.confidence for each in found]
            right += [each.label == label for each in found]
            recalls.append(report(f"  {label}", right[-len(group) :]))
        print(f"turned by {90 * turns} degrees: balanced accuracy {np.mean(recalls):.1%}")
        for low, high in ((0, 0.7), (0.7, 0.9), (0.9, 1)):
            band = [k for k, confidence in enumerate(stated) if low < confidence <= high]
            if band:
                mean = np.mean([stated[k] for k in band])
                report(f"  right at a confidence of about {mean:.2f}", (right[k] for k in band))
    for name in ("", "propellers", "letterbox"):
        shown = (occluded(photo, name)[0] if name else photo for photo in photos["haze"])
        dehazed = ("haze" in restorer(photo).applied for photo in shown)
        report(f"real fog dehazed, with {name or 'nothing'} in view", dehazed)


def dehazing(data: Path, restorer: Restorer) -> None:
    """Score the pairs under `auto`, and the gain that is left outside each occluder."""
    for name in ("real_haze", "reside"):
        sides = (pictures(data / "test" / name / side) for side in ("input", "clear"))
        pairs = list(zip(*sides, strict=True))
        scores = [psnr(restorer(hazy).image, clear) for hazy, clear in pairs]
        print(f"{name}: {np.mean(scores):.2f} dB")
    plain = np.mean(scores) - np.mean([psnr(*pair) for pair in pairs])
    for name in OCCLUDERS:
        gains = []
        for hazy, clear in pairs:
            shown, outside = occluded(hazy, name)
            before, after = hazy[outside], restorer(shown).image[outside]
            gains.append(psnr(after, clear[outside]) - psnr(before, clear[outside]))
        print(f"reside outside {name}: {np.mean(gains):.2f} dB, {np.mean(gains) / plain:.0%}")


def gauges(data: Path, restorer: Restorer) -> None:
    """Compare `visibility`, `usable` and `haze_density` with the truth, on drone frames."""
    frames, rng = pictures(data / "test/visdrone"), np.random.default_rng(0)
    restorer.update(weather="off")
    report("visibility within 0.15, clear", (restorer(f).weather.visibility > 0.85 for f in frames))
    for hidden in (0.25, 0.5, 0.75):
        cases = [(restorer(p), t) for p, t in (clouded(frame, hidden, rng) for frame in frames)]
        near = (abs(r.weather.visibility - (t > 0.1).mean()) <= 0.15 for r, t in cases)
        report(f"visibility within 0.15, {hidden:.0%} behind cloud", near)
        report(
            "  labelled haze, and usable",
            (r.weather.label == "haze" and r.usable for r, _ in cases),
        )
        error = np.mean([abs(r.weather.haze_density - 1 + t.mean()) for r, t in cases])
        print(f"  haze_density's mean error: {error:.3f}")
    dim = [restorer(veiled(frame, 0.4, 215) // 4).weather for frame in frames]
    report("dim fog labelled haze", (each.label == "haze" for each in dim))
    print(f"  haze_density's mean error: {np.mean([abs(w.haze_density - 0.6) for w in dim]):.3f}")
    spoilers = {
        "at t = 0.03": lambda frame: veiled(frame, 0.03, 210),
        "at t = 0.15": lambda frame: veiled(frame, 0.15, 210),
        "out of focus": lambda frame: cv2.GaussianBlur(frame, (0, 0), frame.shape[1] / 120),
        "behind a fogged lens": lambda frame: veiled(cv2.blur(frame, (31, 31)), 0.5, 200),
    }
    for name, spoil in spoilers.items():
        report(f"usable {name}", (restorer(spoil(frame)).usable for frame in frames))
    restorer.update(weather="auto")


def clips(data: Path, restorer: Restorer) -> None:
    """Count the frames of each fog clip and clear clip that get each stage."""
    for path in sorted([*data.glob("clips/fog_*"), *data.glob("clips/clear_*")]):
        restorer.reset()
        results = [restorer(f.rgb, stamp=1 + k / 30) for k, f in enumerate(read_frames(path))]
        report(f"{path.name}: dehazed", ("haze" in r.applied for r in results))
        report("  a rain or snow stage", (bool({"rain", "snow"} & {*r.applied}) for r in results))
        print(f"  mean visibility {np.mean([r.weather.visibility for r in results]):.2f}")


SECTIONS = {each.__name__: each for each in (clear_air, labels, dehazing, gauges, clips)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sections", nargs="*", default=SECTIONS, help=", ".join(SECTIONS))
    add_settings(parser, Settings)
    arguments = parser.parse_args()
    shared = Restorer(**Settings.pick(vars(arguments)).as_dict())
    for section in arguments.sections:
        SECTIONS[section](arguments.data, shared)
