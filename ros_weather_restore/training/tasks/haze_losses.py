"""The dehazer's losses, with a truth and without. Pictures are (N, 3, H, W) in [0, 1]."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ros_weather_restore.imaging.priors import dark_channel, guided_coefficients, luminance
from ros_weather_restore.imaging.tone import low_band
from ros_weather_restore.networks.veil_maps import VeilMaps

# The RMS of `_detail` in a textured region of a clear photo, and the most that fog's is raised.
CLEAR_DETAIL = 0.025
MOST_GAIN = 3.5
SMUDGE_WEIGHT = 9


def paired_loss(output: Tensor, target: Tensor) -> Tensor:
    """Add the paper's dual-scale L1, gradient and extreme-channel losses, and the RMS error."""
    error = output - target
    rms = (error.square().mean((1, 2, 3)) + 1e-5).sqrt().mean()
    dual_scale = error.abs().mean() + F.avg_pool2d(error, 2).abs().mean()
    gradient = error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()
    extreme = (_extreme_channel(output) - _extreme_channel(target)).abs().mean()
    return 0.5 * rms + 0.25 * dual_scale + 0.7 * gradient + 0.1 * extreme


def dark_rims(output: Tensor, target: Tensor, transmission: Tensor) -> Tensor:
    """Return how much too dark the output is where t changes fast, as at the edge of a cloud."""
    cell = output.shape[2] // 24
    coarse = F.avg_pool2d(transmission, cell)
    change = F.max_pool2d(coarse, 3, 1, 1) + F.max_pool2d(-coarse, 3, 1, 1)
    return (change * F.avg_pool2d(luminance(target - output), cell).relu()).mean()


def _extreme_channel(picture: Tensor) -> Tensor:
    """Return how near each neighbourhood comes to black or to white."""
    half = F.avg_pool2d(picture, 2)
    return torch.minimum(dark_channel(half, 2), dark_channel(1 - half, 2))


def unpaired_loss(hazy: Tensor, lifted: Tensor, output: Tensor) -> Tensor:
    """Judge real fog's restoration by priors. `lifted` is `output` before clipping and tone.

    Each prior is a mean over a large region: a local one is met by painting dark blotches.
    """
    before, after = F.avg_pool2d(hazy, 2), F.avg_pool2d(output, 2)
    detail, restored_detail = _detail(before), _detail(after)
    energy = _regions(detail * detail) + 1e-7
    textured = ((energy.sqrt() - 0.002) / 0.003).clamp(0, 1)
    # Where there is something to see, its shadows are dark and its contrast is a clear day's.
    shadows = (textured * (_regions(dark_channel(after, 3)) - 0.15).relu()).mean()
    gain = _regions(detail * restored_detail) / energy
    wanted = (CLEAR_DETAIL / energy.sqrt()).clamp(1, MOST_GAIN)
    contrast = (textured * (1 - gain / wanted).relu()).mean()
    # Detail that is not the input's, amplified, is invented; and in the sky it is all noise.
    invented = (_regions(restored_detail**2) - gain**2 * energy).clamp(min=1e-8).sqrt().mean()
    noise = ((1 - textured) * (gain - 2).relu()).mean()
    clipped = ((0.01 - lifted).relu() + (lifted - 1).relu()).mean()
    brightness, restored = _regions(luminance(before)), _regions(luminance(after))
    least = torch.lerp(0.95 * brightness, (0.8 * brightness).clamp(max=0.36), textured)
    dark = (least - restored).relu().mean()
    tint = (_cast(after) - _cast(before) - 0.003).relu().mean()
    harm = 10 * invented + 0.1 * noise + 3 * clipped + 1.5 * dark + 5 * tint
    return 0.7 * shadows + 0.8 * contrast + harm + SMUDGE_WEIGHT * smudges(before, after)


def smudges(before: Tensor, after: Tensor) -> Tensor:
    """Return how much coarse shading is new: it runs against the input's, or far outgrows it."""
    old, new = (F.avg_pool2d(luminance(picture), 4) for picture in (before, after))
    excess = []
    for axis in (2, 3):
        most, slope = MOST_GAIN * old.diff(dim=axis), new.diff(dim=axis)
        excess.append((slope - slope.clamp(most.clamp(max=0), most.clamp(min=0))).abs().mean())
    return excess[0] + excess[1]


def roughness(maps: VeilMaps) -> Tensor:
    """Return how far the veil is from smooth between the picture's edges: halos and blotches."""
    guide, depth = maps.guide, maps.applied.clamp(min=0.05).log()
    with torch.no_grad():
        slope, intercept = guided_coefficients(guide, depth, 7, 2e-3)
    shear = maps.slope / depth.exp().detach()
    return (depth - slope * guide - intercept).abs().mean() + 0.03 * shear.abs().mean()


def _regions(maps: Tensor) -> Tensor:
    return F.avg_pool2d(maps, 16)


def _detail(picture: Tensor) -> Tensor:
    grey = low_band(luminance(picture))
    return grey - low_band(low_band(low_band(grey)))


def _cast(picture: Tensor) -> Tensor:
    """Return how far from grey each large region is."""
    colour = _regions(picture)
    return (colour - colour.mean(1, keepdim=True)).abs().mean(1)


class Critic(nn.Module):
    """Patch discriminators at half and at quarter size, with least-squares losses."""

    def __init__(self) -> None:
        super().__init__()
        self.scales = nn.ModuleList(
            nn.Sequential(
                nn.AvgPool2d(shrink),
                nn.Conv2d(3, 32, 4, 2, 1),
                nn.LeakyReLU(0.2),
                nn.Conv2d(32, 64, 4, 2, 1),
                nn.LeakyReLU(0.2),
                nn.Conv2d(64, 1, 3),
            )
            for shrink in (2, 4)
        )

    def forward(self, pictures: Tensor, verdict: float) -> Tensor:
        """Return how far the patches' scores are from `verdict`: 1 for clear, 0 for restored."""
        scores = [scale(4 * pictures - 2).float() for scale in self.scales]
        return torch.stack([(score - verdict).square().mean() for score in scores]).mean()

    def losses(self, restored: Tensor, clear: Tensor) -> tuple[Tensor, Tensor]:
        """Return the restorer's loss and the critic's own; each moves only its side."""
        own = self(clear, 1.0) + self(restored.detach(), 0.0)
        fixed = {name: value.detach() for name, value in self.named_parameters()}
        return torch.func.functional_call(self, fixed, (restored, 1.0)), own
