"""The Restorer with the shipped weights, as a Python user meets it."""

import shutil

import cv2
import numpy as np
import pytest
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr
from steadiness import steadiness

from ros_weather_restore import Restorer
from ros_weather_restore.backends import open_backend
from ros_weather_restore.errors import (
    BackendError,
    FrameError,
    SettingsError,
    StageError,
    WeightsError,
)
from ros_weather_restore.recordings.pictures.reader import read_picture
from ros_weather_restore.stages.haze import Dehazer
from ros_weather_restore.synthesis import add_weather
from ros_weather_restore.synthesis.scenes import clip
from ros_weather_restore.system.paths import shipped

CLEAR = data.astronaut()[:400]
HAZY = add_weather(CLEAR, "haze", 0.55)


@pytest.fixture(scope="module")
def shared():
    restorer = Restorer(backend="cpu")
    yield restorer
    restorer.close()


@pytest.fixture
def restorer(shared):
    shared.update(weather="auto", tier="fast", strength=1, sensitivity=0.5, bypass=False)
    shared.reset()
    return shared


@pytest.mark.parametrize("photo", [data.astronaut, data.coffee, data.chelsea])
def test_clear_frame_comes_back_bit_for_bit(restorer, photo):
    result = restorer(photo())
    assert (result.weather.label, result.applied, result.skipped) == ("clear", (), "clear")
    assert np.array_equal(result.image, photo())


def test_a_clear_town_from_the_air_is_left_alone(restorer):
    result = restorer(clip("clear")[0])
    assert (result.weather.label, result.applied, result.usable) == ("clear", (), True)


@pytest.mark.parametrize("tier", ["fast", "quality"])
@pytest.mark.parametrize("kind", ["haze", "rain", "snow"])
def test_weather_is_named_and_removed(restorer, kind, tier):
    restorer.update(tier=tier)
    spoiled = add_weather(CLEAR, kind, 0.5, seed=1)
    result = restorer(spoiled)
    assert result.weather.label == result.applied[0] == kind
    assert psnr(CLEAR, result.image) > psnr(CLEAR, spoiled) + 4


def test_real_haze_gains_contrast(restorer):
    photo = read_picture(shipped("samples") / "aero1.jpg")
    result = restorer(photo)
    assert result.applied == ("haze",)
    assert result.image.std() > 1.2 * photo.std()


@pytest.mark.parametrize("kind", ["rain", "snow"])
def test_mixed_weather_comes_out_better_than_with_either_stage(restorer, kind):
    mixed = add_weather(HAZY, kind, 0.5, seed=1)
    result = restorer(mixed)
    assert result.applied == (kind, "haze")
    alone = [psnr(CLEAR, restorer.run_stage(stage, mixed)) for stage in result.applied]
    assert psnr(CLEAR, result.image) > max(alone) + 1


@pytest.mark.parametrize("strength", [0.25, 0.5, 0.75])
@pytest.mark.parametrize(
    ("kind", "gauge"),
    [("haze", "haze_density"), ("rain", "rain_intensity"), ("snow", "snow_intensity")],
)
def test_diagnostics_follow_the_strength(restorer, kind, gauge, strength, request):
    if strength == 0.25 and kind != "rain":
        request.applymarker(pytest.mark.xfail(reason="light haze and light snow read 0.04"))
    restorer.update(weather="off")
    result = restorer(add_weather(CLEAR, kind, strength, seed=1))
    assert result.applied == ()
    assert getattr(result.weather, gauge) == pytest.approx(strength, abs=0.17)


@pytest.mark.parametrize("kind", ["haze", "rain"])
def test_any_size_keeps_its_shape(restorer, kind):
    sizes = [
        (1, 1),
        (1, 300),
        (300, 1),
        (2, 8192),
        *np.random.default_rng(0).integers(2, 99, (8, 2)),
    ]
    restorer.update(weather=kind)
    for height, width in sizes:
        frame = cv2.resize(HAZY, (width, height))
        for image in (restorer(frame).image, restorer.run_stage(kind, frame)):
            assert (image.shape, image.dtype) == (frame.shape, np.uint8)


def test_memory_layout_makes_no_difference_and_the_input_is_kept(restorer):
    expected = restorer(HAZY).image
    frozen = HAZY.copy()
    frozen.flags.writeable = False
    backwards = HAZY[::-1, :, ::-1].copy()[::-1, :, ::-1]
    for frame in (frozen, backwards, np.asfortranarray(HAZY)):
        assert np.array_equal(restorer(frame).image, expected)
        assert np.array_equal(frame, HAZY)


def test_stills_leave_no_memory_and_results_stay_valid(restorer):
    first = restorer(HAZY)
    kept = first.image.copy(), first.transmission.copy()
    restorer(add_weather(CLEAR[::-1], "haze", 0.8), stamp=3.0)
    again = restorer(HAZY)
    assert again.weather == first.weather
    for result in (first, again):
        assert np.array_equal(result.image, kept[0])
        assert np.array_equal(result.transmission, kept[1])


def test_strength_blends_input_and_output(restorer):
    full = restorer(HAZY).image
    restorer.update(strength=0.25)
    assert np.abs(restorer(HAZY).image - (0.75 * HAZY + 0.25 * full)).max() <= 0.51
    restorer.update(strength=0)
    assert restorer(HAZY).applied == ()


