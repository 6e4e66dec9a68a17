"""Any picture-to-picture network, in the form that the backends compile."""

from torch import Tensor, nn


def as_picture(frame: Tensor) -> Tensor:
    """Turn (H, W, 3) in 0..255 into (1, 3, H, W) in [0, 1], laid out channels last."""
    return frame.unsqueeze(0).permute(0, 3, 1, 2).float() / 255


def as_frame(picture: Tensor) -> Tensor:
    """Undo `as_picture`, without rounding."""
    return (255 * picture).permute(0, 2, 3, 1).squeeze(0)


class FrameNetwork(nn.Module):
    """Gives a network of pictures the signature that the backends compile."""

    returns_frame = True

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def restore(self, picture: Tensor) -> Tensor:
        """Call the network."""
        return self.network(picture)

    def forward(self, frame: Tensor, weight: Tensor) -> Tensor:
        """Restore (H, W, 3) in 0..255 by `weight` (1,)."""
        picture = as_picture(frame)
        output = self.restore(picture)
        # Clamping alone would hide an infinity from the backend's check.
        nan_if_not_finite = output - output
        restored = output.clamp(0, 1) + nan_if_not_finite
        return as_frame(picture + weight * (restored - picture))
