"""Rain and snow on a stream, with the shipped weights."""

import shutil

import cv2
import numpy as np
import pytest
import torch
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr
from streams import alone, targets_kept

from ros_weather_restore import Restorer
from ros_weather_restore.errors import StageError
from ros_weather_restore.networks.restraint import BlockChange, Undo, shares_to_keep
from ros_weather_restore.networks.stream import TRACKED, Aligner
from ros_weather_restore.stages.particles import StreamStage
from ros_weather_restore.synthesis import add_weather
from ros_weather_restore.synthesis.scenes import clip, in_weather
from ros_weather_restore.system.paths import shipped

# One size for nearly all, so that one set of engines serves.
HEIGHT, WIDTH = 256, 384
WIDE = np.hstack([data.coffee(), data.astronaut()[:400]])
(TOWN,) = clip("clear", (WIDTH, HEIGHT))


@pytest.fixture(scope="module")
def shared():
    restorer = Restorer(backend="cpu")
    restorer.prepare(WIDTH, HEIGHT)
    yield restorer
    restorer.close()


@pytest.fixture
def restorer(shared):
    shared.update(weather="auto", tier="fast", bypass=False)
    shared.reset()
    return shared


def filmed(count, right=2.3, down=0.6, degrees=0.0, photo=WIDE):
    """Return frames from a camera that pans and rolls by this much a frame."""
    frames = []
    for k in range(count):
        matrix = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), k * degrees, 1)
        matrix[:, 2] += (40 + k * right, 60 + k * down)
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        frames.append(
            cv2.warpAffine(photo, matrix, (WIDTH, HEIGHT), None, flags, cv2.BORDER_REFLECT)
        )
    return frames


def with_parallax(count):
    """Dark railings pass in front, five times as fast as the scene."""
    frames = filmed(count)
    for k, frame in enumerate(frames):
        frame[120:, (np.arange(WIDTH) + 11 * k) % 70 < 14] = (30, 38, 25)
    return frames


def with_blades(count):
    frames = filmed(count, 0, 0, photo=data.rocket())
    for k, frame in enumerate(frames):
        for angle in 0.06 * k + np.arange(3) * 2 * np.pi / 3:
            tip = (round(120 + 100 * np.cos(angle)), round(120 + 100 * np.sin(angle)))
            cv2.line(frame, (120, 120), tip, (225, 225, 230), 7, cv2.LINE_AA)
    return frames


def with_wires(count):
    photo = WIDE.copy()
    for top, grey in ((60, 20), (110, 220), (160, 20)):
        cv2.line(photo, (0, top), (1100, top + 260), (grey,) * 3, 1, cv2.LINE_AA)
    return filmed(count, 3.4, 1.5, photo=photo)


def with_text(count):
    frames = filmed(count, 5, 2)
    for frame in frames:
        cv2.putText(frame, "ALT 84 m", (20, 230), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255,) * 3, 2)
    return frames


def with_waves(count):
    y, x = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
    ripples = (
        (x + 1.5 * np.sin(y / 5 + 0.4 * k), y + np.sin(x / 9 - 0.3 * k)) for k in range(count)
    )
    return [cv2.remap(TOWN, a.astype("f"), b.astype("f"), cv2.INTER_CUBIC) for a, b in ripples]


