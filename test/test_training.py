"""The synthesis, `train` and `adapt`, on a few photos."""

import shutil

import cv2
import numpy as np
import pytest
import torch
from skimage import data

from ros_weather_restore import Restorer
from ros_weather_restore.cli import adapt
from ros_weather_restore.cli.main import main
from ros_weather_restore.errors import DataError
from ros_weather_restore.networks import weights
from ros_weather_restore.result import LABELS
from ros_weather_restore.synthesis import add_weather, camera
from ros_weather_restore.synthesis.clouds import add_clouds
from ros_weather_restore.synthesis.curves import hybrid_log_gamma
from ros_weather_restore.synthesis.objects import lamp_light
from ros_weather_restore.synthesis.occluders import occlude, overlay_layer
from ros_weather_restore.system.paths import shipped
from ros_weather_restore.training import calibration, dataset, loop
from ros_weather_restore.training.adaptation import stretches
from ros_weather_restore.training.bank import Bank
from ros_weather_restore.training.optimiser import Optimiser
from ros_weather_restore.training.photos import read_folder
from ros_weather_restore.training.tasks import make_task
from ros_weather_restore.training.tasks.haze_losses import smudges


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(loop, "VALIDATION_BATCHES", 1)
    torch.set_num_threads(1)  # Two crawl when another program holds a core.
    monkeypatch.setattr(loop, "WARM_UP_STEPS", 4)
    monkeypatch.setattr(dataset, "LAYERS", {"cpu": 9, "validation": 4})


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for index in range(12):
        crop = data.coffee()[10 * index : 10 * index + 260, 20 * index : 20 * index + 340]
        cv2.imwrite(str(folder / f"{index}.png"), crop[..., ::-1])
    return folder


def train(photos, output, *words):
    return main(["train", *words, "--data", str(photos), "-o", str(output), "--device", "cpu"])


@pytest.mark.parametrize("kind", ["haze", "rain", "snow"])
def test_synthetic_weather_is_seeded_and_grows_with_its_strength(kind):
    clear = data.chelsea()
    made = [add_weather(clear, kind, strength, seed=3) for strength in (0, 0.2, 0.5, 0.8, 0.8)]
    errors = [np.abs(each - clear.astype(int)).mean() for each in made]
    assert errors[0] < 0.1 < errors[1] < errors[2] < errors[3]
    assert np.array_equal(made[3], made[4])


def test_haze_strength_is_one_minus_the_mean_transmission():
    white, black = (add_weather(np.full((64, 64, 3), v, np.uint8), "haze", 0.7) for v in (99, 0))
    assert (white - black.astype(int)).mean() / 99 == pytest.approx(0.3, abs=0.03)


def test_simulated_jpeg_errs_like_the_real_one():
    torch.manual_seed(0)
    photo = data.astronaut()[:256, :256]
    real = cv2.imdecode(cv2.imencode(".jpg", photo, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], 1)
    pictures = torch.from_numpy(photo).permute(2, 0, 1).expand(8, -1, -1, -1) / 255
    ours = 255 * float((camera.record(pictures, 1.0) - pictures).abs().mean())
    assert 0.5 < ours / np.abs(real - photo.astype(int)).mean() < 2


def test_recolouring_forgets_a_photos_own_black_level():
    photo = torch.from_numpy(data.astronaut()[:128, 200:328]).permute(2, 0, 1)[None] / 255
    photo[..., :2, :2] = 0
    made = []
    for black in (0, 0.03, 0.1):
        torch.manual_seed(0)
        made.append(camera.recolour((black + (1 - black) * photo).expand(16, -1, -1, -1)))
    assert torch.allclose(made[0], made[1], atol=1e-3)
    assert torch.allclose(made[0], made[2], atol=1e-3)
    assert made[0].amin((1, 2, 3)).std() > 0.005


def test_reframing_moves_a_photo_and_its_depth_together():
    torch.manual_seed(0)
    pictures = torch.rand(8, 1, 24, 32).expand(-1, 4, -1, -1)
    moved = camera.reframe(pictures, 0.5)
    assert torch.equal(moved[:, 0], moved[:, 3])
    assert int((moved != pictures).flatten(1).any(1).sum()) == 4


def test_lamps_light_only_their_share_of_the_pictures():
    torch.manual_seed(0)
    light = lamp_light(torch.zeros(20, 3, 96, 128), 0.25)
    assert 0 <= light.min() <= light.max() < 1
    assert int((light.amax((1, 2, 3)) > 0.1).sum()) == int(light.flatten(1).any(1).sum()) == 5


