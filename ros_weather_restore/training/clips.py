"""The stream networks' examples: a few frames in a row, under rain or snow that falls."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.synthesis import camera
from ros_weather_restore.synthesis.draws import Draws
from ros_weather_restore.synthesis.motion import Shot, film, window
from ros_weather_restore.synthesis.occluders import occlude
from ros_weather_restore.synthesis.particles import add_rain, add_snow
from ros_weather_restore.training.dataset import CANVAS, Dataset

SIZE = (128, 128)
PHOTO = (192, 192)


class Clips(NamedTuple):
    """Frames (N, 3, *SIZE) in [0, 1] with and without their particles, and those particles."""

    inputs: list[Tensor]
    targets: list[Tensor]
    layers: list[Tensor]
    shot: Shot
    noise: Tensor


def clips(
    dataset: Dataset, frames: int, speed: Tensor, busy: Tensor, amount: Tensor, rainy: int
) -> Clips:
    """Film clear photos; the first `rainy` get rain, and the rest snow, by `amount`."""
    draw = Draws(len(speed), dataset.device)
    shot = film(_scenes(dataset, draw), SIZE, frames, speed, busy)
    snowy = (torch.arange(draw.count, device=draw.device) >= rainy).view(-1, 1, 1, 1)
    layers = [amount * each for each in _falling(dataset, draw, frames, rainy, snowy)]
    # A streak adds its light, or replaces the scene behind it; a flake always does that.
    hiding = torch.where(snowy, 1, draw.uniform(-1, 1.5).clamp(0, 1))
    light = (1 + draw.normal(0.03, 3) * draw.chance(0.3)) * (
        1 - hiding * draw.uniform(-0.3, 0.4).relu()
    )
    # At dusk or under a lamp, particles have the colour of the light.
    colour = shot.frames[0].mean((2, 3), keepdim=True) + 0.05
    tinted = draw.uniform(0, 1) * draw.chance(0.25)
    light = light * (colour / colour.amax(1, keepdim=True)) ** tinted
    overlays = dataset.overlays(CANVAS).crops(draw.count, SIZE) * draw.chance(0.3)
    noise, jpeg = draw.log_uniform(0.001, 0.02) * draw.chance(0.45), draw.some(0.45)
    step = draw.log_uniform(1.5, 12)[jpeg] / 255

    def recorded(picture: Tensor, grain: Tensor) -> Tensor:
        picture = (occlude(picture, overlays) + grain).clamp(0, 1)
        picture = picture.index_copy(0, jpeg, camera.jpeg(picture[jpeg], step).clamp(0, 1))
        return (255 * picture).round() / 255

    # Particles too far off to tell apart make the picture shimmer.
    shimmer = amount.sqrt() * draw.log_uniform(0.002, 0.02) * draw.chance(0.35)
    # In clear air the target has all of the input's noise, so that such a frame is left as it is.
    noise_left = torch.where(amount > 0, 0.5, 1)

    made = Clips([], [], layers, shot, noise)
    for scene, layer, mask in zip(shot.frames, layers, shot.masks, strict=True):
        speckle = torch.randn_like(scene)
        grain = noise * speckle.lerp(speckle[:, :1], 0.6)
        far = F.interpolate(speckle[:, :1, : SIZE[0] // 5, : SIZE[1] // 2], SIZE, mode="bilinear")
        spoiled = scene + layer * (light - hiding * scene).clamp(-0.1) + shimmer * far * ~snowy
        made.inputs.append(recorded(spoiled, grain))
        made.targets.append(recorded(scene, noise_left * grain))
        torch.maximum(mask, 0.3 * overlays[:, 3:], out=mask)
    return made


def _scenes(dataset: Dataset, draw: Draws) -> Tensor:
    """Draw parts of photos: sharp or soft, and some pale with fog or dim."""
    photo = dataset.details.crops(draw.count, PHOTO)[:, :3]
    photo = camera.vary_scene(camera.refocus(photo, 0.45, -1.5, 1), 0.8)
    contrast = torch.where(draw.chance(0.2), draw.uniform(0.15, 0.9), 1)
    photo = torch.lerp(draw.uniform(0.4, 0.85), photo, contrast)
    return photo * torch.where(draw.chance(0.15), draw.uniform(0.15, 0.7), 1)


def _falling(dataset: Dataset, draw: Draws, frames: int, rainy: int, snowy: Tensor) -> list[Tensor]:
    """Return each frame's particles. Rain is new in every frame, and slow flakes are seen again."""
    blank = torch.zeros(draw.count, 1, PHOTO[0], frames * SIZE[1], device=draw.device)
    whole = torch.ones_like(blank[:, :, :1, :1])
    strip = torch.cat(
        [
            add_rain(blank[:rainy], dataset.streaks, whole[:rainy], 0.2)[1],
            add_snow(blank[rainy:], dataset.flakes, whole[rainy:])[1],
        ]
    )
    # What covers everything is a veil, and that is the dehazer's work.
    veil = F.avg_pool2d(strip, 16).amin((2, 3), keepdim=True)
    strip = (strip - veil).relu()
    # A short exposure shows flakes as solid, with sharp edges.
    solid = draw.log_uniform(1.3, 3.5) * (strip - draw.uniform(0, 0.12)).relu()
    strip = torch.where(snowy & draw.chance(0.35), solid.clamp(max=1), strip)
    # Gusts, and weather so light that its particles are few.
    size = (strip.shape[2], strip.shape[3])
    gusts = (3 * draw.field(size, 5)).sigmoid()
    sparse = (8 * (draw.field(size, 20) - draw.uniform(0.2, 1.4))).sigmoid()
    strip = strip * torch.where(draw.chance(0.15), gusts, torch.where(draw.chance(0.35), sparse, 1))
    slow = snowy & draw.chance(0.55)
    right = torch.where(slow, draw.normal(6), SIZE[1])
    down = torch.where(slow, -draw.log_uniform(3, 24), 0)
    step = torch.cat([right, down], 1).round()
    return [window(strip, (k - frames // 2) * step, SIZE, "nearest") for k in range(frames)]
