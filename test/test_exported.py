"""A user's torch.export file runs as a stage, and an unfit one is refused at the start."""

import pickle
from contextlib import closing

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.export import Dim
from torch.nn import functional as F

from ros_weather_restore import Restorer
from ros_weather_restore.backends import open_backend
from ros_weather_restore.errors import StageError, WeightsError
from ros_weather_restore.stages.methods.exported import ExportedNetwork
from ros_weather_restore.stages.tiling import SizeRequirements

AUTO = {2: Dim.AUTO, 3: Dim.AUTO}
EIGHTS = {2: 8 * Dim("rows", min=2, max=512), 3: 8 * Dim("columns", min=2, max=512)}
BOUNDED = {2: Dim("height", min=40, max=96), 3: Dim("width", min=40, max=96)}


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, picture):
        return self.function(picture)


class Blocks(nn.Module):
    """Inverts a picture in blocks of 8x8, so that it takes only multiples of 8."""

    def __init__(self):
        super().__init__()
        self.mix = nn.Conv2d(192, 192, 1, groups=192)
        nn.init.constant_(self.mix.weight, -1)
        nn.init.constant_(self.mix.bias, 1)

    def forward(self, picture):
        return F.pixel_shuffle(self.mix(F.pixel_unshuffle(picture, 8)), 8)


def exported(folder, model, sides=AUTO, shape=(1, 3, 64, 80), dtype=torch.float32):
    module = model if isinstance(model, nn.Module) else Function(model)
    example = torch.rand(shape, dtype=dtype)
    program = torch.export.export(module.eval(), (example,), dynamic_shapes=(sides,))
    torch.export.save(program, path := folder / "my model.pt2")
    return path


def restorer_for(path, kind="snow", **more):
    options = {"build_engines": False, f"{kind}_method": path} | more
    return closing(Restorer(kind, backend="cpu", **options))


def noise(height, width):
    return np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    ("model", "sides"),
    [
        (lambda x: 1 - x, AUTO),
        (lambda x: 1 - x, None),
        (lambda x: 1 - x, BOUNDED),
        (lambda x: x.view(-1).neg_().add_(1).view(x.shape), None),
        (Blocks(), EIGHTS),
        (Blocks(), AUTO),
    ],
    ids=["any size", "one size", "bounded", "in place", "declared step", "undeclared step"],
)
def test_a_model_serves_every_frame_size_by_padding_and_tiling(tmp_path, model, sides):
    with restorer_for(exported(tmp_path, model, sides)) as restorer:
        for size in [(1, 1), (37, 53), (64, 80), (30, 301), (203, 171)]:
            assert np.array_equal(restorer.run_stage("snow", noise(*size)), 255 - noise(*size))


def test_a_declared_step_need_not_be_a_power_of_two(tmp_path):
    sevens = {2: 7 * Dim("rows", min=2, max=99), 3: 7 * Dim("columns", min=2, max=99)}
    path = exported(
        tmp_path, lambda x: F.pixel_shuffle(1 - F.pixel_unshuffle(x, 7), 7), sevens, (1, 3, 70, 84)
    )
    with restorer_for(path) as restorer:
        assert np.array_equal(restorer.run_stage("snow", noise(90, 100)), 255 - noise(90, 100))


def test_tiles_leave_no_seams(tmp_path):
    def blur(picture):
        return F.avg_pool2d(picture, 3, 1, 1)

    rgb = noise(300, 400)
    whole = blur(torch.from_numpy(rgb).permute(2, 0, 1).float()).permute(1, 2, 0).numpy()
    with restorer_for(exported(tmp_path, blur, None, (1, 3, 128, 128))) as restorer:
        assert np.abs(restorer.run_stage("snow", rgb) - whole).max() <= 1


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 8192), st.integers(1, 300), st.integers(0, 300), st.sampled_from([1, 8, 32]))
def test_tiles_cover_the_frame_in_sizes_that_the_model_takes(length, least, extra, multiple):
    side = SizeRequirements(least * multiple, (least + extra) * multiple, multiple)
    size, starts = side.tiles(length)
    assert side.minimum <= size <= side.maximum
    assert size % multiple == 0
    assert (starts[0], starts[-1] + size) == (0, max(length, size))
    assert (np.diff(starts) <= size).all()


@pytest.mark.parametrize("kind", ["haze", "rain", "snow"])
def test_a_model_is_routed_and_blended_like_any_stage(tmp_path, kind):
    with restorer_for(exported(tmp_path, lambda x: x / 2), kind, strength=0.5) as restorer:
        result = restorer(noise(60, 90))
        assert result.applied[0] == kind
        if result.applied == (kind,):
            assert np.abs(result.image - 0.75 * noise(60, 90)).max() <= 1
        restorer.update(weather="off")
        assert np.array_equal(restorer(noise(60, 90)).image, noise(60, 90))


