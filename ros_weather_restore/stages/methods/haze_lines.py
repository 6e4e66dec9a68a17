"""Non-local dehazing (Berman, Treibitz and Avidan, CVPR 2016)."""

import torch
from torch import Tensor

from ros_weather_restore.imaging import priors
from ros_weather_restore.imaging.refinement import within
from ros_weather_restore.stages.methods.classical import PAPER_T0, PriorStage

DIRECTIONS = priors.sphere_directions(1000)
LONG_SIDE = 192
"""The size at which the least-squares problem is solved; its cost is the fourth power of this."""
SMOOTHNESS = 0.1
RELIABLE_PIXELS = 50


class HazeLines(PriorStage):
    """Pixels of one true colour lie on a line through A, and the farthest from A has no haze."""

    radius = 8

    def prior(self, hazy: Tensor, airlight: Tensor) -> Tensor:
        picture, colour = within(hazy, LONG_SIDE)[0].cpu(), airlight[0].cpu()
        offsets = (picture - colour).flatten(1).T.contiguous()
        distance = offsets.norm(dim=1)
        # Each pixel's haze line is the direction nearest to its offset from A.
        line = torch.cat([(part @ DIRECTIONS.T).max(1).indices for part in offsets.split(512)])

        def over_line(values: Tensor, how: str) -> Tensor:
            lines = torch.zeros(len(DIRECTIONS))
            return lines.scatter_reduce(0, line, values, how, include_self=False)[line]

        rough = (distance / over_line(distance, "amax").clamp(min=1e-6)).clamp(PAPER_T0)
        lower_bound = 1 - (picture / colour.clamp(min=1 / 255)).amin(
            0
        )  # Any less makes J negative.
        rough = rough.view_as(lower_bound).maximum(lower_bound)

        # A line with few pixels, or with all at one distance, may hold no haze-free pixel.
        spread = over_line((distance - over_line(distance, "mean")) ** 2, "mean").sqrt()
        varied = (3 * (spread / spread.max().clamp(min=1e-6) - 0.1)).clamp(0.003, 1)
        full = (over_line(torch.ones_like(distance), "sum") / RELIABLE_PIXELS).clamp(max=1)
        smooth = regularise(rough, (varied * full).view_as(rough), picture)
        return smooth[None, None].to(hazy.device)


def regularise(rough: Tensor, confidence: Tensor, picture: Tensor) -> Tensor:
    """Return the t (H, W) that is near `rough`, and smooth except across the picture's edges.

    It minimises sum confidence (t - rough)^2 + SMOOTHNESS sum (t(x) - t(y))^2 / |I(x) - I(y)|^2
    over neighbours x and y. The normal equations couple each row only to the next, so block
    elimination solves them exactly.
    """
    if rough.shape[1] > rough.shape[0]:
        return regularise(rough.T, confidence.T, picture.mT).T
    down, across = (
        SMOOTHNESS / (picture.double().diff(dim=axis).square().sum(0) + 1e-5) for axis in (1, 2)
    )
    diagonal, target = confidence.double(), confidence.double() * rough
    diagonal[:-1] += down
    diagonal[1:] += down
    diagonal[:, :-1] += across
    diagonal[:, 1:] += across

    inverses: list[Tensor] = []
    for row, links in enumerate(across):
        block = diagonal[row].diag() - links.diag(1) - links.diag(-1)
        if row:
            block -= down[row - 1].outer(down[row - 1]) * inverses[-1]
            target[row] += down[row - 1] * (inverses[-1] @ target[row - 1])
        inverses.append(torch.cholesky_inverse(torch.linalg.cholesky(block)))
    solution = [inverses[-1] @ target[-1]]
    for row in reversed(range(len(down))):
        solution.append(inverses[row] @ (target[row] + down[row] * solution[-1]))
    return torch.stack(solution[::-1]).float()
