"""The networks' sizes, and the physics inside the dehazer."""

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from ros_weather_restore.imaging import priors
from ros_weather_restore.networks import dehazer, weights
from ros_weather_restore.networks.particles import ParticleRemover
from ros_weather_restore.networks.veil_maps import MAP_CHANNELS, THUMBNAIL, VeilMaps
from ros_weather_restore.system.paths import shipped


@pytest.mark.parametrize(("tier", "most"), [("fast", 5_000), ("quality", 50_000)])
def test_each_tier_keeps_to_its_multiplications_a_pixel(tier, most):
    with FlopCounterMode(display=False) as counter:
        ParticleRemover(tier)(torch.zeros(64, 64, 3), torch.ones(1))
    assert most / 2 < counter.get_total_flops() / 2 / 64**2 <= most


@pytest.mark.parametrize("tier", ["fast", "quality"])
def test_stored_channels_are_a_blocks_rows_then_columns_then_colours(tier):
    torch.manual_seed(0)
    network = weights.load(ParticleRemover(tier), f"rain_{tier}")
    frames, side = 255 * torch.rand(2, 32, 48, 3), network.block
    blocks = frames.unfold(1, side, side).unfold(2, side, side).permute(0, 4, 5, 3, 1, 2)
    pixels = blocks.flatten(1, 3)
    features = network.body(network.stem((pixels - 128) / 64))
    change = network.gain(features) * (pixels - 128) / 64 + network.offset(features)
    restored = (pixels + 16 * 0.7 * change).view(blocks.shape)
    expected = restored.permute(0, 4, 1, 5, 2, 3).reshape(frames.shape)
    assert (expected - frames).abs().mean() > 0.1
    assert torch.allclose(network(frames, torch.tensor([0.7])), expected, atol=0.01)


def test_the_shipped_weights_stay_under_ten_megabytes():
    assert 0 < sum(file.stat().st_size for file in shipped("models").glob("*.safetensors")) < 1e7


def test_the_quad_tree_takes_the_sky_and_not_a_white_car():
    torch.manual_seed(0)
    picture = 0.5 * torch.rand(1, 3, 96, 128)
    sky = torch.tensor([0.7, 0.75, 0.8])
    picture[..., :40, 60:] = sky[:, None, None]
    picture[..., 70:82, 16:32] = 1
    assert torch.allclose(priors.quad_tree_airlight(picture).flatten(), sky, atol=1e-4)


def test_the_prior_recovers_t_where_the_scene_has_dark_pixels():
    torch.manual_seed(0)
    scene = torch.rand(1, 3, 48, 64)
    scene[:, 2, ::2, ::2] = 0
    airlight = torch.full((1, 3, 1, 1), 0.9)
    found = priors.direct_attenuation_prior(0.4 * scene + 0.6 * airlight, airlight, 2)
    assert torch.allclose(found, torch.tensor(0.4), atol=0.02)


def test_haze_line_averaging_removes_the_noise_from_t():
    torch.manual_seed(0)
    truth = torch.linspace(0.2, 0.9, 64).expand(1, 1, 48, 64)
    airlight, colour = torch.full((1, 3, 1, 1), 0.9), torch.tensor([0.1, 0.5, 0.2])[:, None, None]
    hazy, noisy = torch.lerp(airlight, colour, truth), truth + 0.1 * torch.randn(truth.shape)
    averaged = priors.haze_line_average(hazy, airlight, noisy, priors.sphere_directions(64))
    assert (averaged - truth).abs().max() < 0.01


@pytest.mark.parametrize(("t", "gain"), [(0.5, 2.0), (0.1, 4.0)])
def test_fine_detail_gains_less_than_the_law_gives_where_t_is_small(t, gain):
    maps = VeilMaps(torch.zeros(1, MAP_CHANNELS, *THUMBNAIL))
    maps.applied[:], maps.airlight[:] = t, 0.8
    grain = 0.01 * (-1) ** torch.arange(32.0).expand(1, 3, 32, 32)
    lifted = dehazer.lift_veil(0.78 + grain, maps)
    expected = 0.8 - 0.02 / t + gain * grain
    assert torch.allclose(lifted[..., 1:-1], expected[..., 1:-1], atol=1e-5)


@pytest.mark.parametrize("tier", ["fast", "quality"])
def test_the_particle_removers_compiled_form_equals_its_plain_one(tier):
    remover = weights.load(ParticleRemover(tier), f"rain_{tier}")
    frame = torch.randint(256, (48, 80, 3), generator=torch.Generator().manual_seed(0)).byte()
    plain = remover(frame, torch.tensor([0.75])).clamp(0, 255)
    assert (plain - frame).abs().mean() > 1
    assert (remover.as_bytes(frame, torch.tensor([0.75])) - plain).abs().max() <= 0.51