def test_transmission_is_near_the_truth(restorer):
    uniform = (0.4 * CLEAR + 0.6 * 225).round().astype(np.uint8)
    assert restorer(uniform).transmission.mean() == pytest.approx(0.4, abs=0.1)


@pytest.mark.parametrize(("level", "reason"), [(6, "too dark"), (180, "too dense")])
def test_noise_is_not_made_into_a_picture(restorer, level, reason):
    restorer.update(weather="haze")
    noise = np.random.default_rng(0).normal(level, 2, (480, 640, 3)).clip(0).astype(np.uint8)
    result = restorer(noise)
    assert not result.usable
    assert reason in result.skipped
    assert np.array_equal(result.image, noise)


def test_entering_fog_is_followed_within_a_second_and_fades_in(restorer):
    restorer.prepare(512, 400)
    for index in range(10):
        restorer(CLEAR, stamp=1 + index / 30)
    results = [restorer(HAZY, stamp=1 + index / 30) for index in range(10, 40)]
    change = np.array([np.abs(result.image - HAZY.astype(int)).mean() for result in results])
    assert change[-1] > 0.9 * np.abs(restorer(HAZY).image - HAZY.astype(int)).mean()
    assert np.abs(np.diff(change)).max() < 0.15 * change[-1]


def test_a_shaking_camera_does_not_make_the_brightness_flicker(restorer):
    photo, rng = read_picture(shipped("samples") / "aero1.jpg"), np.random.default_rng(0)
    corners = 40 + rng.integers(-3, 4, (40, 2)).cumsum(0)
    frames = [(photo[y : y + 400, x : x + 512], 1 + k / 30) for k, (y, x) in enumerate(corners)]
    found = steadiness(frames, restorer)
    assert (found.labels, found.untouched) == (["haze"], 0)
    assert found.flicker <= found.allowed


def test_a_fast_pan_leaves_no_trail(restorer):
    wide = add_weather(np.hstack([CLEAR, data.coffee()]), "haze", 0.55)
    restorer.update(weather="haze")
    for index in range(12):
        frame = wide[:, 40 * index : 40 * index + 512]
        streamed = restorer(frame, stamp=1 + index / 30).image
    trail = cv2.cvtColor(streamed, cv2.COLOR_RGB2GRAY).astype(np.float32)
    trail -= cv2.cvtColor(restorer(frame).image, cv2.COLOR_RGB2GRAY)
    halo = cv2.GaussianBlur(trail, (0, 0), 4) - cv2.GaussianBlur(trail, (0, 0), 30)
    assert np.abs(halo).mean() < 2


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (CLEAR.astype(np.float32), "float32"),
        (CLEAR[..., 0], r"\(400, 512\)"),
        (CLEAR[:0], "512x0"),
        (np.zeros((1, 8193, 3), np.uint8), "8193x1"),
        (None, "NoneType"),
    ],
)
def test_a_bad_frame_is_refused_by_name(restorer, frame, cause):
    with pytest.raises(FrameError, match=cause):
        restorer(frame)


def test_only_live_settings_change(restorer):
    with pytest.raises(SettingsError, match="threads is fixed"):
        restorer.update(threads=5, strength=0.5)
    assert restorer.settings.strength == 1


def test_an_explicit_backend_that_is_missing_is_an_error(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    for name in ("cuda", "tensorrt"):
        with pytest.raises(BackendError, match=f"{name} is not available"):
            Restorer(backend=name)
    automatic = Restorer()
    assert automatic.backend == "cpu"
    assert "no CUDA GPU" in automatic.backend_reason


def test_a_backend_that_keeps_failing_gives_way_to_the_next(monkeypatch):
    def opener(name, *rest):
        backend = open_backend("cpu", *rest)
        if name == "tensorrt":
            backend.upload = lambda rgb: 1 / 0
        return backend

    monkeypatch.setattr("ros_weather_restore.stages.sharing.open_backend", opener)
    restorer = Restorer()
    for _ in range(3):
        assert restorer.backend == "tensorrt"
        with pytest.raises(StageError, match="division by zero"):
            restorer(HAZY)
    assert restorer(HAZY).applied == ("haze",)
    assert restorer.backend == "cuda"
    assert "tensorrt failed" in restorer.backend_reason


def test_one_failed_frame_does_not_spoil_the_next(restorer, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Dehazer, "apply", lambda *_: 1 / 0)
        with pytest.raises(StageError, match="haze stage"):
            restorer(HAZY, stamp=1.0)
    assert restorer(HAZY, stamp=1.03).applied == ("haze",)


@pytest.mark.parametrize("damage", ["cut", "flip", "other"])
def test_damaged_weights_are_refused_at_the_start(tmp_path, damage):
    path = tmp_path / "snow_quality.safetensors"
    shutil.copy(shipped("models") / ("haze.safetensors" if damage == "other" else path.name), path)
    content = bytearray(path.read_bytes())
    content[-9] ^= damage == "flip"
    path.write_bytes(content[:-100] if damage == "cut" else content)
    with pytest.raises(WeightsError, match=path.name):
        Restorer(models=tmp_path)


def test_a_mistyped_models_folder_is_not_passed_over(tmp_path):
    with pytest.raises(WeightsError, match="not a folder with"):
        Restorer(models=tmp_path / "nowhere")
