"""Each method does what defines it, on scenes whose answer is known."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ros_weather_restore import Restorer
from ros_weather_restore.backends import open_backend
from ros_weather_restore.errors import SettingsError
from ros_weather_restore.networks.published import NETWORKS
from ros_weather_restore.stages import methods
from ros_weather_restore.stages.methods import gamma_prior, haze_lines, tarel
from ros_weather_restore.stages.methods.network import as_picture

KIND_OF = {name: kind for kind, names in methods.NAMES.items() for name in names}
AIRLIGHT = np.array([0.86, 0.88, 0.92])
SKY = 40


@pytest.fixture(scope="module")
def stages():
    backend = open_backend("cpu", may_build=False)
    yield {name: methods.build(kind, name, backend) for name, kind in KIND_OF.items()}
    backend.close()


def run(stage, rgb, weight=1.0):
    frame = torch.from_numpy(rgb.copy())
    output = stage.run(frame, None, np.inf, weight)[0].numpy()
    assert np.array_equal(frame.numpy(), rgb), "the stage wrote to its input"
    return output


def as_bytes(picture):
    return np.rint(255 * np.clip(picture, 0, 1)).astype(np.uint8)


def grey(plane):
    return np.repeat(as_bytes(plane)[..., None], 3, axis=2)


def error(first, second):
    return np.abs(first.astype(float) - second).mean()


def mosaic(cell=3, size=(240, 300)):
    """A scene of a dozen colours, each with one black channel."""
    rng = np.random.default_rng(0)
    palette = rng.uniform(0.2, 0.8, (12, 3)) * (1 - np.eye(3)[np.arange(12) % 3])
    cells = rng.integers(12, size=(size[0] // cell, size[1] // cell))
    return palette[cells].repeat(cell, 0).repeat(cell, 1)


def veiled(scene, transmission):
    """Apply Koschmieder's law, under a band of sky that shows the airlight."""
    t = np.broadcast_to(transmission, scene.shape[:2]).copy()[..., None]
    t[:SKY] = 0
    return as_bytes(scene * t + AIRLIGHT * (1 - t))


def picture_of(rgb):
    return as_picture(torch.from_numpy(rgb))


def prior_of(stage, rgb):
    picture = picture_of(rgb)
    rough = stage.prior(picture, stage.airlight(picture))[0, 0].numpy()
    return cv2.resize(rough, rgb.shape[1::-1])


@pytest.mark.parametrize("name", KIND_OF)
def test_tiny_odd_black_white_and_grey_frames(stages, name):
    rng = np.random.default_rng(0)
    for size in [(1, 1), (1, 9), (2, 2), (700, 1), (37, 53)]:
        noise = rng.integers(256, size=(*size, 3), dtype=np.uint8)
        monochrome = noise[..., :1].repeat(3, axis=2)
        for rgb in (noise, monochrome, *(np.full_like(noise, level) for level in (0, 128, 255))):
            output = run(stages[name], rgb)
            assert (output.shape, output.dtype) == (rgb.shape, np.uint8)


@pytest.mark.parametrize("name", [name for name in KIND_OF if name not in NETWORKS])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_flat_frame_stays_as_it_is(stages, name, level):
    flat = np.full((40, 60, 3), level, np.uint8)
    assert np.abs(run(stages[name], flat).astype(int) - level).max() <= 1


@pytest.mark.parametrize("name", KIND_OF)
def test_weight_blends_from_the_input(stages, name):
    hazy = veiled(mosaic(size=(60, 81)), 0.6)
    assert np.array_equal(run(stages[name], hazy, 0.0), hazy)
    halfway = (run(stages[name], hazy).astype(float) + hazy) / 2
    assert np.abs(run(stages[name], hazy, 0.5) - halfway).max() <= 1


def test_he_makes_the_histogram_of_lightness_uniform(stages):
    dull = grey(np.random.default_rng(0).normal(0.6, 0.08, (120, 160)))
    lightness = cv2.cvtColor(run(stages["he"], dull), cv2.COLOR_RGB2LAB)[..., 0]
    assert np.percentile(lightness, [10, 25, 50, 75, 90]) == pytest.approx(
        [25.5, 64, 127.5, 191, 229.5], abs=5
    )


