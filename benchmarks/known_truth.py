"""Checks that need a known truth: the diagnostics, mixed weather, and small targets."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np

from ros_weather_restore.evaluation.metrics import psnr, rank_correlation
from ros_weather_restore.evaluation.pairs import GAUGE_OF
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.imaging.resizing import scaled
from ros_weather_restore.restorer import Restorer
from ros_weather_restore.synthesis import add_weather

TARGET_SIZES = (3, 4, 6, 8, 12, 16, 24, 32)
# Each look's colour, and its width as a share of its height.
TARGET_LOOKS = {
    "white": ((250, 250, 250), 1.0),
    "grey": ((170, 170, 170), 1.0),
    "orange": ((255, 120, 20), 1.0),
    "thin, upright": ((235, 235, 235), 0.25),
}
TARGET_SPACING = 120
# A target fainter than this, in grey levels, cannot be seen to begin with.
VISIBLE = 20


def gauge_scores(scenes: Sequence[Pixels], kind: str, restorer: Restorer) -> tuple[float, float]:
    """Return a diagnostic's Spearman against strength, and its mean gap from 480p to 1080p."""
    strengths = np.random.default_rng(0).uniform(0.05, 0.85, len(scenes)).tolist()
    readings, gaps = [], []

    def reading(rgb: Pixels) -> float:
        return getattr(restorer(rgb, restore=False).weather, GAUGE_OF[kind])

    for seed, (scene, strength) in enumerate(zip(scenes, strengths, strict=True)):
        readings.append(reading(add_weather(scene, kind, strength, seed)))
        large = add_weather(scaled(scene, 1080 / min(scene.shape[:2])), kind, strength, seed)
        gaps.append(abs(reading(large) - reading(scaled(large, 480 / 1080))))
    return rank_correlation(readings, strengths) or 0.0, float(np.mean(gaps))


def mixed_scores(scenes: Sequence[Pixels], kind: str, restorer: Restorer) -> dict[str, float]:
    """Return the mean PSNR under moderate haze with rain or snow, by what restores it."""
    scores = defaultdict(list)
    for seed, scene in enumerate(scenes):
        spoiled = add_weather(add_weather(scene, "haze", 0.5, seed), kind, 0.5, seed)
        outputs = {"untouched": spoiled, "particles": restorer.run_stage(kind, spoiled)}
        outputs["haze"] = restorer.run_stage("haze", spoiled)
        outputs["auto"] = restorer(spoiled).image
        for name, output in outputs.items():
            scores[name].append(psnr(output, scene))
    return {name: float(np.mean(each)) for name, each in scores.items()}


def targets_kept(
    scenes: Sequence[Pixels], kind: str, restorer: Restorer
) -> dict[tuple[str, int], list[bool]]:
    """Paste targets, run one stage, and say of each whether it kept 90% of its contrast."""
    rng = np.random.default_rng(0)
    designs = list(product(TARGET_LOOKS, TARGET_SIZES))
    kept = defaultdict(list)
    for scene in scenes:
        pasted, placed = scene.copy(), []
        cells = (range(40, side - 80, TARGET_SPACING) for side in scene.shape[:2])
        for corner in product(*cells):
            look, size = designs[rng.integers(len(designs))]
            colour, slimness = TARGET_LOOKS[look]
            top, left = corner + rng.integers(0, 32, 2)
            box = (top, left, size, max(2, round(size * slimness)))
            cv2.rectangle(pasted, (left, top, box[3], size), colour, -1)
            placed.append(((look, size), box))
        restored = restorer.run_stage(kind, pasted)
        for design, box in placed:
            if (before := contrast(pasted, *box)) >= VISIBLE:
                kept[design].append(contrast(restored, *box) >= 0.9 * before)
    return kept


def contrast(picture: Pixels, top: int, left: int, height: int, width: int) -> float:
    """Return the RMS colour difference between a box and the 4 pixels around it."""
    outer = picture[top - 4 : top + height + 4, left - 4 : left + width + 4].astype(float)
    inside = np.pad(np.ones((height, width), bool), 4)
    return float(np.sqrt(np.mean((outer[inside].mean(0) - outer[~inside].mean(0)) ** 2)))