def test_a_model_is_compiled_and_another_graph_gets_another_engine(tmp_path):
    rgb = noise(70, 83)
    for model, sides, expected in [
        (Blocks(), EIGHTS, 255 - rgb),
        (lambda x: x.flip(1), AUTO, rgb[..., ::-1]),
        (lambda x: x.flip(2), AUTO, rgb[::-1]),
    ]:
        with restorer_for(exported(tmp_path, model, sides), build_engines=True) as restorer:
            restorer.prepare(83, 70)
            assert np.array_equal(restorer.run_stage("snow", rgb), expected)
            assert restorer.pending == {}


def test_a_model_moves_to_another_device_with_the_constants_in_its_graph(tmp_path):
    path = exported(tmp_path, lambda x: x * torch.ones(x.shape, device=x.device))
    model = pickle.loads(pickle.dumps(ExportedNetwork(path.read_bytes()))).to("meta")
    output = model(torch.zeros(64, 64, 3, device="meta"), torch.ones(1, device="meta"))
    assert (output.device.type, output.shape) == ("meta", (64, 64, 3))


@pytest.mark.parametrize("dividend", [0.0, 1.0], ids=["nan", "inf"])
def test_a_value_that_is_not_finite_fails_only_its_own_frame(tmp_path, dividend):
    path = exported(tmp_path, lambda x: torch.where(x < 1, x, dividend / (1 - x)))
    with restorer_for(path) as restorer:
        with pytest.raises(StageError, match="not finite"):
            restorer(noise(64, 64))
        assert restorer(noise(64, 64) // 2).applied[0] == "snow"


@pytest.mark.parametrize(
    ("model", "export", "cause"),
    [
        (lambda x: 255 * x, {}, "values from"),
        (lambda x: 2 * x - 1, {}, "values from -0"),
        (lambda x: x / 255, {}, "values from"),
        (lambda x: (x - 0.5).sqrt(), {}, "not finite"),
        (lambda x: x[:, :1], {}, r"into \[1, 1,"),
        (lambda x: F.interpolate(x, scale_factor=2.0), {}, "turns"),
        (lambda x: (x, x), {}, "returns tuple"),
        (lambda x: (255 * x).byte(), {}, "returns torch.uint8"),
        (lambda x: x + 0, {"shape": (1, 64, 80, 3), "sides": None}, r"shape \[1, 64, 80, 3\]"),
        (lambda x: x + 0, {"shape": (3, 64, 80), "sides": None}, r"shape \[3, 64, 80\]"),
        (lambda x: x + 0, {"shape": (4, 3, 64, 80)}, "N = 1"),
        (lambda x: x + 0, {"dtype": torch.float16}, "takes torch.float16"),
    ],
)
def test_a_wrong_shape_or_range_is_refused_at_the_start(tmp_path, model, export, cause):
    with pytest.raises(WeightsError, match=rf"my model\.pt2: .*{cause}"):
        restorer_for(exported(tmp_path, model, **export))


@pytest.mark.parametrize("content", ["missing", "text", "state_dict", "cut short"])
def test_a_file_that_is_no_export_is_refused_by_name(tmp_path, content, capfd):
    path = tmp_path / "my model.pt2"
    if content == "text":
        path.write_text("version https://git-lfs.github.com/spec/v1")
    elif content == "state_dict":
        torch.save(Blocks().state_dict(), path)
    elif content == "cut short":
        path.write_bytes(exported(tmp_path, Blocks()).read_bytes()[:2000])
    with pytest.raises(WeightsError, match=r"my model\.pt2.*torch\.export\.save"):
        restorer_for(path)
    assert "Traceback" not in capfd.readouterr().err


def test_failures_of_a_users_model_do_not_demote_the_backend(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "ros_weather_restore.stages.sharing.open_backend",
        lambda _, *rest: open_backend("cpu", *rest),
    )
    path = exported(tmp_path, lambda picture: (picture.mean() - 0.3).sqrt() * picture)
    with closing(Restorer("haze", haze_method=path, build_engines=False)) as restorer:
        first = restorer.backend
        dim = np.random.default_rng(0).integers(20, 120, (64, 80, 3), np.uint8)
        for number in range(5):
            with pytest.raises(StageError, match="finite"):
                restorer(dim, stamp=1 + number / 30)
        assert restorer.backend == first
