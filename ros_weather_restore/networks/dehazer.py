"""Dual-scale neural augmentation: physics estimates the veil, and a network corrects it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ros_weather_restore.imaging import priors
from ros_weather_restore.imaging.resizing import enlarging
from ros_weather_restore.imaging.tone import low_band, tone_curve
from ros_weather_restore.networks.base import Graph, UNet, zeroed
from ros_weather_restore.networks.local_tone import apply_curves, restored_guide
from ros_weather_restore.networks.veil_maps import MAP_CHANNELS, THUMBNAIL, VeilMaps

# The detail band is amplified as if t were at least this, which keeps sky noise down.
DETAIL_FLOOR = 0.25
# A change of the thumbnail's luminance by this much means that t there is out of date.
MOTION = 0.02
# About how much a picture's mean brightness grows with the log of the tone curve's gain.
TONE_SLOPE = 0.2
# How far the brightness may stray from what one frame alone would get.
JITTER = 6 / 255


class Enlarge(nn.Module):
    """Bilinear upsampling to the thumbnail as two matrix products, which CPUs run far faster."""

    down: Tensor
    across: Tensor

    def __init__(self, factor: int) -> None:
        super().__init__()
        down, across = (enlarging(side // factor, side) for side in THUMBNAIL)
        self.register_buffer("down", down.T.contiguous(), persistent=False)
        self.register_buffer("across", across, persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        return self.down @ (maps @ self.across)


class VeilPrior(nn.Module):
    """The model-based estimate: A (N, 3, 1, 1), and t at half the thumbnail's size."""

    directions: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("directions", priors.sphere_directions(64), persistent=False)

    def forward(self, hazy: Tensor) -> tuple[Tensor, Tensor]:
        half = F.avg_pool2d(hazy, 2)
        airlight = priors.quad_tree_airlight(half)
        rough = priors.direct_attenuation_prior(half, airlight, radius=2)
        return airlight, priors.haze_line_average(half, airlight, rough, self.directions.float())


class VeilEstimator(Graph):
    """Thumbnails (N, *THUMBNAIL, 3) in 0..255 to veil maps. Without `prior`, the network alone."""

    fixed_size = True

    def __init__(self, prior: bool = True) -> None:
        super().__init__()
        self.prior = VeilPrior() if prior else None
        self.stem = nn.Conv2d(3, 16, 4, stride=2, padding=1)
        self.hints = nn.Conv2d(4, 16, 1)
        self.body = UNet(((16, 1, 1), (32, 1, 1), (64, 1, 1), (80, 1, 1)), context=True)
        self.local = zeroed(nn.Conv2d(16, 12, 3, padding=1))
        self.wide = nn.Sequential(nn.Conv2d(16, 48, 1), nn.ReLU(), zeroed(nn.Conv2d(48, 6, 1)))
        self.twofold, self.sixteenfold = Enlarge(2), Enlarge(16)

    def forward(self, thumbnails: Tensor) -> Tensor:
        hazy = thumbnails.permute(0, 3, 1, 2).float() / 255
        if self.prior is None:
            rough = torch.full_like(hazy[:, :1, ::2, ::2], 0.6)
            airlight = torch.full_like(hazy[:, :, :1, :1], 0.8)
        else:
            airlight, rough = self.prior(hazy)
        hints = torch.cat([rough, airlight.expand(-1, -1, *rough.shape[2:])], 1)
        features = self.stem((4 * hazy - 2).to(self.dtype))
        features = self.body(features + self.hints((2 * hints - 1).to(self.dtype)))

        # Flat from here on: CPU runtimes split and join few channels slowly in their own layouts.
        change, kept, slope = (
            F.pixel_shuffle(self.local(features), 2).flatten(1).float().chunk(3, 1)
        )
        wide = self.wide(F.avg_pool2d(features, 8)).float()
        transmission = (4 * self.twofold(rough).flatten(1) - 2 + change).sigmoid()
        applied = transmission + (1 - transmission) * (kept - 3).sigmoid()
        tone = wide[:, 3:].mean((2, 3), keepdim=True).tanh().exp().expand(-1, -1, *wide.shape[2:])
        light = self.sixteenfold(torch.cat([airlight + 0.25 * wide[:, :3], tone], 1))
        maps = [applied, slope * applied, priors.luminance(hazy), light, transmission]
        return torch.cat([each.flatten(1) for each in maps], 1).reshape(
            -1, MAP_CHANNELS, *THUMBNAIL
        )


