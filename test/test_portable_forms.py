"""The CPU's graphs and kernels are shipped half compiled, so that an empty cache costs little."""

import subprocess
from contextlib import closing

import numpy as np
import pytest
import torch
from make_portable import wanted_forms

from ros_weather_restore import Restorer
from ros_weather_restore.backends.cache.request import BuildRequest
from ros_weather_restore.backends.cpu import machine_code, portable_forms
from ros_weather_restore.backends.cpu.jit import bitcode, kernel, scratch
from ros_weather_restore.backends.cpu.kernel_compiler import CuesCompiler
from ros_weather_restore.backends.cpu.openvino_compiler import OpenVinoCompiler
from ros_weather_restore.errors import BackendError
from ros_weather_restore.networks.stream import Cues
from ros_weather_restore.networks.visibility import OVERVIEW, VisibilityEstimator
from ros_weather_restore.synthesis import scenes


def test_the_shipped_forms_are_those_of_this_code():
    assert set(portable_forms.FOLDER.iterdir()) == set(wanted_forms()), "run `make portable`"


def test_a_stream_on_an_empty_cache_gets_every_engine_without_a_child_process(cache, monkeypatch):
    frames = scenes.clip("rain", (208, 144))
    with closing(Restorer("rain", backend="cpu")) as restorer:
        monkeypatch.setattr(subprocess, "Popen", None)
        monkeypatch.setattr(torch.export, "export", None)
        for index, rgb in enumerate(frames):
            assert "rain" in restorer(rgb, stamp=index / 30).applied
            assert set(restorer.pending.values()) <= {"compiling"}
            assert not {"ParticleRemover", "StreamNetwork", "Blend"} & set(restorer.pending)
        restorer.prepare(208, 144)


def test_a_graphs_form_serves_any_weights():
    torch.manual_seed(0)
    untrained, compiler = VisibilityEstimator().eval(), OpenVinoCompiler(1, False)
    assert compiler.has_portable_form(untrained)
    overview = torch.randint(256, (1, *OVERVIEW, 3), dtype=torch.uint8)
    _, engine = BuildRequest(compiler, untrained, [overview], False).build()
    assert torch.allclose(engine(overview), untrained(overview), atol=1e-4)


def test_a_kernel_without_its_form_is_compiled_from_the_source(tmp_path, monkeypatch):
    monkeypatch.setattr(portable_forms, "FOLDER", tmp_path)
    frames = list(torch.randint(256, (3, 16, 32, 3), dtype=torch.uint8))
    _, engine = BuildRequest(CuesCompiler(1), Cues(), frames, True).build()
    assert torch.allclose(engine(*frames), Cues()(*frames), atol=1e-4)


def test_a_kernel_refuses_arguments_that_it_would_misread():
    @kernel
    def reverse_and_scale(values, factor):
        copy = scratch((2, len(values)), np.float32)
        for x in range(len(values)):
            copy[1, x] = values[x]
        for x in range(len(values)):
            values[x] = factor * copy[1, len(values) - 1 - x]

    values = np.array([1, 2, 3, 4], np.float32)
    run = machine_code.load(machine_code.assemble(bitcode(reverse_and_scale, [values, 1.0])))
    run(values, 10.0)
    assert values.tolist() == [40, 30, 20, 10]
    for arguments in [(values.astype(np.uint8), 1.0), (values[None], 1.0), (values[::2], 1.0)]:
        with pytest.raises(BackendError, match="kernel"):
            run(*arguments)