def test_ahe_equalises_each_region_and_clahe_limits_the_gain(stages):
    texture = np.random.default_rng(0).normal(0, 0.02, (256, 256))
    dull = grey(texture + np.where(np.arange(256) < 128, 0.3, 0.7))
    for side in (np.s_[:, :64], np.s_[:, -64:]):
        assert run(stages["ahe"], dull)[side].std() > 65  # A uniform spread has 74.
        # Each bin is clipped at twice the mean, and gets at most one mean back from the excess.
        assert 2 < run(stages["clahe"], dull)[side].std() / dull[side].std() < 3.2


def test_homomorphic_filter_weakens_lighting_and_strengthens_texture(stages):
    rows, columns = np.indices((120, 600))
    lighting, texture = np.cos(np.pi * columns / 600), (-1.0) ** (rows + columns)
    output = run(stages["homomorphic"], grey(0.3 * np.exp(0.5 * lighting + 0.1 * texture)))
    level = np.log(output[..., 0].astype(float))
    assert (level * lighting).sum() / (lighting**2).sum() == pytest.approx(0.5 * 0.75, rel=0.08)
    assert (level * texture).mean() == pytest.approx(0.1 * 1.5, rel=0.05)


@pytest.mark.parametrize("name", ["ssr", "msr"])
def test_retinex_discounts_the_colour_of_the_light(stages, name):
    scene = 0.2 + mosaic()
    white, orange = as_bytes(scene), as_bytes(scene * [1, 0.7, 0.4])
    assert error(white, orange) > 30
    assert error(run(stages[name], white), run(stages[name], orange)) < 2


def test_msr_evens_out_a_shadow_that_is_too_narrow_for_ssr(stages):
    shadow = 1 - 0.6 * np.exp(-(((np.arange(300) - 150) / 15) ** 2))
    shaded = as_bytes((0.2 + mosaic()) * shadow[:, None])

    def depth(name):
        output = run(stages[name], shaded).astype(float)
        return (output[:, :60].mean() - output[:, 145:155].mean()) / output[:, :60].std()

    assert depth("msr") < 0.9 * depth("ssr")


def test_laplace_overshoots_a_step_by_its_height_and_leaves_a_ramp(stages):
    step = np.array([100, 100, 100, 120, 120, 120], np.uint8)[None, :, None].repeat(3, 2)
    assert run(stages["laplace"], step)[0, :, 0].tolist() == [100, 100, 80, 140, 120, 120]
    ramp = np.arange(0, 250, 10, dtype=np.uint8)[None, :, None].repeat(3, 2)
    assert np.array_equal(run(stages["laplace"], ramp)[:, 1:-1], ramp[:, 1:-1])


@pytest.mark.parametrize("transmission", [0.3, 0.55, 0.8])
@pytest.mark.parametrize(("name", "removed"), [("dcp", 0.95), ("ddap", 31 / 32)])
def test_dark_priors_recover_a_known_transmission(stages, name, removed, transmission):
    stage, frame = stages[name], torch.from_numpy(veiled(mosaic(cell=30), transmission))
    found = stage.transmission(stage.estimate(frame))[40:].median()
    assert found == pytest.approx(1 - removed * (1 - transmission), abs=0.03)


def test_cap_reads_depth_from_brightness_and_saturation(stages):
    # Brightness 0.8 and saturation 0.25 give 0.1218 + 0.7678 - 0.1951 in Zhu's model.
    scene = np.full((100, 300, 3), (204, 170, 153), np.uint8)
    scene[50:53, 50:53] = 255  # A small white object is not far away.
    assert prior_of(stages["cap"], scene) == pytest.approx(np.exp(-0.6945), abs=1e-3)


def test_gcp_depth_is_the_difference_in_optical_depth_to_the_virtual_picture():
    # Under A = 0.75 a level of 0.51 has t = 0.32; its twin, 0.3 under A = 0.5, has t = 0.4.
    found = gamma_prior.depth_ratio(torch.full((1, 3, 1, 1), 0.51), torch.full((1, 3, 1, 1), 0.75))
    assert found.item() == pytest.approx(np.log(0.4 / 0.32), abs=1e-4)