class VeilSmoother(Graph):
    """Moves the last frame's maps toward this frame's, and at once wherever the scene moved."""

    fixed_size = True

    def __init__(self) -> None:
        super().__init__()
        self.enlarge = Enlarge(2)

    def forward(self, previous: Tensor, current: Tensor, share: Tensor) -> Tensor:
        """Blend two sets of maps by `share` (1,)."""
        old, new = VeilMaps(previous), VeilMaps(current)
        change = F.avg_pool2d((new.guide - old.guide).abs(), 2)
        moved = self.enlarge(F.avg_pool2d(change, 5, 1, 2)) / MOTION
        local = share + (1 - share) * (moved * moved).clamp(max=1)

        def blend(before: Tensor, after: Tensor, by: Tensor) -> Tensor:
            return before + by * (after - before)

        applied, slope = blend(old.applied, new.applied, local), blend(old.slope, new.slope, local)
        airlight, tone = blend(old.airlight, new.airlight, share), blend(old.tone, new.tone, share)
        transmission = blend(old.transmission, new.transmission, local)

        # t that follows the scene also moves the mean brightness, so the tone takes that back.
        was = _brightening(old.guide, old.applied, old.airlight, old.tone)
        gap = _brightening(new.guide, new.applied, new.airlight, new.tone) - was
        # A small gap to this frame's own estimate is mostly its jitter, so that closes slowly.
        gap = gap - gap.clamp(-JITTER, JITTER) + gap.clamp(-JITTER / 6, JITTER / 6)
        excess = _brightening(new.guide, applied, airlight, tone) - (was + share * gap)
        tone = tone * (-excess / TONE_SLOPE).clamp(-0.1, 0.1).exp()
        return torch.cat([applied, slope, new.guide, airlight, tone, transmission], 1)


def _brightening(guide: Tensor, applied: Tensor, airlight: Tensor, tone: Tensor) -> Tensor:
    """Return by how much such maps change their own thumbnail's mean luminance, (N, 1, 1, 1)."""
    return (restored_guide(guide, applied, airlight, tone) - guide).mean((2, 3), keepdim=True)


def lift_veil(hazy: Tensor, maps: VeilMaps) -> Tensor:
    """Restore (N, 3, H, W) in [0, 1] on two levels, before clipping and the tone curve."""
    coarse = torch.cat([maps.slope, maps.applied - maps.slope * maps.guide, maps.airlight], 1)
    fine = F.interpolate(coarse, hazy.shape[2:], mode="bilinear")
    slope, intercept, airlight = fine[:, 0:1], fine[:, 1:2], fine[:, 2:]
    low = low_band(hazy)
    transmission = (slope * priors.luminance(low) + intercept).clamp(max=1)
    detail = (hazy - low) / transmission.clamp(min=DETAIL_FLOOR)
    return priors.remove_veil(low, transmission, airlight) + detail


def expose(lifted: Tensor, maps: VeilMaps) -> Tensor:
    """Clip the output of `lift_veil` to [0, 1], and give it the maps' tone."""
    return tone_curve(lifted.clamp(0, 1), maps.gains)


class VeilRemover(Graph):
    """The one pass over the full frame. backends/cpu/veil_kernel.py is its twin."""

    any_size = returns_frame = True

    def forward(self, frame: Tensor, maps: Tensor, curves: Tensor, weight: Tensor) -> Tensor:
        """Restore (H, W, 3) in 0..255 with veil maps and local tone curves, by `weight` (1,)."""
        hazy = frame.permute(2, 0, 1).unsqueeze(0).contiguous().float() / 255
        named = VeilMaps(maps)
        clear = apply_curves(expose(lift_veil(hazy, named), named), curves)
        return (255 * (hazy + weight * (clear - hazy))).squeeze(0).permute(1, 2, 0)