FLIGHTS = {
    "pan": filmed,
    "fast turn": lambda count: filmed(count, 24, 0, 1.0),
    "parallax": with_parallax,
    "flicker": lambda count: [
        cv2.convertScaleAbs(frame, alpha=1 - 0.06 * (k % 2))
        for k, frame in enumerate(filmed(count))
    ],
    "repeats": lambda count: [frame for frame in filmed(count // 2) for _ in range(2)],
    "blades": with_blades,
    "wires": with_wires,
    "text": with_text,
    "waves": with_waves,
}


def unmet(*case, why):
    return pytest.param(*case, marks=pytest.mark.xfail(reason=why))


def played(restorer, frames, rate=30):
    return [restorer(frame, stamp=1 + k / rate) for k, frame in enumerate(frames)]


@pytest.mark.parametrize("seed", range(4))
def test_the_aligner_finds_a_known_shift_through_snow(seed):
    right, down = np.random.default_rng(seed).uniform(-12, 12, 2)
    old, new = filmed(2, right, down)
    views = (cv2.resize(each, TRACKED[::-1], interpolation=cv2.INTER_AREA)
             for each in (add_weather(new, "snow", 0.4, seed), old))  # fmt: skip
    motion = Aligner()(*map(torch.from_numpy, views))[0]
    assert float(motion[0].median()) * WIDTH == pytest.approx(right, abs=0.15)
    assert float(motion[1].median()) * HEIGHT == pytest.approx(down, abs=0.15)
    assert motion[2].min() == 1


def restrained(frame, proposed, kind):
    frame, proposed = torch.from_numpy(frame), torch.from_numpy(proposed)
    zoom = torch.linspace(-0.01, 0.01, 16).expand(1, 2, 12, 16)
    shares = shares_to_keep(BlockChange()(frame, proposed), zoom, kind)
    return Undo().as_bytes(frame, proposed, shares).numpy()


@pytest.mark.parametrize("seed", range(6))
def test_a_ghost_in_one_place_is_limited_and_rain_all_over_is_removed(seed):
    rng, (clear,) = np.random.default_rng(seed), clip("clear")
    rainy, proposed = add_weather(clear, "rain", 0.2, seed), clear.copy()
    assert psnr(clear, restrained(rainy, proposed, "rain")) > psnr(clear, rainy) + 6
    (top, left), (height, width) = rng.integers(0, 190, 2), rng.integers(4, 60, 2)
    proposed[top : top + height, left : left + width] = 0
    change = restrained(rainy, proposed, "rain").astype(np.float32) - rainy
    assert np.abs(cv2.blur(change.mean(2), (16, 16))).max() < 20


@pytest.mark.parametrize(
    ("kind", "tier"),
    [
        ("rain", "fast"),
        ("rain", "quality"),
        ("snow", "fast"),
        unmet("snow", "quality", why="it gains 0.8 dB"),
    ],
)
def test_a_stream_comes_out_cleaner_than_its_frames_as_stills(restorer, kind, tier):
    restorer.update(tier=tier)
    restorer.prepare(WIDTH, HEIGHT)
    clear = filmed(6)
    spoiled = in_weather(clear, kind, 0.5)
    outputs = alone(restorer, kind, spoiled)
    # A stream's engine is for its own size, and may round a few values the other way.
    assert np.abs(outputs[0] - restorer.run_stage(kind, spoiled[0]).astype(int)).max() <= 1
    assert psnr(clear[-1], outputs[-1]) > psnr(clear[-1], restorer.run_stage(kind, spoiled[-1])) + 1


@pytest.mark.parametrize("flight", FLIGHTS)
def test_what_moves_in_clear_air_is_not_weather_and_is_not_erased(restorer, flight):
    frames = FLIGHTS[flight](14)
    assert not {"rain", "snow"} & {kind for r in played(restorer, frames)[2:] for kind in r.applied}
    change = alone(restorer, "snow", frames)[-1].astype(np.float32) - frames[-1]
    assert np.sqrt(np.mean(change**2)) < 255 / 10 ** (40 / 20)
    assert np.abs(cv2.blur(change, (16, 16))).max() < 10


@pytest.mark.parametrize(
    "flight",
    [unmet(name, why="it gains 3.9 dB") if name == "parallax" else name for name in FLIGHTS],
)
def test_rain_is_removed_whatever_moves(restorer, flight):
    clear = FLIGHTS[flight](6)
    rainy = in_weather(clear, "rain", 0.5)
    assert psnr(clear[-1], alone(restorer, "rain", rainy)[-1]) > psnr(clear[-1], rainy[-1]) + 4


@pytest.mark.parametrize("texture", [data.gravel, data.grass, data.brick])
def test_fine_texture_is_never_taken_for_weather(restorer, texture):
    photo = cv2.cvtColor(texture(), cv2.COLOR_GRAY2RGB)
    for result in played(restorer, filmed(15, photo=photo))[2:]:
        assert result.weather.label not in ("rain", "snow")
        assert max(result.weather.rain_intensity, result.weather.snow_intensity) < 0.1


@pytest.mark.parametrize("rate", [30, 5])
@pytest.mark.parametrize("strength", [0.12, 0.35, 0.7])
@pytest.mark.parametrize("kind", ["rain", "snow"])
def test_falling_weather_is_named_and_measured(restorer, kind, strength, rate):
    restorer.update(weather="off")
    frames = in_weather(filmed(rate // 2 + 2, 40 / rate), kind, strength, seed=1)
    weather = played(restorer, frames, rate)[-1].weather
    assert weather.label == kind
    assert getattr(weather, f"{kind}_intensity") == pytest.approx(strength, abs=0.17)


def test_a_rainy_photo_played_as_a_stream_is_still_derained(restorer):
    (clear,) = filmed(1)
    rainy = add_weather(clear, "rain", 0.5, seed=1)
    last = played(restorer, [rainy] * 20)[-1]
    assert last.weather.label == "rain"
    assert psnr(clear, last.image) > psnr(clear, rainy) + 4


def test_small_moving_targets_outlast_the_snow(restorer):
    kept = targets_kept([TOWN, TOWN[::-1].copy(), *filmed(6, 120, 10)], restorer)
    counted = [each for (_, size), found in kept.items() if size >= 8 for each in found]
    assert len(counted) > 15
    assert np.mean(counted) >= 0.95


def test_a_still_scene_does_not_drift(restorer):
    outputs = alone(restorer, "rain", [TOWN] * 200)
    assert np.abs(outputs[-1].astype(int) - outputs[100]).mean() < 0.05


@pytest.mark.parametrize("kind", ["rain", "snow"])
def test_a_still_scene_comes_through_all_but_unchanged(restorer, kind):
    error = alone(restorer, kind, [TOWN] * 200)[-1].astype(np.float32) - TOWN
    assert np.sqrt(np.mean(error**2)) < 255 / 10 ** (45 / 20)


@pytest.mark.parametrize("kind", ["rain", "snow"])
def test_lane_marks_that_rush_by_are_not_taken_for_particles(restorer, kind):
    frames = filmed(6, degrees=0.4)
    for k, frame in enumerate(frames):
        cv2.line(frame, (40 + 55 * k, 200), (70 + 55 * k, 206), (240,) * 3, 3, cv2.LINE_AA)
    assert np.abs(alone(restorer, kind, frames)[-1].astype(int) - frames[-1])[195:210].max() < 40


def test_a_cut_leaves_nothing_of_the_old_scene(restorer):
    after = in_weather(filmed(1), "rain", 0.4)
    first, second = (alone(restorer, "rain", [old] * 3 + after)[-1] for old in (TOWN, 255 - TOWN))
    assert psnr(first, second) > 40


@pytest.mark.parametrize("event", ["jump", "size", "bypass", "failure", "darkness"])
def test_the_stream_starts_afresh_after(restorer, event, monkeypatch):
    restorer.update(weather="rain")
    frames, states = in_weather(filmed(5), "rain", 0.5), []
    played(restorer, frames[:3])
    stamp, frame = 1.2, frames[4]
    if event == "jump":
        stamp = 9.0
    if event == "size":
        frame = frame[:200]
    if event == "bypass":
        restorer.update(bypass=True)
        restorer(frames[3], stamp=1.1)
        restorer.update(bypass=False)
    if event == "failure":
        with monkeypatch.context() as patch, pytest.raises(StageError):  # noqa: PT012
            patch.setattr(StreamStage, "run", lambda *_: 1 / 0)
            restorer(frames[3], stamp=1.1)
    if event == "darkness":
        assert not restorer(frames[3] // 60, stamp=1.7).usable
        stamp = 3.0
    run = StreamStage.run

    def spied(stage, frame, state, *rest):
        states.append(None if state is None or state.shape != frame.shape else state)
        return run(stage, frame, state, *rest)

    monkeypatch.setattr(StreamStage, "run", spied)
    restorer(frame, stamp=stamp)
    assert states == [None]


def test_drawing_on_a_frame_or_its_result_changes_no_later_one(restorer):
    frames = in_weather(filmed(5), "rain", 0.5)
    expected = played(restorer, frames)[-1]
    restorer.reset()
    for k, frame in enumerate(frames):
        reused = frame.copy()
        result = restorer(reused, stamp=1 + k / 30)
        image = result.image.copy()
        result.image[:] = reused[:] = 0
    assert result.weather == expected.weather
    assert np.array_equal(image, expected.image)


@pytest.mark.parametrize("size", [(1, 1), (17, 33), (130, 3)])
def test_a_stream_of_any_size_keeps_its_shape(size):
    restorer = Restorer(backend="cpu", build_engines=False)
    frames = [cv2.resize(frame, size) for frame in filmed(3)]
    assert {each.shape for each in alone(restorer, "snow", frames)} == {frames[0].shape}


def test_a_users_format_1_weights_still_serve_their_streams(tmp_path):
    shutil.copy(shipped("models") / "rain_fast.safetensors", tmp_path)  # It is of format 1.
    frames = in_weather(filmed(3), "rain", 0.5)

    def as_a_still(kind):
        restorer = Restorer(backend="cpu", models=tmp_path, build_engines=False)
        return np.array_equal(
            alone(restorer, kind, frames)[-1], restorer.run_stage(kind, frames[-1])
        )

    assert as_a_still("rain")
    assert not as_a_still("snow")
    shutil.copy(shipped("models") / "stream_fast.safetensors", tmp_path)
    assert not as_a_still("rain")
