"""The CPU engines against plain torch, and the engine cache."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

from ros_weather_restore import Restorer
from ros_weather_restore.backends.cache.engines import EngineCache
from ros_weather_restore.backends.cache.request import BuildRequest
from ros_weather_restore.backends.cpu.backend import CpuBackend
from ros_weather_restore.backends.cpu.kernel_compiler import KERNEL_COMPILERS
from ros_weather_restore.backends.cpu.openvino_compiler import OpenVinoCompiler
from ros_weather_restore.backends.reference import run_plain
from ros_weather_restore.backends.session import Session, WaitPolicy
from ros_weather_restore.errors import BackendError, StageError
from ros_weather_restore.imaging.pixels import MAX_SIDE
from ros_weather_restore.networks import dehazer
from ros_weather_restore.networks.base import Graph
from ros_weather_restore.networks.restraint import BlockChange, Undo
from ros_weather_restore.networks.stream import Blend, Cues, Warp
from ros_weather_restore.networks.veil_maps import MAP_CHANNELS, THUMBNAIL, VeilMaps
from ros_weather_restore.synthesis import add_weather

CLEAR = data.astronaut()[:301, :443]


class Scale(Graph):
    fixed_size = True

    def __init__(self, factor):
        super().__init__()
        self.factor = torch.nn.Parameter(torch.tensor(factor), requires_grad=False)

    def forward(self, values):
        return values * self.factor


class CompilesWrongly(Scale):
    def forward(self, values):
        return values * self.factor + torch.compiler.is_exporting()


def scale_ones(backend, module=None):
    """Check that the module doubles, and return the modules that lacked their engine."""
    session = Session()
    with session.frame(WaitPolicy.STILL):
        assert backend.load(module or Scale(2.0))(torch.ones(4)).tolist() == [2] * 4
    return session.pending


def shipped_kernel(module_class, threads):
    compiler = KERNEL_COMPILERS[module_class](threads)
    assert compiler.has_portable_form(module_class()), "run `make portable`"
    return compiler.open(compiler.build(module_class(), [], any_size=True))


def test_the_veil_kernel_equals_torch_at_any_size_and_thread_count():
    torch.manual_seed(0)
    sizes = [
        (1, 1),
        (1, 77),
        (77, 1),
        (3, MAX_SIDE),
        (96, 128),
        (701, 903),
        *torch.randint(2, 300, (10, 2)),
    ]
    kernels = [shipped_kernel(dehazer.VeilRemover, threads) for threads in (1, 3)]
    for height, width in sizes:
        frame = torch.randint(256, (height, width, 3), dtype=torch.uint8)
        maps, weight = torch.rand(1, MAP_CHANNELS, *THUMBNAIL), torch.rand(1)
        VeilMaps(maps).tone[:] = 0.5 + 2 * torch.rand(3, 1, 1)
        curves = torch.cat([0.02 + 0.96 * maps[:, :1], 1 + 3 * torch.rand(1, 1, *THUMBNAIL)], 1)
        expected = run_plain(dehazer.VeilRemover(), frame, maps, curves, weight).int()
        for kernel in kernels:
            difference = (kernel(frame, maps, curves, weight) - expected).abs()
            assert difference.max() <= 1
            assert difference.sum() <= 1 + 0.01 * frame.numel()


@pytest.mark.parametrize("threads", [1, 3])
def test_the_stream_kernels_equal_torch_at_any_size_and_motion(threads):
    torch.manual_seed(0)
    kernels = {
        step: shipped_kernel(step, threads) for step in (Warp, Cues, Blend, BlockChange, Undo)
    }
    sizes = [(1, 1), (1, 13), (13, 1), (32, 33), *torch.randint(2, 20, (6, 2)).tolist()]
    for case, (rows, columns) in enumerate(sizes):
        frame, previous, last = torch.randint(256, (3, 16 * rows, 16 * columns, 3)).byte()
        motion = torch.randn(1, 3, 12, 16) * (0.002, 0.05, 2)[case % 3]
        motion[:, 2] = (1, 1, 1, 0, 0.5)[case % 5]
        controls = torch.randn(1, 4 * rows, 4 * columns, 48)
        for step, inputs, limit in (
            (Warp, (frame, last, motion), 1),
            (Cues, (frame, previous, last), 1e-4),
            (Blend, (frame, previous, controls, torch.rand(1)), 1),
            (BlockChange, (frame, previous), 1e-3),
            (
                Undo,
                (frame, previous, (2 * torch.rand(1, 1, 2 * rows, 2 * columns)).clamp(max=1)),
                1,
            ),
        ):
            difference = kernels[step](*inputs).float() - run_plain(step(), *inputs)
            assert difference.abs().max() <= limit


@pytest.mark.parametrize(
    ("kind", "tier"), [("haze", "fast"), ("rain", "fast"), ("snow", "quality")]
)
def test_engines_lose_under_a_tenth_of_a_decibel(kind, tier, monkeypatch):
    spoiled = add_weather(CLEAR, kind, 0.4)
    tuned = Restorer(kind, tier, "cpu")
    ours = tuned(spoiled).image
    assert tuned.pending == {}
    monkeypatch.setattr(CpuBackend, "load", lambda _, module: lambda *x: run_plain(module, *x))
    # Other settings, or it could share the engines of a Restorer that is still open.
    plain = Restorer(kind, tier, "cpu", threads=5)(spoiled).image
    assert psnr(CLEAR, ours) > psnr(CLEAR, plain) - 0.1


def test_photos_of_new_sizes_compile_nothing(monkeypatch):
    restorer = Restorer("rain", backend="cpu")
    restorer(add_weather(add_weather(CLEAR, "haze", 0.6), "rain", 0.5))
    monkeypatch.setattr(EngineCache, "fetch", None)
    for side in (40, 40, 40, 40, 123, 300):
        assert "rain" in restorer(CLEAR[:side, : side + 9]).applied
        assert restorer.pending == {}


def test_a_stream_is_served_while_its_engine_compiles(cache):
    run, session = CpuBackend().load(Scale(2.0)), Session()
    with session.frame(WaitPolicy.STREAM):
        assert run(torch.ones(4)).tolist() == [2] * 4
        assert session.pending == {"Scale": "compiling"}
        deadline = time.monotonic() + 120
        while session.pending and time.monotonic() < deadline:
            assert run(torch.ones(4)).tolist() == [2] * 4
            time.sleep(0.05)
    assert session.pending == {}

    (engine,) = cache.iterdir()
    engine.write_bytes(engine.read_bytes()[:-1])
    assert "weather-restore compile" in scale_ones(CpuBackend(may_build=False))["Scale"]
    for rebuilt in (CpuBackend(), CpuBackend(may_build=False)):
        assert scale_ones(rebuilt) == {}


def test_engines_are_told_apart_by_weights_shape_and_precision():
    def path(factor=2.0, length=4, bfloat16=False, threads=2):
        return BuildRequest(
            OpenVinoCompiler(threads, bfloat16), Scale(factor), [torch.ones(length)], False
        ).path()

    assert len({path(), path(), path(factor=3.0), path(length=5), path(bfloat16=True)}) == 4
    assert path(threads=1) == path()


def test_an_engine_that_differs_from_torch_is_never_used(cache):
    pending = scale_ones(CpuBackend(), CompilesWrongly(2.0))
    assert "differs from plain torch" in pending["CompilesWrongly"]
    assert not cache.exists()


def test_values_that_are_not_finite_are_an_error():
    for backend in (CpuBackend(), CpuBackend(may_build=False)):
        run = backend.load(Scale(5.0))
        run(torch.ones(4))
        with pytest.raises(StageError, match="not finite"):
            run(torch.full((4,), np.inf))


def test_a_restorer_contacts_nobody_and_leaves_the_home_folder_alone(tmp_path):
    program = """if True:
        import sys
        def refuse(event, arguments):
            if event.startswith(("socket.connect", "socket.getaddrinfo", "urllib")):
                print("contact:", event)
                raise OSError
        sys.addaudithook(refuse)
        from ros_weather_restore import Restorer
        from skimage import data
        Restorer("haze", backend="cpu")(data.astronaut())
        loaded = {name.split(".")[0] for name, module in sys.modules.items() if module}
        print(sorted(loaded & {"numba", "openvino", "openvino_telemetry", "rclpy"}))
    """
    environment = {**os.environ, "HOME": str(tmp_path)}
    environment.pop("CI", None)  # The telemetry keeps quiet in CI, which would prove nothing.
    ended = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert ended.stdout.decode().strip() == "['openvino']", ended.stderr.decode()
    assert list(tmp_path.iterdir()) == []


def test_plain_torch_serves_when_openvino_cannot_be_imported(cache):
    program = """if True:
        import sys
        sys.modules["openvino"] = None
        from ros_weather_restore import Restorer
        from skimage import data
        restorer = Restorer("rain", backend="cpu", build_engines=False)
        print(restorer(data.astronaut()).applied[0], "openvino" in restorer.pending["ViewEncoder"])
    """
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert ended.stdout.decode().strip() == "rain True", ended.stderr.decode()


def test_prepare_names_every_engine_that_it_could_not_get(cache):
    with pytest.raises(BackendError, match=r"ViewEncoder: no engine.*ParticleRemover: no engine"):
        Restorer("rain", backend="cpu", build_engines=False).prepare(64, 48)


class Stretch(torch.nn.Module):
    returns_frame = True

    def forward(self, frame):
        values = frame.float() - frame.float().min()
        return 255 * values / values.max()


def test_an_engine_does_not_turn_a_users_nan_into_a_black_frame():
    run, session = CpuBackend().load(Stretch()), Session()
    frame = torch.tensor([[[10, 20, 60]] * 8] * 8, dtype=torch.uint8)
    with session.frame(WaitPolicy.PREPARE):
        assert run(frame)[0, 0].tolist() == [0, 51, 255]
        assert session.pending == {}
        with pytest.raises(StageError, match="not finite"):
            run(torch.full_like(frame, 9))
