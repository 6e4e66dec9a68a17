"""Full-reference scores of an 8-bit picture, and the agreement of two scores."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.system.extras import needs

with needs("evaluation"):
    from scipy.stats import spearmanr
    from skimage import color, metrics

IDENTICAL_DB = 100.0
"""The PSNR of equal pictures, which would otherwise make every mean infinite."""
SSIM_WINDOW = 11


@dataclass(frozen=True)
class Fidelity:
    """How close a picture is to its reference. `ssim` is NaN below 11 pixels a side."""

    psnr: float
    ssim: float
    ciede2000: float

    def cells(self) -> list[str]:
        """Return the three scores as a table shows them."""
        return [f"{self.psnr:.2f}", f"{self.ssim:.3f}", f"{self.ciede2000:.2f}"]

    @classmethod
    def mean(cls, scores: Sequence["Fidelity"]) -> "Fidelity":
        """Average over pictures."""
        return cls(*np.mean([astuple(each) for each in scores], axis=0).tolist())


def psnr(image: NDArray[Any], reference: NDArray[Any]) -> float:
    """Return the peak signal-to-noise ratio in dB."""
    with np.errstate(divide="ignore"):
        decibels = metrics.peak_signal_noise_ratio(reference, image, data_range=255)
    return min(float(decibels), IDENTICAL_DB)


def ssim(image: Pixels, reference: Pixels) -> float:
    """Return SSIM as Wang et al. define it: a Gaussian window and the population covariance."""
    if min(image.shape[:2]) < SSIM_WINDOW:
        return float("nan")
    return float(
        metrics.structural_similarity(
            reference.astype(np.float32),
            image.astype(np.float32),
            data_range=255,
            channel_axis=2,
            gaussian_weights=True,
            sigma=1.5,
            use_sample_covariance=False,
        )
    )


def ciede2000(image: Pixels, reference: Pixels) -> float:
    """Return the mean colour difference; about 1 is just visible."""
    first, second = (color.rgb2lab(each / np.float32(255)) for each in (reference, image))
    return float(color.deltaE_ciede2000(first, second).mean())


def fidelity(image: Pixels, reference: Pixels, weather: str) -> Fidelity:
    """Return all three scores."""
    pair = in_scored_channels(image, weather), in_scored_channels(reference, weather)
    return Fidelity(psnr(*pair), ssim(*pair), ciede2000(image, reference))


def in_scored_channels(image: Pixels, weather: str) -> NDArray[Any]:
    """Return what each field takes PSNR and SSIM on: the Y of BT.601 for rain, else RGB."""
    return color.rgb2ycbcr(image)[..., :1] if weather == "rain" else image


def channels_for(weather: str) -> str:
    """Name what `fidelity` scores PSNR and SSIM on."""
    return "Y of BT.601" if weather == "rain" else "RGB"


def rank_correlation(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Return Spearman's coefficient, or None where the values cannot be ranked."""
    if len(first) < 3 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return None
    return float(spearmanr(first, second)[0])
