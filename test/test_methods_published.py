"""The published networks have their papers' structure, and their shipped weights help."""

import numpy as np
import pytest
import torch
from skimage import data

from ros_weather_restore import Restorer
from ros_weather_restore.evaluation.metrics import psnr
from ros_weather_restore.networks.published import NETWORKS
from ros_weather_restore.synthesis import add_weather


def picture(height=48, width=64):
    return 0.2 + 0.6 * torch.rand(1, 3, height, width, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("aod_net", 9 + 81 + 450 + 882 + 324),
        ("dehazenet", 1200 + 64 * (9 + 25 + 49) + 1728),
        ("famed_net", 3 * (96 + 1024 + 2048 + 2048 + 384) + 27),
        ("lpnet", sum(27 * n + 19 * n * n + 3 * n for n in (16, 8, 4, 2, 1))),
    ],
)
def test_the_convolutions_have_the_published_sizes(name, weights):
    assert sum(p.numel() for p in NETWORKS[name]().parameters() if p.ndim == 4) == weights


@pytest.mark.parametrize("name", NETWORKS)
def test_every_parameter_gets_a_gradient_at_the_start(name):
    torch.manual_seed(0)
    network = NETWORKS[name]().train()
    network(picture()).square().mean().backward()
    assert [key for key, value in network.named_parameters() if not value.grad.any()] == []


@pytest.mark.parametrize(("name", "layer"), [("aod_net", "conv5"), ("famed_net", "fusion")])
def test_k_of_one_over_t_undoes_white_haze(name, layer):
    network, clear = NETWORKS[name]().eval().requires_grad_(False), picture()
    getattr(network, layer).weight.zero_()
    getattr(network, layer).bias.fill_(1 / 0.4)
    torch.testing.assert_close(network(0.4 * clear + 0.6), clear, atol=5e-3, rtol=0)


@pytest.mark.parametrize(("bias", "bound"), [(1e3, 1), (-1e3, 0)])
def test_dehazenet_bounds_t_on_both_sides(bias, bound):
    network = NETWORKS["dehazenet"]().requires_grad_(False)
    network.regression.bias.fill_(bias)
    assert (network.transmission(picture()) == bound).all()


@pytest.mark.parametrize("size", [(1, 1), (33, 47), (64, 64)])
def test_lpnet_without_residuals_rebuilds_its_input_from_the_pyramid(size):
    network = NETWORKS["lpnet"]().requires_grad_(False)
    for level in network.levels:
        level.residual.weight.zero_()
    torch.testing.assert_close(network(picture(*size)), picture(*size))


@pytest.mark.parametrize("name", NETWORKS)
def test_the_shipped_weights_improve_on_the_input(name):
    clear, kind = data.chelsea(), "rain" if name == "lpnet" else "haze"
    transmission = np.linspace(0.4, 0.8, len(clear))[:, None, None]
    spoiled = (clear * transmission + 230 * (1 - transmission)).astype(np.uint8)
    if kind == "rain":
        spoiled = add_weather(clear, "rain", 0.5, 0)
    restorer = Restorer(backend="cpu", build_engines=False, **{f"{kind}_method": name})
    assert psnr(restorer.run_stage(kind, spoiled), clear) > psnr(spoiled, clear) + 0.5
