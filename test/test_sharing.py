"""Several Restorers in one process, and a Restorer in somebody else's program."""

import gc
import shutil
import subprocess
import sys
import textwrap
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import cv2
import pytest
import torch
from skimage import data

from ros_weather_restore import Restorer
from ros_weather_restore.backends.cache import pool
from ros_weather_restore.backends.cpu.backend import CpuBackend
from ros_weather_restore.backends.cpu.openvino_compiler import OpenVinoCompiler
from ros_weather_restore.backends.session import SIZES_KEPT, Session, WaitPolicy
from ros_weather_restore.errors import StageError
from ros_weather_restore.networks import weights
from ros_weather_restore.networks.particles import ParticleRemover
from ros_weather_restore.stages import sharing
from ros_weather_restore.synthesis import add_weather
from ros_weather_restore.system.paths import shipped

CLEAR = data.astronaut()[:240, :320]
HAZY = add_weather(CLEAR, "haze", 0.6)


@pytest.fixture
def loads(monkeypatch, tmp_path):
    """The backends opened from now on. With a cache of its own, a test shares with no other."""
    opened = []

    def open_backend(*arguments, real=sharing.open_backend):
        backend = real(*arguments)
        opened.append(weakref.ref(backend))
        return backend

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(sharing, "open_backend", open_backend)
    return opened


def run_program(text):
    ended = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(text)], capture_output=True, text=True, timeout=300
    )
    assert ended.returncode == 0, ended.stderr
    return ended.stdout.split()


def test_only_settings_that_are_not_live_need_another_set_of_networks(loads):
    restorers = [Restorer(backend="cpu"), Restorer("rain", "quality", "cpu", 0.5)]
    assert len(loads) == 1
    restorers.append(Restorer(backend="cpu", haze_method="clahe"))
    assert len(loads) == 2


def test_the_networks_are_freed_with_their_last_restorer(loads):
    first, second = (Restorer("haze", backend="cpu", build_engines=False) for _ in range(2))
    first(HAZY)
    del first
    gc.collect()
    assert loads[0]() is not None
    del second
    gc.collect()
    assert loads[0]() is None


def test_weights_that_were_replaced_on_disk_are_loaded_anew(tmp_path):
    shutil.copy(shipped("models") / "rain_fast.safetensors", tmp_path)
    before = Restorer(backend="cpu", models=tmp_path)
    weights.save(ParticleRemover("fast"), tmp_path / "rain_fast.safetensors", {})
    after = Restorer(backend="cpu", models=tmp_path)
    assert after.weight_hashes["rain_fast"] != before.weight_hashes["rain_fast"]


def test_closing_one_restorer_leaves_the_other_able_to_compile(loads):
    first, second = (Restorer("off", backend="cpu") for _ in range(2))
    first.close()
    second(HAZY)
    assert second.pending == {}


def test_cameras_in_their_own_threads_get_exactly_what_each_would_alone():
    def stream(camera):
        kind, frames = camera
        restorer = Restorer(kind, backend="cpu")
        restorer.prepare(frames[0].shape[1], 240)
        results = [restorer(rgb, stamp=1 + k / 30) for k, rgb in enumerate(frames)]
        return [(each.weather, each.applied, each.image.tobytes()) for each in results]

    kinds_and_widths = [("rain", 320), ("rain", 320), ("rain", 304), ("haze", 320)]
    cameras = [
        (kind, [add_weather(HAZY, kind, 0.6, 12 * index + k)[:, :width] for k in range(12)])
        for index, (kind, width) in enumerate(kinds_and_widths)
    ]
    with ThreadPoolExecutor(len(cameras)) as threads:
        together = list(threads.map(stream, cameras))
    assert together == [stream(camera) for camera in cameras]


def test_an_engine_that_hangs_for_one_camera_still_serves_the_other(monkeypatch):
    hanging, release = threading.Event(), threading.Event()

    def open_engine(self, engine, real=OpenVinoCompiler.open):
        run = real(self, engine)

        def hang_in_one_thread(*inputs):
            if threading.current_thread().name.startswith("unlucky"):
                hanging.set()
                release.wait()
            return run(*inputs)

        return hang_in_one_thread

    monkeypatch.setattr(OpenVinoCompiler, "open", open_engine)
    first, second = (Restorer("haze", backend="cpu", threads=3) for _ in range(2))
    with ThreadPoolExecutor(1, "unlucky") as unlucky, ThreadPoolExecutor(1) as lucky:
        try:
            stuck = unlucky.submit(first, HAZY)
            assert hanging.wait(120)
            assert lucky.submit(second, HAZY).result(120).applied == ("haze",)
            assert not stuck.done()
        finally:
            release.set()


