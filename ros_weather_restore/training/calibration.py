"""Turn a classifier's logits into probabilities, and choose where each kind of weather fires."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Probabilities are those of flights on which this share of the frames has the weather.
PREVALENCE = 0.25
# The share of clear validation pictures on which haze, rain and snow may each fire. These are
# varied to be hard, by flat curves and dusk, so plain photos give about half as many.
FALSE_ALARMS = (0.04, 0.008, 0.01)
# The pull toward leaving the logits as they are, in pictures. It decides when there are few.
PRIOR_PICTURES = 1


def platt_scaling(logits: Tensor, present: Tensor) -> tuple[float, float]:
    """Return the a and b with which sigmoid(a logit + b) is the probability (Platt, 1999).

    Both arguments are (N,), and `present` is boolean.
    """
    positives, negatives = present.sum().clamp(min=1), (~present).sum().clamp(min=1)
    weights = torch.where(present, PREVALENCE / positives, (1 - PREVALENCE) / negatives)
    change = torch.zeros(2, requires_grad=True)
    search = torch.optim.LBFGS([change], max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        search.zero_grad()
        scaled = change[0].exp() * logits + change[1]
        misfit = F.binary_cross_entropy_with_logits(
            scaled, present.float(), weights, reduction="sum"
        )
        total = misfit + PRIOR_PICTURES / len(logits) * change.square().sum() / 2
        total.backward()
        return total

    search.step(loss)  # It enables gradients for itself.
    return float(change.detach()[0].exp()), float(change.detach()[1])


@torch.no_grad()
def rescale_logit(head: nn.Sequential, output: int, scale: float, offset: float) -> None:
    """Make one output of a head `scale` times what it was, plus `offset`."""
    weight, bias = head[-1].parameters()
    weight[output].mul_(scale)
    bias[output].mul_(scale).add_(offset)


def quiet_thresholds(clear_logits: Tensor) -> Tensor:
    """Return the lowest thresholds (3,) that keep FALSE_ALARMS on clear pictures' logits (N, 3)."""
    pairs = zip(clear_logits.T, FALSE_ALARMS, strict=True)
    return torch.stack([logits.quantile(1 - allowed) for logits, allowed in pairs])