def test_gcp_removes_more_from_denser_haze(stages):
    thin, dense = (prior_of(stages["gcp"], veiled(mosaic(), t))[SKY:].mean() for t in (0.8, 0.5))
    assert dense < thin - 0.15


def test_haze_lines_recover_a_depth_ramp_from_colours_that_are_not_dark(stages):
    truth = np.linspace(0.2, 1, 240)[:, None].repeat(300, axis=1)
    hazy = veiled(0.15 + 0.6 * mosaic(cell=15), truth)
    found = prior_of(stages["haze_lines"], hazy)
    assert np.abs(found - truth)[SKY + 5 :].mean() < 0.04
    assert np.abs(prior_of(stages["dcp"], hazy) - truth)[SKY + 5 :].mean() > 0.08


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(1, 7), st.integers(1, 7), st.integers(0, 99))
def test_regularised_transmission_is_the_minimum_of_the_papers_energy(height, width, seed):
    generator = torch.Generator().manual_seed(seed)
    rough, trust, *channels = 0.05 + torch.rand(5, height, width, generator=generator)
    picture = torch.stack(channels)
    t = haze_lines.regularise(rough, trust, picture).requires_grad_()
    energy = (trust * (t - rough) ** 2).sum()
    for axis in (-1, -2):
        edges = picture.diff(dim=axis).square().sum(0) + 1e-5
        energy = energy + 0.1 * (t.diff(dim=axis) ** 2 / edges).sum()
    assert torch.autograd.grad(energy, t)[0].abs().max() < 1e-4


def test_tarel_veil_follows_a_step_in_depth_and_ignores_a_small_white_object():
    transmission = np.where(np.arange(300) < 150, 0.8, 0.4)[:, None]
    hazy = as_bytes(mosaic() * transmission + 1 - transmission)
    hazy[100:106, 60:66] = 255
    veil = tarel.atmospheric_veil(hazy)
    assert np.abs(veil - 0.8 * (1 - transmission[:, 0])).max() < 0.01


@pytest.mark.parametrize("name", ["dcp", "cap", "gcp", "haze_lines", "tarel", "ddap"])
def test_a_prior_brings_a_hazy_scene_closer_to_the_truth(stages, name):
    scene = mosaic(cell=15)
    hazy = veiled(scene, np.linspace(0.3, 0.95, 240)[:, None])
    before, after = (error(x[SKY:], 255 * scene[SKY:]) for x in (hazy, run(stages[name], hazy)))
    assert after < 0.9 * before


def test_a_stream_smooths_the_airlight_and_not_the_picture(stages):
    stage = stages["dcp"]
    dim, bright = (stage.estimate(torch.full((9, 9, 3), v, dtype=torch.uint8)) for v in (102, 204))
    smoothed = stage.smooth(dim, bright, 0.25)[0, :, 0, 0]
    assert smoothed.tolist() == pytest.approx([0.8] * 3 + [0.5] * 3)


def test_the_restorer_runs_a_method_by_name_on_a_stream():
    hazy = veiled(mosaic(), 0.5)
    restorer = Restorer("haze", backend="cpu", haze_method="DCP", build_engines=False)
    results = [restorer(hazy, stamp=index / 30) for index in range(3)]
    assert results[-1].applied == ("haze",)
    assert error(results[-1].image[120:], 255 * mosaic()[120:]) < 10
    assert np.median(results[-1].transmission) == pytest.approx(0.525, abs=0.08)


@pytest.mark.parametrize(
    ("kind", "name", "hint"),
    [
        ("haze", "clahee", "Did you mean clahe"),
        ("haze", "lpnet", "It is a rain_method"),
        ("snow", "dcp", "It is a haze_method"),
        ("haze", "idgcp", "left out"),
        ("rain", "model.pth", r"or a \.pt2 file"),
    ],
)
def test_a_wrong_name_is_refused_with_a_way_out(kind, name, hint):
    with pytest.raises(SettingsError, match=f"{kind}_method.*{hint}"):
        Restorer(**{f"{kind}_method": name})
