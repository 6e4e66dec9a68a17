"""Muon (Jordan et al., 2024) for the hidden convolutions, and AdamW for the rest.

Muon steps along the nearest orthogonal matrix to the momentum. Rates are tensors, so that a
schedule still acts on a step that was captured as a CUDA graph.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
WEIGHT_DECAY = 0.02
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
NARROWEST_MATRIX = 16
# Pretrained weights move this much more slowly, or they trade what they know for the few photos.
GENTLE_SHARE = 0.2


class Optimiser:
    """Updates `parameters`; with `orthogonal` false, by AdamW alone; `pretrained` ones gently."""

    def __init__(
        self, parameters: Iterable[nn.Parameter], orthogonal: bool, pretrained: list[nn.Parameter]
    ) -> None:
        self._parameters = [each for each in parameters if each.requires_grad]
        gentle = [each for each in pretrained if each.requires_grad]
        alike: dict[torch.Size, list[Tensor]] = defaultdict(list)
        others: list[Tensor] = []
        for each in self._parameters:
            if not any(each is other for other in gentle):
                hidden = orthogonal and each.ndim == 4 and min(each.shape[:2]) >= NARROWEST_MATRIX
                (alike[each.shape] if hidden else others).append(each)
        self._groups = list(alike.values())
        self._momenta = [torch.zeros_like(torch.stack(group).flatten(2)) for group in self._groups]
        self.rate = torch.zeros((), device=others[0].device)
        self._gentle_rate, gpu = torch.zeros_like(self.rate), self.rate.is_cuda
        groups: list[dict[str, Any]] = [
            {"params": gentle, "lr": self._gentle_rate},
            {"params": others},
        ]
        self._adam = torch.optim.AdamW(
            groups, self.rate, (0.9, 0.99), weight_decay=WEIGHT_DECAY, fused=True, capturable=gpu
        )

    def step(self, loss: Tensor) -> None:
        """Take one step down `loss`."""
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = torch.nan_to_num(gradient, 0, 0, 0, out=torch.empty_like(parameter))
        nn.utils.clip_grad_norm_(self._parameters, 1.0)
        torch.mul(self.rate, GENTLE_SHARE, out=self._gentle_rate)
        self._adam.step()
        with torch.no_grad():
            for group, momentum in zip(self._groups, self._momenta, strict=True):
                gradient = torch.stack([p.grad for p in group if p.grad is not None]).flatten(2)
                momentum.lerp_(gradient, 1 - MOMENTUM)
                direction = _orthogonalised(gradient.lerp(momentum, MOMENTUM))
                # This scale gives the step the size of AdamW's, so that one rate serves both.
                direction = direction * (0.2 * max(direction.shape[1:]) ** 0.5)
                weights = torch.stack(group)
                steps = self.rate * (direction.view(weights.shape) + WEIGHT_DECAY * weights)
                for matrix, step in zip(group, steps, strict=True):
                    matrix.sub_(step)

    def state_dict(self) -> dict[str, Any]:
        """Return what `load_state_dict` needs to go on."""
        return {"adam": self._adam.state_dict(), "momenta": self._momenta}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from a checkpoint, which may be from another device."""
        groups = self._adam.state_dict()["param_groups"]
        self._adam.load_state_dict({"state": state["adam"]["state"], "param_groups": groups})
        gentle, others = self._adam.param_groups
        gentle["lr"], others["lr"] = self._gentle_rate, self.rate
        for momentum, saved in zip(self._momenta, state["momenta"], strict=True):
            momentum.copy_(saved)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Bring the singular values of each of (N, rows, columns) near 1."""
    a, b, c = NEWTON_SCHULZ
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