@pytest.mark.parametrize(
    ("patience", "wait", "expected"), [(60, 0.1, [0, 1, 2, 3, 0]), (0.01, 30, [1, 2, 3, 0, 0])]
)
def test_cameras_take_turns_in_order_but_not_with_one_that_hangs(patience, wait, expected):
    turns, order = pool.Turns(1, patience), []

    def work(camera):
        with turns.take():
            order.append(camera)

    others = [threading.Thread(target=work, args=(camera,)) for camera in (1, 2, 3)]
    with turns.take():
        for other in others:
            other.start()
            other.join(wait)
        order.append(0)
    work(0)
    assert order == expected


def test_one_cameras_failures_move_only_that_camera_to_the_next_backend(monkeypatch, loads):
    class FailsOnNarrowFrames(CpuBackend):
        def upload(self, rgb):
            return super().upload(rgb) if rgb.shape[1] > 100 else 1 / 0

    monkeypatch.setattr(sharing, "open_backend", lambda _, *rest: FailsOnNarrowFrames(*rest))
    unlucky, lucky = (Restorer("haze", build_engines=False) for _ in range(2))
    for _ in range(3):
        with pytest.raises(StageError):
            unlucky(HAZY[:, :50])
    assert lucky(HAZY).applied == ("haze",)
    assert (unlucky.backend, lucky.backend) == ("cuda", "tensorrt")


def test_cameras_of_many_sizes_do_not_evict_each_others_engines(monkeypatch):
    backend, fetched = CpuBackend(may_build=False), []
    fetch = backend._cache.fetch
    monkeypatch.setattr(backend._cache, "fetch", lambda each: fetched.append(each) or fetch(each))
    run = backend.load(torch.nn.ReLU())
    sessions = [Session() for _ in range(SIZES_KEPT + 2)]
    for _ in range(5):
        for size, session in enumerate(sessions, 1):
            with session.frame(WaitPolicy.STREAM):
                run(torch.ones(size))
    assert len(fetched) == len(sessions)


def test_a_restorer_leaves_the_hosts_thread_counts_alone():
    before = torch.get_num_threads(), cv2.getNumThreads()
    for threads in (1, 2):
        Restorer("haze", backend="cpu", threads=threads, build_engines=False)(HAZY)
        assert (torch.get_num_threads(), cv2.getNumThreads()) == before


@pytest.mark.parametrize("compiling", [False, True])
def test_restorers_that_are_dropped_let_the_process_exit_cleanly(compiling, request):
    if compiling:
        request.getfixturevalue("loads")
    program = f"""
        from skimage import data
        from ros_weather_restore import Restorer
        restorers = [Restorer("haze", backend="cpu", threads=1 + k % 2) for k in range(4)]
        stamp = {1.0 if compiling else None}
        print(*(each(data.astronaut(), stamp).applied[0] for each in restorers))
        del restorers
    """
    assert run_program(program) == ["haze"] * 4


def test_a_forked_child_restores_with_an_inherited_restorer_and_with_a_new_one():
    program = """
        import multiprocessing
        import numpy as np
        from skimage import data
        from ros_weather_restore import Restorer

        def restore(restorer):
            images = [restorer(data.astronaut(), stamp=1 + k / 30).image for k in range(4)]
            assert restorer.pending == {}
            return np.stack(images).astype(int)

        def child(new):
            restorer = Restorer("rain", backend="cpu") if new else parents
            return np.abs(restore(restorer) - expected).max() <= 1

        parents = Restorer("rain", backend="cpu")
        parents.prepare(512, 512)
        expected = restore(parents)
        for new in (False, True):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                print(pool.apply_async(child, [new]).get(100))
        parents.reset()
        print(child(False))
    """
    assert run_program(program) == ["True"] * 3
