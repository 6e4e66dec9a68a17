"""Rain and snow on a stream: the last output, aligned to this frame, shows what is hidden.

Frames are (H, W, 3) or (N, H, W, 3) in 0..255, with sides that are multiples of 16. Each step is
a module, so that the CPU can give each the engine that suits it; a GPU compiles them as one.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ros_weather_restore.imaging.alignment import MeshFlow, warp
from ros_weather_restore.imaging.priors import luminance
from ros_weather_restore.imaging.resizing import view_of
from ros_weather_restore.networks.base import Graph, Residual, UNet, zeroed
from ros_weather_restore.networks.restraint import BlockChange, Undo, shares_to_keep

TRACKED = (192, 256)
# The side of the pixel block that becomes one position.
BLOCK = 4
# The UNet's levels. The fast tier is as large as 30 Hz at 720p allows on two cores.
LEVELS = {
    "fast": ((24, 0, 0), (32, 1, 0), (48, 1, 0)),
    "quality": ((48, 1, 1), (64, 1, 1), (64, 1, 0)),
}
CUES, CONTROLS = 4, 3
# Aligned frames that differ by this many grey levels, on average, are on two sides of a cut.
CUT = 28.0
# Some of the frame always gets through, so the recurrence cannot run away.
MOST_SHARE = 0.98
# These bring the network's inputs and outputs to about 1.
GREY_SCALE, CHANGE_SCALE, CHANGE_KNEE, LOGIT_SCALE, OFFSET_SCALE = 1 / 64, 1 / 3, 4.0, 4.0, 16.0


def _planar(frames: Tensor) -> Tensor:
    return frames.reshape(-1, *frames.shape[-3:]).permute(0, 3, 1, 2).float()


def compressed(change: Tensor) -> Tensor:
    """Bring faint rain and bright flakes, a few grey levels and hundreds, into one range."""
    return CHANGE_SCALE * change / (change.abs() + CHANGE_KNEE).sqrt()


def _expanded(cue: Tensor) -> Tensor:
    """Undo `compressed`."""
    scaled = cue / CHANGE_SCALE
    return scaled * (scaled.abs() + (scaled.square() + 4 * CHANGE_KNEE).sqrt()) / 2


class Aligner(Graph):
    """Views (*TRACKED, 3) of the frame and the last output to motion (1, 3, h, w).

    The first two channels are the flow. The third is 1 everywhere, or 0 after a cut.
    """

    fixed_size = True

    def __init__(self) -> None:
        super().__init__()
        self.flow = MeshFlow(TRACKED)

    def forward(self, view: Tensor, last_view: Tensor) -> Tensor:
        new, old = luminance(_planar(view)), luminance(_planar(last_view))
        flow = self.flow(old, new)
        error = warp(F.avg_pool2d(old, 4), flow) - F.avg_pool2d(new, 4)
        same_scene = (CUT - error.abs().mean((2, 3), keepdim=True)).clamp(0, 1)
        return torch.cat([flow, same_scene + torch.zeros_like(flow[:, :1])], 1)


class Warp(Graph):
    """Gives the last output as this frame's camera sees it; after a cut, the frame itself."""

    any_size = returns_frame = True

    def forward(self, frame: Tensor, last: Tensor, motion: Tensor) -> Tensor:
        new, same_scene = _planar(frame), motion[:, 2:, :1, :1]
        # What the stage keeps is warped again in every frame, and bilinear warps would smear it.
        moved = warp(_planar(last), motion[:, :2], "bicubic").clamp(0, 255)
        previous = new + same_scene * (moved - new)
        return previous.permute(0, 2, 3, 1).reshape(frame.shape)


class Cues(Graph):
    """What the network sees of each pixel, (N, H, W, CUES)."""

    any_size = True

    def forward(self, frame: Tensor, previous: Tensor, last: Tensor) -> Tensor:
        new = _planar(frame)
        grey, change = luminance(new), _planar(previous) - new
        red, green, blue = change[:, 0:1], change[:, 1:2], change[:, 2:3]
        cues = [
            GREY_SCALE * grey - 2,
            compressed(luminance(change)),
            # A particle has no colour, and text on the screen stays where it was.
            compressed((red - green).abs() + (blue - green).abs()),
            compressed((luminance(_planar(last)) - grey).abs()),
        ]
        return torch.cat(cues, 1).permute(0, 2, 3, 1)


