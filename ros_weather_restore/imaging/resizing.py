"""Resize (H, W, 3) pictures: by area when shrinking, and bicubically when enlarging."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ros_weather_restore.imaging.pixels import MAX_SIDE, Pixels


def scaled(rgb: Pixels, scale: float) -> Pixels:
    """Return a copy with both sides times `scale`, each from 1 to MAX_SIDE."""
    height, width = (min(max(round(side * scale), 1), MAX_SIDE) for side in rgb.shape[:2])
    interpolation = cv2.INTER_AREA if scale <= 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(rgb, (width, height), interpolation=interpolation))


def shrunk(rgb: Pixels, long_side: int) -> Pixels:
    """Return a copy with no side over `long_side`."""
    return scaled(rgb, min(long_side / max(rgb.shape[:2]), 1))


def view_of(frame: Tensor, size: tuple[int, int]) -> Tensor:
    """Return an (H, W, 3) frame as floats: sampled at twice `size`, then averaged down."""
    planar = frame.permute(2, 0, 1).unsqueeze(0).float()
    sampled = F.interpolate(planar, (2 * size[0], 2 * size[1]), mode="bilinear")
    return F.avg_pool2d(sampled, 2).squeeze(0).permute(1, 2, 0)


def enlarging(cells: int, side: int) -> Tensor:
    """Return the (cells, side) matrix that stretches a row by linear interpolation."""
    return F.interpolate(torch.eye(cells)[None], side, mode="linear")[0]
