"""Score a clip as a stream: against its clear twin, or against a still camera's median."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from ros_weather_restore.errors import BackendError, DataError
from ros_weather_restore.evaluation import metrics
from ros_weather_restore.evaluation.pairs import References
from ros_weather_restore.evaluation.samples import requested_frames
from ros_weather_restore.evaluation.tables import progress, table
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.recordings.files import kind_of
from ros_weather_restore.recordings.frames import Frame
from ros_weather_restore.recordings.jobs import Request
from ros_weather_restore.recordings.thinning import thin
from ros_weather_restore.restorer import Restorer
from ros_weather_restore.result import KINDS
from ros_weather_restore.settings import Settings

Grey = NDArray[np.float32]
Scorer = Callable[[Pixels], dict[str, float]]
"""Scores one version of a frame. Its first measure is in dB."""

UNTOUCHED = "untouched"
# The median keeps the particles' mean veil, so errors coarser than this blur do not count.
VEIL_SIGMA = 8
FEWEST_FRAMES, MOST_FRAMES = 10, 128
LEAST_STILLNESS = 0.7


@dataclass(frozen=True)
class ClipScores:
    """Means from the second frame on, by row. `restored` counts the frames on which a stage ran.

    `labels` counts those frames by the weather that was seen in them.
    """

    frames: int
    truth: str
    scores: dict[str, dict[str, float]]
    restored: dict[str, int]
    labels: dict[str, int]

    def __str__(self) -> str:
        before = self.scores[UNTOUCHED]
        rows = (
            [row, f"{each['psnr']:.2f}", f"{each['psnr'] - before['psnr']:+.2f}"]
            + ([f"{each['ssim']:.3f}"] if "ssim" in each else [])
            + [str(self.restored[row])]
            for row, each in self.scores.items()
        )
        ssim = ["SSIM"] if "ssim" in before else []
        lines = [
            f"{self.frames} frames after the first, against {self.truth}",
            table(["weather", "PSNR dB", "gain", *ssim, "frames restored"], rows),
            "labels: " + ", ".join(f"{count} {label}" for label, count in self.labels.items()),
        ]
        if len(self.scores) == 2:
            lines.append("Add --weather rain or snow to score that stage alone beside auto.")
        return "\n".join(lines)


def score_clip(request: Request, reference: Path | None, settings: Settings) -> ClipScores:
    """Score the named weather's stage alone, that weather, and `auto`, each as its own stream."""
    weather = settings.weather
    truth, frames = _scorers(request, reference, weather)
    alone = [f"{weather} stage alone"] if weather in KINDS else []
    scores: dict[str, list[dict[str, float]]] = defaultdict(list)
    restored: Counter[str] = Counter({UNTOUCHED: 0})
    labels: Counter[str] = Counter()
    with ExitStack() as stack:
        restorers = {}
        for row in dict.fromkeys([*alone, weather, "auto"]):
            changed = settings.changed(weather="auto") if row == "auto" else settings
            restorers[row] = stack.enter_context(closing(Restorer(**changed.as_dict())))
        for number, (frame, score) in enumerate(progress(frames, "scoring")):
            if number == 0:
                with suppress(BackendError):  # Without its engines it is only slower.
                    restorers["auto"].prepare(*frame.rgb.shape[1::-1])
            versions = {UNTOUCHED: (frame.rgb, False)}
            for row, restorer in restorers.items():
                if row in alone:
                    versions[row] = restorer.run_stage(weather, frame.rgb, frame.stamp), True
                else:
                    result = restorer(frame.rgb, frame.stamp)
                    versions[row] = result.image, bool(result.applied)
            if number == 0:  # The first frame has no past.
                continue
            labels[result.weather.label] += 1
            for row, (image, ran) in versions.items():
                scores[row].append(score(image))
                restored[row] += ran
    if not scores:
        raise DataError(f"{request.source} has one frame, and a clip is scored from its second on.")
    means = {
        row: {measure: float(np.mean([s[measure] for s in each])) for measure in each[0]}
        for row, each in scores.items()
    }
    return ClipScores(labels.total(), truth, means, dict(restored), dict(labels.most_common()))


