"""A plausible depth for a photo that has none: things stand on a ground plane, under a sky."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.synthesis.draws import Draws

WORKING_SIDE = 256


def plausible_depth(rgb: Pixels) -> Pixels:
    """Return (H, W) depth, from 0 at the camera to 255 in the sky."""
    scale = WORKING_SIDE / max(rgb.shape[:2])
    size = (max(8, round(rgb.shape[1] * scale)), max(8, round(rgb.shape[0] * scale)))
    small = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
    lab = cv2.cvtColor(cv2.bilateralFilter(small, 7, 25, 3), cv2.COLOR_RGB2LAB).astype(np.float32)
    sky = _sky(lab)

    # A region is as far as the ground where it stands, so carry depth up until an edge is crossed.
    rows = np.arange(size[1], dtype=np.float32)
    horizon = min(0.6, 1.5 * float(sky.mean())) * size[1]
    height = np.clip((size[1] - rows) / (size[1] - horizon), 0, 1)
    ground = 0.3 * height / (1.35 - height)
    edge = np.linalg.norm(np.diff(cv2.GaussianBlur(lab, (0, 0), 1.2), axis=0), axis=2)
    reset = np.clip(edge / 14, 0.1, 1) ** 2
    depth = np.zeros(sky.shape, np.float32)
    for row in range(size[1] - 2, -1, -1):
        depth[row] = depth[row + 1] + reset[row] * (ground[row] - depth[row + 1])
    depth = np.where(sky, 1, _spread(0.7 * depth + 0.3 * ground[:, None], lab))
    return cv2.resize((255 * depth).astype(np.uint8), rgb.shape[1::-1]).astype(np.uint8)


def seen_from_above(photos: Tensor) -> Tensor:
    """Give most of (N, 4, H, W) the depth of flat ground, straight below or at a slant."""
    draw = Draws(len(photos), photos.device)
    rows, _ = draw.axes((photos.shape[2], photos.shape[3]))
    ground = 0.55 - draw.uniform(0, 0.9) * draw.chance(0.6) * rows / photos.shape[2]
    return torch.cat([photos[:, :3], torch.where(draw.chance(0.65), ground, photos[:, 3:])], 1)


def _sky(lab: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Mark what is smooth, bright, white or blue, and joined to the top edge."""
    light, green_red, blue_yellow = lab[..., 0], lab[..., 1] - 128, lab[..., 2] - 128
    rough = cv2.morphologyEx(light, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    pale = (light > 150) & (blue_yellow < 10) & (abs(green_red) < 12)
    blue = (light > 80) & (blue_yellow < -12) & (green_red > -20)
    _, regions = cv2.connectedComponents(((pale | blue) & (rough < 14)).astype(np.uint8))
    names, widths = np.unique(regions[0], return_counts=True)
    joined = np.isin(regions, names[(names > 0) & (widths > 0.04 * lab.shape[1])])
    grown = cv2.dilate(joined.astype(np.uint8), np.ones((5, 5), np.uint8))
    return (grown > 0) & (pale | blue)


def _spread(depth: NDArray[np.floating], lab: NDArray[np.float32]) -> NDArray[np.floating]:
    """Average depth among nearby pixels of a like colour, so that its edges are the photo's."""
    rows, columns = np.indices(depth.shape, np.float32)
    points = np.dstack([lab[..., 0] * 0.5, lab[..., 1:] * 1.5, rows * 0.6, columns * 0.4])
    points = points.reshape(-1, 5)
    seeds = points[:: max(1, len(points) // 60) | 1]
    distance = (points**2).sum(1)[:, None] - 2 * points @ seeds.T + (seeds**2).sum(1)
    member = np.exp((distance.min(1, keepdims=True) - distance) / 200)
    member /= member.sum(1, keepdims=True)
    return (member @ (depth.ravel() @ member / member.sum(0))).reshape(depth.shape)