def test_more_contrast_is_no_smudge_but_a_dark_patch_in_the_sky_is():
    ramp = torch.linspace(0.4, 0.6, 64).expand(1, 3, 48, 64)
    patched = ramp.clone()
    patched[..., 8:24, 16:32] -= 0.1
    assert float(smudges(ramp, 3 * ramp - 1)) == 0
    assert float(smudges(ramp, patched)) > 0.005


def test_pretrained_weights_move_more_gently():
    fresh, pretrained = (torch.nn.Parameter(torch.zeros(3)) for _ in range(2))
    optimiser = Optimiser([pretrained, fresh], True, [pretrained])
    optimiser.load_state_dict(optimiser.state_dict())
    optimiser.rate.fill_(0.1)
    optimiser.step((fresh + pretrained).sum())
    # Adam's first step is as long as its rate.
    assert fresh.tolist() == pytest.approx([-0.1] * 3)
    assert pretrained.tolist() == pytest.approx([-0.02] * 3)


def test_the_classifier_trains_on_all_sources_and_keeps_its_first_layers(photos, tmp_path):
    for folder in ("clear", *(f"real/{label}" for label in LABELS)):
        shutil.copytree(photos, tmp_path / folder)
    source, _ = dataset.datasets(*read_folder(tmp_path), torch.device("cpu"), 0)
    task = make_task("classifier", source, shipped("models"))
    before = {name: value.clone() for name, value in task.state_dict().items()}
    task.begin_training()
    optimiser = Optimiser(task.parameters(), task.orthogonal, task.pretrained())
    optimiser.rate.fill_(1e-3)
    optimiser.step(task.loss(source))
    moved = {name for name, value in task.state_dict().items() if not value.equal(before[name])}
    assert moved >= {name for name, each in task.named_parameters() if each.requires_grad}
    assert not [name for name in moved if "backbone.stem" in name or "blocks.0." in name]
    assert len(moved) > 80


def test_a_crop_never_mixes_two_pictures():
    shapes = [(5, 7, 3), (40, 33, 3), (1, 1, 3)]
    bank = Bank([np.full(s, 50 * k, np.uint8) for k, s in enumerate(shapes)], torch.device("cpu"))
    crops = bank.crops(60, (16, 24)).flatten(1)
    assert torch.equal(crops.amin(1), crops.amax(1))
    assert len(crops.unique()) == 3


def test_validation_photos_are_never_trained_on(photos):
    training, validation = ({p.tobytes() for p in side.clear} for side in read_folder(photos))
    assert validation
    assert len(training | validation) == len(training) + len(validation) == 12


def test_an_interrupted_run_resumes_to_the_same_weights(photos, tmp_path, monkeypatch):
    words = ["rain_fast", "--steps", "10"]
    assert train(photos, tmp_path / "whole", *words) == 0
    advance = loop.Trainer.advance

    def interrupted(trainer):
        if trainer.steps == 5:
            raise KeyboardInterrupt
        advance(trainer)

    with monkeypatch.context() as patch:
        patch.setattr(loop.Trainer, "advance", interrupted)
        assert train(photos, tmp_path / "parts", *words) == 130
    assert train(photos, tmp_path / "parts", *words) == 0
    assert train(photos, tmp_path / "parts", *words) == 1  # finished, so not to be run over
    assert (
        len({weights.record("rain_fast", str(tmp_path / d))["sha256"] for d in ("whole", "parts")})
        == 1
    )


def test_clear_photos_alone_train_a_dehazer_that_loads(photos, tmp_path, capsys):
    assert train(photos, tmp_path, "haze", "--steps", "25") == 0
    before, after = capsys.readouterr().out.split("PSNR ")[1].split(";")[0].split(" -> ")
    assert float(after) > float(before) + 0.5
    assert Restorer(models=tmp_path).weight_hashes["haze"] != weights.record("haze")["sha256"]


def test_train_does_not_overwrite_weights_that_are_not_its_own(photos, tmp_path, capsys):
    (tmp_path / "haze.safetensors").write_bytes(b"mine")
    assert train(photos, tmp_path, "haze", "--steps", "1") == 1
    assert "haze.safetensors exists" in capsys.readouterr().err
    assert (tmp_path / "haze.safetensors").read_bytes() == b"mine"


