"""The GPU backends against the CPU reference. These need no ROS; without a GPU they skip."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

from ros_weather_restore import Restorer
from ros_weather_restore.backends import open_backend
from ros_weather_restore.backends.cpu.backend import CpuBackend
from ros_weather_restore.backends.reference import run_plain
from ros_weather_restore.backends.session import Session, WaitPolicy
from ros_weather_restore.errors import BackendError, StageError
from ros_weather_restore.networks.base import Graph
from ros_weather_restore.synthesis import add_weather

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
CLEAR = data.astronaut()[:301, :443]


@pytest.fixture(params=["cuda", "tensorrt"])
def backend(request):
    try:
        open_backend(request.param).close()
    except BackendError as error:
        pytest.skip(str(error))
    return request.param


@pytest.fixture(autouse=True)
def cpu_is_plain_torch(monkeypatch):
    monkeypatch.setattr(CpuBackend, "load", lambda _, module: lambda *x: run_plain(module, *x))


@pytest.mark.parametrize("tier", ["fast", "quality"])
@pytest.mark.parametrize("kind", ["haze", "rain", "snow"])
def test_streams_match_the_reference_within_a_tenth_of_a_decibel(backend, kind, tier):
    gpu, cpu = Restorer(kind, tier, backend), Restorer(kind, tier, "cpu")
    gpu.prepare(443, 301)
    for seed in range(4):
        frame = add_weather(CLEAR, kind, 0.5, seed)
        ours, plain = gpu(frame, stamp=1 + seed / 30), cpu(frame, stamp=1 + seed / 30)
        assert ours.backend == backend
        assert ours.applied == plain.applied
        assert psnr(CLEAR, ours.image) > psnr(CLEAR, plain.image) - 0.1
        assert ours.weather.haze_density == pytest.approx(plain.weather.haze_density, abs=0.02)


def test_a_result_outlives_later_frames_and_sizes(backend):
    restorer = Restorer("rain", backend=backend)
    results = []
    for seed, width in enumerate([443] * 5 + [200] * 4 + [17] * 4 + [1] * 4 + [443] * 4):
        frame = add_weather(CLEAR, "rain", 0.5, seed % 3)[:, :width]
        image = restorer(frame, stamp=1 + seed / 30).image
        assert image.shape == frame.shape
        results.append((image, image.copy()))
    assert all(np.array_equal(image, copy) for image, copy in results)


class Reciprocal(Graph):
    returns_frame = True

    def forward(self, frame):
        return 1000 / frame.float()


def test_values_that_are_not_finite_spoil_only_their_own_frame():
    gpu = open_backend("cuda")
    run, session = gpu.load(Reciprocal()), Session()

    def reciprocal(level):
        with session.frame(WaitPolicy.STREAM):
            return gpu.download(run(gpu.upload(np.full((8, 8, 3), level, np.uint8))))

    for _ in range(4):
        assert (reciprocal(100) == 10).all()
        with pytest.raises(StageError, match="not finite"):
            reciprocal(0)


@pytest.mark.parametrize("widths", [(443, 443, 443), (443, 320, 200)])
def test_cameras_in_their_own_threads_get_what_each_would_alone(backend, widths):
    clips = [
        [add_weather(CLEAR, "rain", 0.5, 10 * camera + k)[:, :width] for k in range(10)]
        for camera, width in enumerate(widths)
    ]

    def stream(frames):
        restorer = Restorer("rain", backend=backend)
        restorer.prepare(frames[0].shape[1], 301)
        return np.stack([restorer(rgb, stamp=1 + k / 30).image for k, rgb in enumerate(frames)])

    with ThreadPoolExecutor(len(clips)) as threads:
        together = list(threads.map(stream, clips))
    for frames, images in zip(clips, together, strict=True):
        assert np.abs(stream(frames).astype(int) - images).max() <= 1


class ReadsBack(torch.nn.Module):
    def forward(self, values):
        return values * values.max().item()


def test_a_model_that_cannot_be_recorded_still_runs():
    run = open_backend("cuda").load(ReadsBack())
    with Session().frame(WaitPolicy.STREAM):
        for value in (1.0, 2.0, 3.0, 4.0, 5.0):
            assert run(torch.full((2,), value, device="cuda")).tolist() == [value**2] * 2