class StreamNetwork(Graph):
    """Cues to controls, (N, H / BLOCK, W / BLOCK, CONTROLS BLOCK²): by row, control and column."""

    bears_bfloat16 = True

    def __init__(self, tier: str) -> None:
        super().__init__()
        width = LEVELS[tier][0][0]
        # The stem strides over the cues as they lie in memory, which saves moving them.
        self.stem = nn.Conv2d(BLOCK * CUES, width, (BLOCK, 1), (BLOCK, 1))
        self.body = nn.Sequential(Residual(width, 3, 1), UNet(LEVELS[tier]), Residual(width, 1, 1))
        self.head = zeroed(nn.Conv2d(width, CONTROLS * BLOCK**2, 1))

    def forward(self, cues: Tensor) -> Tensor:
        rows = cues.reshape(cues.shape[0], cues.shape[1], -1, BLOCK * CUES).permute(0, 3, 1, 2)
        return self.head(self.body(self.stem(rows.to(self.dtype)))).permute(0, 2, 3, 1).float()

    def effect(self, cues: Tensor, controls: Tensor) -> Tensor:
        """Return by how many grey levels the controls change the frame that gave these cues."""
        change = _expanded(cues[..., 1:2]).expand(-1, -1, -1, 3)
        return Blend()(torch.zeros_like(change), change, controls, torch.ones(1))


class Blend(Graph):
    """Gives each pixel a share of the previous picture, and a grey offset.

    The share has one control for where that picture is darker, and one for where it is not.
    """

    any_size = returns_frame = True

    def forward(self, frame: Tensor, previous: Tensor, controls: Tensor, weight: Tensor) -> Tensor:
        new = _planar(frame)
        change = _planar(previous) - new
        by_block = controls.unflatten(3, (BLOCK, CONTROLS, BLOCK))
        maps = by_block.permute(0, 4, 1, 3, 2, 5).flatten(4).flatten(2, 3)
        darker, brighter, offset = maps[:, 0:1], maps[:, 1:2], maps[:, 2:3]
        logit = LOGIT_SCALE * torch.where(luminance(change) < 0, darker, brighter) - 1
        # A sigmoid with no exponential in it.
        share = MOST_SHARE / 2 * (1 + logit / (1 + logit * logit).sqrt())
        restored = new + weight * (share * change + OFFSET_SCALE * offset)
        return restored.permute(0, 2, 3, 1).reshape(frame.shape)


class Steps(NamedTuple):
    """The steps after the alignment: the modules above, or engines that stand for them."""

    warp: Callable[..., Tensor]
    cues: Callable[..., Tensor]
    network: Callable[..., Tensor]
    blend: Callable[..., Tensor]
    block_change: Callable[..., Tensor]
    undo: Callable[..., Tensor]

    def propose(self, frame: Tensor, last: Tensor, motion: Tensor, weight: Tensor) -> Tensor:
        """Restore by `weight` (1,), given the stream's last output and the motion."""
        previous = self.warp(frame, last, motion)
        return self.blend(frame, previous, self.network(self.cues(frame, previous, last)), weight)

    def restrain(self, frame: Tensor, proposed: Tensor, motion: Tensor, kind: str) -> Tensor:
        """Keep as much of one frame's proposal as that kind of weather can account for."""
        shares = shares_to_keep(self.block_change(frame, proposed), motion[:, :2], kind)
        return self.undo(frame, proposed, shares)


class StreamRemover(Graph):
    """The whole stage, for rain or for snow."""

    returns_frame = True

    def __init__(self, tier: str, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.aligner, self.warp, self.cues = Aligner(), Warp(), Cues()
        self.network, self.blend = StreamNetwork(tier), Blend()
        self.block_change, self.undo = BlockChange(), Undo()

    @property
    def steps(self) -> tuple[Graph, ...]:
        """The modules for `Steps`."""
        return self.warp, self.cues, self.network, self.blend, self.block_change, self.undo

    def forward(self, frame: Tensor, last: Tensor, weight: Tensor) -> Tensor:
        motion = self.aligner(view_of(frame, TRACKED), view_of(last, TRACKED))
        steps = Steps(*self.steps)
        return steps.restrain(frame, steps.propose(frame, last, motion, weight), motion, self.kind)


class StreamRemovers(nn.Module):
    """A tier's two removers, which share a weights file."""

    def __init__(self, tier: str) -> None:
        super().__init__()
        self.rain, self.snow = StreamRemover(tier, "rain"), StreamRemover(tier, "snow")

    def of(self, kind: str) -> StreamRemover:
        """Return the remover of rain or of snow."""
        return self.rain if kind == "rain" else self.snow
