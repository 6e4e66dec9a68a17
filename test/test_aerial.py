"""What a drone sees, with the shipped weights. No picture here is made by the training's code."""

import cv2
import numpy as np
import pytest
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

from ros_weather_restore import Restorer
from ros_weather_restore.messages import preview
from ros_weather_restore.result import Result
from ros_weather_restore.synthesis.scenes import clip

(TOWN,) = clip("clear")
(REAL_HAZE,) = clip("haze")
ROWS, COLUMNS = np.mgrid[0:1:480j, 0:1:640j]


@pytest.fixture(scope="module")
def restorer():
    return Restorer(backend="cpu")


def veiled(rgb, t, airlight=215):
    t = np.asarray(t)[..., None]
    return (rgb * t + airlight * (1 - t)).round().astype(np.uint8)


def cloud(hidden, seed):
    """Return t, which is below 0.1 over a share `hidden` of the frame."""
    rng = np.random.default_rng(seed)
    waves = [(k, *rng.normal(0, k, 2), rng.uniform(0, 7)) for k in np.geomspace(4, 40, 24)]
    height = sum(np.sin(a * ROWS + b * COLUMNS + phase) / k for k, a, b, phase in waves)
    return np.clip(0.1 - 8 * (height - np.quantile(height, 1 - hidden)), 0, 1)


def fixed_to_the_camera(name):
    mask = np.zeros(ROWS.shape, np.uint8)
    if name == "letterbox":
        mask[:60] = mask[-60:] = 1
    if name == "fisheye":
        mask[np.hypot(640 * (COLUMNS - 0.5), 480 * (ROWS - 0.5)) > 320] = 1
    if name == "propellers":
        cv2.fillPoly(
            mask, np.array([[(0, 20), (220, 90), (0, 75)], [(640, 0), (430, 70), (640, 60)]]), 1
        )
    if name == "text":
        cv2.putText(mask, "ALT 84 m  SPD 12", (20, 450), cv2.FONT_HERSHEY_DUPLEX, 1, 1, 5)
    if name == "corner":
        mask[-48:, -64:] = 1
    return mask > 0


@pytest.mark.parametrize("name", ["letterbox", "fisheye", "propellers", "text", "corner"])
def test_things_fixed_to_the_camera_do_not_switch_the_dehazer_off(restorer, name):
    hazy, mask = veiled(TOWN, 0.6 - 0.25 * (1 - ROWS)), fixed_to_the_camera(name)

    def gain(frame):
        return psnr(TOWN[~mask], restorer(frame).image[~mask]) - psnr(TOWN[~mask], hazy[~mask])

    assert gain(hazy * ~mask[..., None]) > max(0.8 * gain(hazy), 5)
    assert restorer(REAL_HAZE * ~mask[..., None]).applied == ("haze",)
    clear = restorer(TOWN * ~mask[..., None])
    assert clear.applied == ()
    assert clear.weather.visibility > 0.85


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("hidden", [0.25, 0.5, 0.75])
def test_cloud_is_measured_and_its_gaps_are_still_restored(restorer, hidden, seed):
    t = 0.7 * cloud(hidden, seed)
    result = restorer(veiled(TOWN, t))
    assert result.weather.visibility == pytest.approx((t > 0.1).mean(), abs=0.15)
    assert result.weather.haze_density == pytest.approx(1 - t.mean(), abs=0.17)
    assert (result.weather.label, result.usable, result.applied) == ("haze", True, ("haze",))


@pytest.mark.parametrize("photo", [data.rocket(), veiled(TOWN, 0.5)], ids=["sky", "thin veil"])
def test_a_clear_sky_and_a_thin_veil_hide_nothing(restorer, photo):
    assert restorer(photo).weather.visibility > 0.85


def test_dim_fog_has_the_density_of_bright_fog(restorer):
    weather = restorer(veiled(TOWN, 0.4) // 4).weather
    assert weather.label == "haze"
    assert weather.haze_density == pytest.approx(0.6, abs=0.17)


BLIND = {
    "out of focus": cv2.GaussianBlur(TOWN, (0, 0), 7),
    "fogged lens": veiled(cv2.blur(TOWN, (25, 25)), 0.5),
    "3% transmission": veiled(TOWN, 0.03),
    "night": TOWN // 30,
}


@pytest.mark.parametrize("name", BLIND)
def test_a_frame_that_shows_nothing_is_unusable_and_never_clear(restorer, name):
    result = restorer(BLIND[name])
    assert (result.usable, result.weather.visibility, result.applied) == (False, 0, ())
    assert result.weather.label != "clear"


@pytest.mark.parametrize("width", [40, 96, 160, 320, 3840])
def test_a_sharp_frame_of_any_size_is_usable(restorer, width):
    frame = cv2.resize(data.coffee(), (width, width * 2 // 3), interpolation=cv2.INTER_AREA)
    assert restorer(frame).weather.visibility > 0.85


def test_bypass_measures_nothing_and_says_so():
    result = Restorer(bypass=True, build_engines=False)(TOWN)
    assert (result.weather.label, result.weather.visibility, result.usable) == ("unknown", 0, False)


def test_the_preview_shows_visibility_and_no_percentage(restorer, monkeypatch):
    written = []
    monkeypatch.setattr(cv2, "putText", lambda canvas, text, *rest: written.append(text))
    result = restorer(REAL_HAZE)
    preview.draw(REAL_HAZE, result, 12)
    assert f"visibility {result.weather.visibility:.2f}" in written
    preview.draw(TOWN, Result.unmeasured(TOWN, "bypass"), 12)
    assert {"HAZE", "UNKNOWN", "visibility ?"} <= set(written)
    assert "%" not in "".join(written)