def _scorers(
    request: Request, reference: Path | None, weather: str
) -> tuple[str, Iterator[tuple[Frame, Scorer]]]:
    """Say what the truth is, and give each frame with the function that scores it."""
    source = request.source
    if len(request.topics) > 1:
        raise DataError("a clip is one camera's. Give --topic once.")
    if not reference and (source / "input").is_dir() and (source / "clear").is_dir():
        request, reference = replace(request, source=source / "input"), source / "clear"
    if reference:
        pairs = _pairs(request, reference)
        scorers = ((frame, _against_twin(clear, weather)) for frame, clear in pairs)
        return f"their clear twins, on {metrics.channels_for(weather)}", scorers
    if weather == "haze":
        raise DataError(f"{source}: haze stays in a clip's median. Give a clear --reference.")
    score = _against_median(_median(request))
    return "the clip's median", ((frame, score) for frame in requested_frames(request))


def _pairs(request: Request, reference: Path) -> Iterator[tuple[Frame, Pixels]]:
    """Pair pictures by their stems, and other recordings frame for frame."""
    frames = requested_frames(request)
    if kind_of(request.source) == kind_of(reference) == "folder":
        twins = References(reference)
        yield from ((frame, twins.read(frame.name, frame.rgb)) for frame in frames)
        return
    topics = request.topics if kind_of(reference) == "bag" else ()
    clears = requested_frames(replace(request, source=reference, topics=topics))
    for frame, clear in zip_longest(frames, clears):
        if frame is None or clear is None or frame.rgb.shape != clear.rgb.shape:
            raise DataError(f"{reference} differs from {request.source} in length or in size.")
        yield frame, clear.rgb


def _against_twin(clear: Pixels, weather: str) -> Scorer:
    def score(image: Pixels) -> dict[str, float]:
        pair = (
            metrics.in_scored_channels(image, weather),
            metrics.in_scored_channels(clear, weather),
        )
        return {"psnr": metrics.psnr(*pair), "ssim": metrics.ssim(*pair)}

    return score


def _against_median(median: Grey) -> Scorer:
    def score(image: Pixels) -> dict[str, float]:
        error = _detail(_grey(image).astype(np.float32) - median)
        return {"psnr": metrics.psnr(error, np.zeros_like(error))}

    return score


def _median(request: Request) -> Grey:
    """Return the scene that a still camera sees behind whatever falls."""
    source, sizes = request.source, set()

    def read() -> Iterator[Pixels]:
        # Bad frames are named in the second pass.
        for frame in requested_frames(replace(request, on_error=lambda _: None)):
            sizes.add(frame.rgb.shape)
            yield _grey(frame.rgb)

    greys = thin(progress(read(), "reading"), MOST_FRAMES)
    if len(greys) < FEWEST_FRAMES or len(sizes) > 1:
        raise DataError(f"{source}: a median needs {FEWEST_FRAMES} or more frames, of one size.")
    half = len(greys) // 2
    early, late, whole = (
        np.median(part, axis=0).astype(np.float32) for part in (greys[:half], greys[half:], greys)
    )
    stillness = cv2.matchTemplate(_detail(early), _detail(late), cv2.TM_CCOEFF_NORMED).item()
    if stillness < LEAST_STILLNESS:
        raise DataError(
            f"{source}: the camera or the scene moves, so the clip's median is not the scene "
            f"(its halves correlate by {stillness:.2f}). Choose a still stretch with --start and "
            "--end, or give a clear --reference."
        )
    return whole


def _grey(rgb: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))


def _detail(grey: Grey) -> Grey:
    return np.asarray(grey - cv2.GaussianBlur(grey, (0, 0), VEIL_SIGMA), np.float32)
