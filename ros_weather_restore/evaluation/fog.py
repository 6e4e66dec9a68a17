"""A fog density that needs no reference, after FADE. Its values are not on FADE's own scale.

benchmarks/fit_fog_density.py fits its two models.
"""

import functools
import json
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ros_weather_restore.evaluation.fog_features import Floats, fog_features
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.system.paths import shipped

MODELS = "fog_density.json"


@dataclass(frozen=True)
class Gaussian:
    """A multivariate Gaussian over the features of patches."""

    mean: Floats
    covariance: Floats

    @classmethod
    def fit(cls, pictures: Iterable[Pixels]) -> "Gaussian":
        """Fit all the patches of some pictures."""
        features = np.concatenate([fog_features(each).astype(np.float32) for each in pictures])
        return cls(features.mean(axis=0, dtype=np.float64), np.cov(features, rowvar=False))

    def distance(self, other: "Gaussian") -> float:
        """Return the Mahalanobis distance between the means, under the mean covariance."""
        offset = self.mean - other.mean
        shared = (self.covariance + other.covariance) / 2
        return float(np.sqrt(offset @ np.linalg.solve(shared, offset)))


@functools.cache
def _models() -> dict[str, Gaussian]:
    stored = json.loads((shipped("models") / MODELS).read_text())
    return {
        name: Gaussian(np.array(model["mean"]), np.array(model["covariance"]))
        for name, model in stored.items()
    }


def fog_density(rgb: Pixels) -> float:
    """Return how far the picture is from clear photos, over one plus how far from foggy ones."""
    picture, models = Gaussian.fit([rgb]), _models()
    return picture.distance(models["clear"]) / (picture.distance(models["foggy"]) + 1)