def test_adapt_keeps_only_the_weights_that_gained(photos, tmp_path, capsys):
    words = ["--clear", str(photos), "-o", str(tmp_path), "--steps", "6", "--device", "cpu"]
    assert main(["adapt", *words]) == 0
    lines = [line for line in capsys.readouterr().out.splitlines() if " steps; " in line]
    assert len(lines) == 6
    for line in lines:
        before, after = line.split("; ")[1].split(",")[0].split()[1::2]
        kept = (tmp_path / f"{line.split(':')[0]}.safetensors").exists()
        assert kept == line.endswith("; kept")
        assert float(after) >= float(before) or not kept


def test_adapt_teaches_haze_that_was_missed(photos, tmp_path, monkeypatch):
    footage, output = tmp_path / "haze", tmp_path / "adapted"
    footage.mkdir()
    for index in range(12):
        hazy = add_weather(data.astronaut()[index : index + 400], "haze", 0.25, seed=1)
        cv2.imwrite(str(footage / f"{index}.png"), hazy[..., ::-1])
    # The other networks would only take time.
    monkeypatch.setattr(adapt, "train", lambda tasks, *rest: loop.train(tasks[:1], *rest))
    words = ["--clear", str(photos), "--haze", str(footage), "--steps", "30", "--device", "cpu"]
    assert main(["adapt", *words, "-o", str(output)]) == 0
    before, after = (Restorer("off", models=m, build_engines=False) for m in ("", output))
    assert (before(hazy).weather.label, after(hazy).weather.label) == ("clear", "haze")
    assert after(data.coffee()).weather.label == "clear"


def test_the_stretch_set_aside_is_the_end_of_a_long_recording():
    frames = (np.full((4, 4, 3), index // 4, np.uint8) for index in range(1000))
    trained, aside = ([int(f[0, 0, 0]) for f in part] for part in stretches(frames, 100, "clip"))
    assert 35 <= len(trained) <= 100
    assert trained[0] == 0
    assert max(trained) + 10 < min(aside) < max(aside) > 240
    with pytest.raises(DataError, match="clip has 1 frames"):
        stretches([np.zeros((4, 4, 3), np.uint8)], 100, "clip")


def test_platt_scaling_finds_the_true_log_odds():
    # Two unit normals 3 apart have log odds 3 (x - 1.5) when they are equally common.
    present = torch.arange(20_000) % 2 == 0
    normal = torch.special.ndtri((torch.arange(20_000) // 2 + 0.5) / 10_000)
    scale, offset = calibration.platt_scaling(normal + 3 * present, present)
    prior = np.log(calibration.PREVALENCE / (1 - calibration.PREVALENCE))
    assert (scale, offset) == pytest.approx((3, prior - 4.5), abs=0.15)


def test_training_stores_thresholds_that_keep_clear_photos_quiet(photos, tmp_path, monkeypatch):
    monkeypatch.setattr("ros_weather_restore.training.tasks.classifier.CALIBRATION_ROUNDS", 3)
    _, validation = dataset.datasets(*read_folder(photos), torch.device("cpu"), 0)
    task = make_task("classifier", validation, shipped("models")).eval()
    calibration.rescale_logit(task.module.head, 0, 1, 30)  # Now it sees haze everywhere.
    with torch.no_grad():
        torch.manual_seed(0)
        assert task.scores(validation)["false alarms"] == 1
        task.calibrate(validation, 1)
        assert task.scores(validation)["false alarms"] <= 0.2


@pytest.mark.parametrize("seed", range(5))
def test_an_overlay_changes_only_what_it_covers(seed):
    overlay = torch.from_numpy(overlay_layer(np.random.default_rng(seed))).permute(2, 0, 1)[None]
    black, white = (
        occlude(torch.full_like(overlay[:, :3], v) / 255, overlay / 255) for v in (0, 255)
    )
    assert 0 <= black.min() <= white.max() <= 1.01
    assert torch.allclose(white - black, 1 - overlay[:, 3:] / 255, atol=1e-6)
    assert 0 < overlay[:, 3].float().mean() < 255


def test_cloud_obeys_the_law_and_its_target_never_invents_the_ground():
    made = []
    for level in (0.0, 1.0):
        torch.manual_seed(0)
        made.append(add_clouds(torch.full((16, 3, 48, 64), level), None, opaque_share=0.5))
    black, white = made
    assert torch.allclose(white.picture - black.picture, black.transmission, atol=1e-5)
    hidden = (black.transmission < 1e-3).expand_as(black.target)
    assert hidden.any()
    assert torch.allclose(white.target[hidden], black.target[hidden], atol=0.01)


def test_hlg_meets_the_standards_reference_points():
    levels = hybrid_log_gamma(torch.tensor([0, 1 / 12, 0.2650, 1]))
    assert levels.tolist() == pytest.approx([0, 0.5, 0.75, 1], abs=1e-3)
